"""How a model's sentence-transformers files say that its tokens become one row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

SETTINGS_FILES = ("modules.json", "sentence_bert_config.json", "*Pooling/config.json")
_MODES = {"mean_tokens": "mean", "cls_token": "cls"}


@dataclass(frozen=True)
class SentenceSettings:
    pooling: str = "mean"
    max_tokens: int | None = None
    lower_case: bool = False

    @classmethod
    def of(cls, read_json: Callable[[str], Any]) -> "SentenceSettings":
        """`read_json` returns a file of the model, or None. A model without such files takes the mean."""
        folders = {item["type"].rpartition(".")[2]: item["path"] for item in read_json("modules.json") or ()}
        # Skipping a layer would give other features than the model's authors trained.
        if others := sorted(set(folders) - {"Transformer", "Pooling", "Normalize"}):
            raise ValueError(f"it has a {others[0]} module, and only pooling can follow the transformer.")
        if "Pooling" not in folders:
            return cls()
        if (pooling := read_json(f"{folders['Pooling']}/config.json")) is None:
            raise ValueError(f"it lacks {folders['Pooling']}/config.json.")
        flags = (key.removeprefix("pooling_mode_") for key, on in pooling.items() if "_mode_" in key and on)
        mode = pooling.get("pooling_mode") or " and ".join(_MODES.get(flag, flag) for flag in flags)
        if mode not in _MODES.values():
            raise ValueError(f"it pools by {mode}, and only the mean and the class token are supported.")
        own = read_json("sentence_bert_config.json") or {}
        return cls(mode, own.get("max_seq_length"), own.get("do_lower_case", False))
