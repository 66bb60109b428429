"""svmlight files, which do not say whether they count their columns from 0 or from 1."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from unshift.io.guards import reading
from unshift.io.table import BLOCK_CELLS, Request, Table

_CLEARLY_BETTER = 1.5  # lower, chance decides how a file counts columns; higher, few rows never tell


@dataclass(frozen=True)
class SvmlightTable(Table):
    """The matrix has a column for each index from 0. The file may count its features from 0 or from 1."""

    first_index: int | None = None  # where the file has an index 0, or says so in a comment
    mentions: Any = None  # how often each index occurs in the file's first block, so that blocks agree
    streamed: bool = False  # for a saved model, rather than beside the source

    def best_first_index(self, mentions: np.ndarray | None) -> int | None:
        """Return the first index at which this file clearly uses columns like a file of `mentions`, if any.

        `mentions` has a row for each file. The result is 2 if this file counts from 1, and those from 0
        without ever using their first column.
        """
        if mentions is None:
            return None
        own, others = (
            np.sqrt(counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1))
            for counts in (self.mentions, np.atleast_2d(mentions))
        )
        width = others.shape[1]
        own = np.pad(own, (0, width + 2))
        overlaps = np.array([(others @ own[start : start + width]).max() for start in range(3)])
        odds = overlaps / (1 + 1e-6 - overlaps)
        return int(odds.argmax()) if odds.max() > _CLEARLY_BETTER * np.median(odds) else None

    def features(self, width: int, first_index: int, mentions: np.ndarray | None) -> Any:
        """Return the columns of a model whose files began at `first_index` and had these `mentions`."""
        start = first_index
        if self.streamed:
            best = self.best_first_index(mentions)
            ends_at_width = len(self.mentions) == width + 1
            start = self.first_index if self.first_index is not None else 1 if ends_at_width else first_index
            # The format counts from 1, so a model that counts from 0 needs a sign from the file.
            is_plausible = start == 1 if first_index else self.first_index is not None
            if best != start and not (best is None and is_plausible):
                raise ValueError(
                    f"{self.name} may count its columns differently from the model's files, which would "
                    "shift every feature. Save it counting as they did, and say how in its first line: "
                    "'# Column indices are zero-based' or '# Column indices are one-based'."
                )
        X = self.matrix[:, start:]
        if X.shape[1] > width and X.nnz > 0.9 * X.shape[0] * X.shape[1]:  # new words are fine in sparse data
            raise ValueError(f"{self.name} has columns that the model lacks, or counts them differently.")
        X.resize((X.shape[0], width))
        return X


def read_svmlight(request: Request) -> Iterator[Table]:
    """Yield a file of lines such as `2 1:0.5 7:1.25`."""
    from sklearn.datasets import load_svmlight_file

    path, start, mentions = request.path, 1, None
    known = {"numbered": True, "first_index": _stated_first_index(path), "streamed": request.stream}
    with path.open("rb") as file:
        while content := file.read(8 * BLOCK_CELLS if request.stream else -1) + file.readline():
            with reading(path, "svmlight text"):
                X, y = load_svmlight_file(io.BytesIO(content.removeprefix(codecs.BOM_UTF8)), zero_based=True)
            rows, matrix = np.arange(len(y)) + start, scipy.sparse.csr_array(X)
            mentions = np.bincount(X.indices, minlength=X.shape[1]) if start == 1 else mentions
            start += len(y)
            yield SvmlightTable.of(
                path, {"label": y}, rows, matrix=matrix, label="label", mentions=mentions, **known
            )


def _stated_first_index(path: Path) -> int | None:
    with path.open("rb") as file:
        comment = re.search(rb"# Column indices are (zero|one)-based", file.read(4096))  # scikit-learn's
        file.seek(0)
        if any(b" 0:" in line.partition(b"#")[0].replace(b"\t", b" ") for line in file):
            return 0
    return int(comment[1] == b"one") if comment else None


def looks_like_svmlight(path: Path) -> bool:
    with path.open("rb") as file:
        head = re.sub(rb"\A\xef\xbb\xbf|#.*", b"", file.read(1 << 20))
    # A row of zeros has only its label.
    return bool(re.match(rb"\s*([-+.\d]+[ \t\r]*\n\s*)*[-+.\d]+[ \t]+(qid:\d+ )?\d+:[-+.\deE]+\s", head))
