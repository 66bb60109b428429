"""A pretrained model of images or sentences, from Hugging Face or a folder, as a fixed feature extractor."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from PIL import Image

from unshift.encoding.embedding import locate_backbone, split_revision, with_revision

try:
    import huggingface_hub
    import torch
    import transformers
    from huggingface_hub import constants as hub_settings
except ImportError as error:
    raise ImportError(
        'Images and sentence embeddings need the "images" extra, which has PyTorch and transformers. '
        'In a clone of unshift, run: pip install ".[images]"'
    ) from error

# Without it, a model that lacks safetensors is sent to a conversion service, whose pull request is loaded.
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"

_SETTINGS_FILES = ("modules.json", "sentence_bert_config.json", "*Pooling/config.json")
_MODES = {"mean_tokens": "mean", "cls_token": "cls"}

_Kind = TypeVar("_Kind", bound="Backbone")


def load_backbone(kind: type[_Kind], backbone: str, device: str | None = None) -> _Kind:
    """Load NAME@REVISION, or a name's latest revision: a commit on the Hub, or a folder's checksum."""
    name, revision = split_revision(backbone)
    name = locate_backbone(name)
    with _loading(name, kind.needs):
        if Path(name).is_dir():
            found = _checksum(Path(name), kind.files)
        else:  # the Hub's cache names each snapshot's folder after its commit
            found = Path(transformers.utils.cached_file(name, "config.json", revision=revision)).parent.name
    if revision not in (None, found):
        raise ValueError(
            f"The backbone {name!r} has changed since revision {revision}, so its features would differ. "
            "Give a copy of the earlier folder with --backbone, or embed and adapt again."
        )
    return _cached_backbone(cast(Any, kind), name, found, device)


class Backbone:
    """Loads safetensors weights only, and never code that comes with a model."""

    needs: ClassVar[str]  # beside the weights, in words
    files: ClassVar[tuple[str, ...]]  # those beside the weights and config.json that shape the features

    def __init__(self, name: str, revision: str, device: str | None = None) -> None:
        self.name, self.revision, self.device = name, revision, _choose_device(device)
        with _loading(name, self.needs):
            model, loading = transformers.AutoModel.from_pretrained(
                name,
                revision=revision,
                use_safetensors=True,
                trust_remote_code=False,
                attn_implementation=None,  # a configuration may name a kernel in another repository
                dtype=torch.float32,
                output_loading_info=True,
            )

        # transformers fills missing weights at random. Classifiers are often saved without the pooler.
        missing = loading["missing_keys"]
        if needed := sorted(key for key in missing if "pooler." not in key):
            raise ValueError(f"The backbone {name!r} is incomplete: it has no weights for {needed[0]}.")
        self._has_pooler = not missing
        self._model = getattr(model, "vision_model", model).eval().to(self.device)  # CLIP has a text half

    @property
    def pinned_name(self) -> str:
        return with_revision(self.name, self.revision)

    def _run(self, **inputs: Any) -> Any:
        try:
            return self._model(**{key: value.to(self.device) for key, value in inputs.items()})
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self.device} ran out of memory. Use smaller batches.") from error


class ImageBackbone(Backbone):
    needs = "preprocessor_config.json"
    files = ("*processor_config.json",)

    def __init__(self, name: str, revision: str, device: str | None = None) -> None:
        super().__init__(name, revision, device)
        if self._model.main_input_name == "input_ids":
            raise ValueError(
                f"The backbone {name!r} is a model of text, and does not turn images into features. "
                "Give a vision model, or leave --backbone out."
            )
        with _loading(name, self.needs):
            # Pillow's resizing gives the same features with and without torchvision installed.
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                name, revision=revision, backend="pil", trust_remote_code=False
            )
        self._has_class_token = any(
            re.search("cls_|class_(emb|token)", key) for key in self._model.state_dict()
        )
        self._check_repeatable(name)

    def prepare(self, image: Image.Image) -> np.ndarray:
        """Resize and normalise a picture as the model was trained to expect."""
        return np.asarray(self._processor(image)["pixel_values"][0], dtype=np.float32)

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return one row for each prepared picture: the pooled output, class token or mean of the patches."""
        with torch.inference_mode():
            output = self._run(pixel_values=torch.from_numpy(np.stack(prepared)))
            pooled = output.get("pooler_output") if self._has_pooler else None
            if pooled is None:
                hidden = output["last_hidden_state"]
                if hidden.ndim == 4:  # images x channels x height x width
                    pooled = hidden.mean(dim=(2, 3))
                else:
                    pooled = hidden[:, 0] if self._has_class_token else hidden.mean(dim=1)
            return pooled.flatten(1).cpu().numpy().copy()  # a view would keep every token alive

    def _check_repeatable(self, name: str) -> None:
        picture = Image.radial_gradient("L").convert("RGB")
        try:
            first, second = self.embed([self.prepare(picture)] * 2)
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise ValueError(f"The backbone {name!r} does not turn images into features: {error}") from error
        if not np.linalg.norm(first - second) <= 1e-4 * np.linalg.norm(first):
            raise ValueError(f"The backbone {name!r} gives one image different features each time.")


@dataclass(frozen=True)
class SentenceSettings:
    """How a model's sentence-transformers files say that its tokens become one row."""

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


