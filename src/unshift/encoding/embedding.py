"""A column of sentences as the embeddings of a pretrained model, its backbone.

A backbone is recorded as NAME@REVISION, since the weights behind a name can change.
"""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm.auto import tqdm

from unshift.core.backend import Array

if TYPE_CHECKING:
    from unshift.encoding.backbone import SentenceBackbone

DEFAULT_SENTENCE_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
# Texts are sorted by length among this many. More would save little padding, and hold more tokens.
_SORTED_TEXTS = 10_000
# A batch on a CPU should stay in its cache.
_CPU_TOKENS, _GPU_TOKENS = 1024, 16_384


@dataclass(frozen=True)
class Runtime:
    """How a backbone is run here. It is no part of a saved model."""

    device: str | None = None
    batch_size: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        if self.batch_size is not None and self.batch_size < 1:
            raise ValueError(f"batch_size must be at least 1, not {self.batch_size}.")


@dataclass(frozen=True)
class Embedding:
    """One column of text, and its backbone as NAME@REVISION. The fields are part of the saved format."""

    name: str
    backbone: str
    width: int

    @classmethod
    def of(cls, name: str, backbone: str | os.PathLike[str], device: str | None = None) -> "Embedding":
        model = _load(os.fspath(backbone), device)
        return cls(name, model.pinned_name, model.width)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}_embedding_{number + 1}" for number in range(self.width)]

    def moved_to(self, backbone: str, device: str | None) -> "Embedding":
        """Return this embedding by a copy of its backbone."""
        moved = self.of(self.name, pinned(backbone, self.backbone) or backbone, device)
        if not give_same_features(moved.backbone, self.backbone):
            raise ValueError(
                f"The model's sentences were embedded by {self.backbone}, and {moved.backbone} would give "
                "other features. Leave --backbone out, or adapt again."
            )
        return moved

    def __call__(self, texts: Sequence[str], runtime: Runtime | None = None) -> Array:
        """Return float32 rows of length 1, and zeros for an empty text. Copies are embedded once."""
        runtime = runtime or Runtime()
        model = _load(self.backbone, runtime.device)
        positions = {"": 0}
        index = [positions.setdefault(text, len(positions)) for text in texts]
        distinct, rows, n_cut = list(positions), np.zeros((len(positions), self.width), np.float32), 0
        with tqdm(
            total=len(rows) - 1,
            desc=f"Embedding {self.name}",
            unit="text",
            disable=not runtime.verbose,
            delay=1,
        ) as bar:
            for start in range(1, len(rows), _SORTED_TEXTS):
                prepared, cut = model.prepare(distinct[start : start + _SORTED_TEXTS])
                n_cut += cut
                budget = _CPU_TOKENS if model.device.type == "cpu" else _GPU_TOKENS
                for batch in _batches(np.array([*map(len, prepared)]), runtime.batch_size, budget):
                    rows[start + batch] = model.embed([prepared[row] for row in batch])
                    bar.update(len(batch))
        if n_cut:
            warnings.warn(
                f"The backbone reads only the first {model.max_tokens} tokens of a text, which cuts short "
                f"{n_cut:,} of {len(rows) - 1:,} different texts in {self.name!r}. TF-IDF reads it all.",
                stacklevel=2,
            )
        return rows[index]


def locate_backbone(name: str) -> str:
    """Return a name that means the same model from any working folder."""
    local = Path(name).expanduser()
    if local.is_dir():
        return str(local.resolve())
    if local.is_absolute() or local.exists() or name.startswith("."):
        raise ValueError(f"Cannot load the backbone: there is no folder {name}.")
    return name


def split_revision(backbone: str) -> tuple[str, str | None]:
    """Return the name and the revision, which older files lack."""
    match = re.fullmatch(r"(.+)@([0-9a-f]{40})", backbone)
    return (match[1], match[2]) if match else (backbone, None)


def with_revision(name: str, revision: str | None) -> str:
    return f"{name}@{revision}" if revision else name


def pinned(wanted: str | None, recorded: str | None) -> str | None:
    """Return the `recorded` backbone with its revision, unless another one is `wanted`."""
    return recorded if recorded and wanted in (None, split_revision(recorded)[0]) else wanted


def give_same_features(first: str, second: str) -> bool:
    (name, revision), (other_name, other_revision) = split_revision(first), split_revision(second)
    return revision == other_revision if revision and other_revision else name == other_name


def _load(backbone: str, device: str | None) -> "SentenceBackbone":
    from unshift.encoding.backbone import SentenceBackbone, load_backbone

    return load_backbone(SentenceBackbone, backbone, device)


def _batches(lengths: Array, size: int | None, n_tokens: int) -> Iterator[Array]:
    """Yield positions of texts of like length, which need little padding: `size`, or `n_tokens` in all."""
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        count = size or max(n_tokens // max(lengths[order[0]], 1), 1)
        yield order[:count]
        order = order[count:]
