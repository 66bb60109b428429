"""Sentence embeddings as a scikit-learn transformer."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from unshift.core.backend import Array
from unshift.encoding import cells
from unshift.encoding.embedding import DEFAULT_SENTENCE_BACKBONE, Embedding, Runtime
from unshift.encoding.encoder import cells_of, is_frame, named_frame


class SentenceEncoder(TransformerMixin, BaseEstimator):
    """Embed sentences with a pretrained model, as rows of length 1. An empty text gives zeros.

    A list, series or array of sentences gives a matrix. A data frame gives a pandas frame in which each
    column of text is replaced by its embedding, and the other columns are as they were.

    Parameters
    ----------
    backbone : str or path
        A Hugging Face model name, or a folder that holds such a model. `NAME@REVISION` pins its version.
    columns : list of str, optional
        A frame's columns of text. The default is its only column, or those that hold sentences.
    batch_size : int, optional
        The number of texts embedded at once. The default is as many as make about 1,000 tokens, or 16,000 on
        a GPU.
    device : str, optional
        A PyTorch device. The default is a GPU when there is one.
    verbose : bool, default=False
        Show progress on standard error.

    Attributes
    ----------
    backbone_ : str
        The model as `NAME@REVISION`. `transform` uses this same version.
    """

    def __init__(
        self,
        backbone: str | os.PathLike[str] = DEFAULT_SENTENCE_BACKBONE,
        *,
        columns: str | Sequence[str] | None = None,
        batch_size: int | None = None,
        device: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.backbone = backbone
        self.columns = columns
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Settle the columns and the backbone's revision. Nothing is learnt from the sentences."""
        frame = _as_frame(X)
        self.embeddings_ = {
            name: Embedding.of(name, self.backbone, self.device) for name in self._text_columns(frame)
        }
        self.backbone_ = next(iter(self.embeddings_.values())).backbone
        self.columns_ = list(frame.columns)
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        frame, runtime = _as_frame(X), Runtime(self.device, self.batch_size, self.verbose)
        if frame.shape[1] == len(self.columns_) == 1:  # a list has no name to compare
            frame = frame.set_axis(self.columns_, axis=1)
        if missing := [name for name in self.columns_ if name not in frame]:
            raise ValueError(f"X lacks columns that the encoder was fitted on: {missing}.")
        parts = [
            pd.DataFrame(
                own(cells.words(frame[name], object).tolist(), runtime), frame.index, own.feature_names
            )
            if (own := self.embeddings_.get(name))
            else frame[name]
            for name in self.columns_
        ]
        return pd.concat(parts, axis=1) if is_frame(X) else parts[0].to_numpy(copy=True)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        parts = (own.feature_names if (own := self.embeddings_.get(n)) else [n] for n in self.columns_)
        return np.array([name for part in parts for name in part], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _text_columns(self, frame: pd.DataFrame) -> list[str]:
        worded = frame.loc[:, [dtype.kind == "O" for dtype in frame.dtypes]].astype(object)
        if self.columns is not None:
            names = [self.columns] if isinstance(self.columns, str) else [*map(str, self.columns)]
        elif frame.shape[1] == 1 or worded.empty:
            names = [name for name in worded if cells.is_text(cells.from_pandas(frame[name]))]
        else:
            names = [n for n, k in cells.kinds_of([cells_of(worded, "X")], [], {}).items() if k.use == "text"]
        if absent := [name for name in names if name not in frame]:
            raise ValueError(f"X has no column {absent[0]!r}. Its columns are {list(frame)}.")
        if not names:
            raise ValueError(f"No column of X holds sentences: {list(frame)}. Name one with `columns`.")
        return names


def _as_frame(X: Any) -> pd.DataFrame:
    if is_frame(X):
        if hasattr(X, "npartitions"):
            raise ValueError(
                "X is a Dask frame. Use X.map_partitions(encoder.transform), or compute it first."
            )
        return named_frame(X, "X")
    texts = np.asarray(X, dtype=object)
    if not texts.size or texts.shape not in ((texts.size,), (texts.size, 1)):
        raise ValueError(f"X should be a list of sentences or a data frame, but has the shape {texts.shape}.")
    return pd.DataFrame({"text": texts.ravel()})