class SentenceBackbone(Backbone):
    needs = "a tokenizer"
    files = ("tokenizer*", "vocab.*", "merges.txt", "*.model", *_SETTINGS_FILES)

    def __init__(self, name: str, revision: str, device: str | None = None) -> None:
        super().__init__(name, revision, device)
        if self._model.main_input_name != "input_ids":
            kind = "images" if self._model.main_input_name == "pixel_values" else "something else"
            raise ValueError(
                f"The backbone {name!r} is a model of {kind}, and does not turn text into features. "
                "Give a model of sentences, such as sentence-transformers/all-MiniLM-L6-v2."
            )
        with _loading(name, self.needs):
            self._tokenizer = tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, revision=revision, trust_remote_code=False
            )
            # Without its files, transformers makes a tokenizer to which every word is unknown.
            if len(tokenizer) <= len(tokenizer.all_special_tokens):
                raise ValueError("its tokenizer has no words.")
            self._settings = SentenceSettings.of(self._read_json)
        # RoBERTa spends two of its positions on padding.
        positions = getattr(self._model.config, "max_position_embeddings", 0) - 2
        limit = self._settings.max_tokens or tokenizer.model_max_length
        self.max_tokens: int = limit if limit <= positions + 2 else positions if positions > 0 else 512
        try:
            self.width: int = self.embed(self.prepare(["A sentence."])[0]).shape[1]
        except (TypeError, ValueError, KeyError, AttributeError, IndexError) as error:
            raise ValueError(f"The backbone {name!r} does not turn text into features: {error}") from error

    def prepare(self, texts: Sequence[str]) -> tuple[list[np.ndarray], int]:
        """Return each text's tokens, and the number of texts that had to be cut short."""

        def tokens(some: list[str], most: int) -> list[np.ndarray]:
            found = self._tokenizer(some, truncation=True, max_length=most)["input_ids"] if some else []
            return [np.array(ids, np.int32) for ids in found]

        texts = [text.lower() if self._settings.lower_case else text for text in texts]
        prepared = tokens(texts, self.max_tokens + 1)  # one too many shows which texts are too long
        long = [row for row, ids in enumerate(prepared) if len(ids) > self.max_tokens]
        for row, ids in zip(long, tokens([texts[row] for row in long], self.max_tokens), strict=True):
            prepared[row] = ids
        return prepared, len(long)

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return one row of length 1 for each prepared text: its class token, or the mean of its tokens."""
        lengths = np.array([len(ids) for ids in prepared])
        is_token = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        padded = np.full(is_token.shape, self._tokenizer.pad_token_id or 0, np.int64)
        padded[is_token] = np.concatenate(prepared)
        with torch.inference_mode():
            mask = torch.from_numpy(is_token).to(self.device, torch.long)
            hidden = self._run(input_ids=torch.from_numpy(padded), attention_mask=mask)["last_hidden_state"]
            pooled = (
                hidden[:, 0] if self._settings.pooling == "cls" else (hidden * mask[..., None]).sum(dim=1)
            )
            return torch.nn.functional.normalize(pooled, dim=1).cpu().numpy()

    def _read_json(self, file: str) -> Any:
        """Return None for a file that the model lacks. One that cannot be fetched is an error."""
        path: Any = Path(self.name, file)
        if not Path(self.name).is_dir():
            cached = huggingface_hub.try_to_load_from_cache(self.name, file, revision=self.revision)
            try:
                path = cached or huggingface_hub.hf_hub_download(self.name, file, revision=self.revision)
            except huggingface_hub.errors.EntryNotFoundError as error:
                # A mirror's bare 404 is reported as a failed connection, with the 404 as its cause.
                responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
                if not any(response is not None and response.status_code == 404 for response in responses):
                    raise
                return None
        # For a file that it knows to be absent, the cache gives a marker in place of a path.
        exists = isinstance(path, str | Path) and Path(path).is_file()
        return json.loads(Path(path).read_bytes()) if exists else None


@lru_cache(maxsize=1)  # a source and its target share one model
def _cached_backbone(kind: Any, name: str, revision: str, device: str | None) -> Any:
    return kind(name, revision, device)


def _checksum(folder: Path, files: tuple[str, ...]) -> str:
    """Return a digest of the settings and weights, as long as a commit's."""
    digest = hashlib.sha256()
    patterns = ("[!.]*.safetensors", "config.json", *files)
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _choose_device(name: str | None) -> torch.device:
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"The device {name!r} is not available. Try cpu.") from error


@contextmanager
def _loading(name: str, needs: str) -> Iterator[None]:
    """Keep transformers quiet and to the model's own repository, and explain its failures."""
    # The table of unused classifier weights reads like a failure. Downloads keep their bar.
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    hook = transformers.logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    conversion, telemetry = os.environ.get(_NO_CONVERSION), hub_settings.HF_HUB_DISABLE_TELEMETRY
    os.environ[_NO_CONVERSION], hub_settings.HF_HUB_DISABLE_TELEMETRY = "1", True
    try:
        yield
    except Exception as error:  # transformers, the Hub client and safetensors share no base class
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"Cannot load the backbone {name!r}: {cause}\n"
            "A backbone is a Hugging Face model name or a folder, with config.json, "
            f"{needs} and safetensors weights, that needs no code of its own."
        ) from error
    finally:
        transformers.logging.set_verbosity(level)
        transformers.logging.set_tqdm_hook(hook)
        hub_settings.HF_HUB_DISABLE_TELEMETRY = telemetry
        os.environ.pop(_NO_CONVERSION, None)
        if conversion is not None:
            os.environ[_NO_CONVERSION] = conversion
