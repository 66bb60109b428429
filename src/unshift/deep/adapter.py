"""The estimator that trains a network on both domains."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np

from unshift.estimator.base import Fit
from unshift.estimator.classifier import DomainClassifier
from unshift.estimator.devices import import_torch
from unshift.estimator.parameters import Allowed, BatchSize, Count, Positive, Weight
from unshift.estimator.rounds import Rounds
from unshift.estimator.rows import Rows
from unshift.estimator.training import Training

_NETWORK = Allowed(
    "a torch.nn.Module or None", lambda v: v is None or isinstance(v, import_torch("DeepAdapter").nn.Module)
)


@dataclass(repr=False, eq=False, kw_only=True)
class DeepAdapter(DomainClassifier):
    """Train a network on labelled source samples and unlabelled target samples. Needs the `torch` extra.

    Samples are images (rows x channels x height x width, or without channels), signals (rows x channels x
    time, with at most 16 channels) or rows of numbers. `scale` applies to the default networks: images and
    signals are standardised channel by channel. `max_rows` limits the target rows that are trained on,
    and the source rows that relabel them. `transform` gives the network's features.

    Parameters
    ----------
    network : torch.nn.Module or None, default=None
        Turns a float32 batch, exactly as you pass it, into features. A copy is trained, with a linear layer
        on top; frozen parameters stay frozen. None is a small network for the samples' shape.
    loss : "cdda", "dan", "jan", "coral", "dann" or None, default="cdda"
        See `unshift.deep.losses`. With "cdda", `CDDA` relabels the target on the network's features after
        each round, and the surest labels join the training. None trains on the source alone.
    discrepancy_weight : float, default=1.0
        The weight of that loss. With "cdda", 0 leaves the relabelling alone.
    n_iter : int, default=5
        The number of rounds.
    n_steps : int or "auto", default="auto"
        Steps of AdamW in each round. "auto" is one pass over the source, from 200 to 2,000.
    batch_size : int, default=64
        The samples of each domain in a step.
    learning_rate : float or "auto", default="auto"
        The highest rate. "auto" is 0.003, and a tenth of that inside your own `network`.
    distort : bool, default=True
        Turn, stretch and move images a little while training. False suits classes of place or size.

    Examples
    --------
    >>> from unshift import DeepAdapter, datasets
    >>> task = datasets.load_demo()
    >>> source, target = task.X_source.reshape(-1, 8, 8), task.X_target.reshape(-1, 8, 8)
    >>> model = DeepAdapter(n_iter=2, n_steps=20).adapt(source, task.y_source, target)
    >>> model.target_proba_.shape
    (899, 10)
    """

    network: Annotated[Any, _NETWORK] = None
    loss: Literal["cdda", "dan", "jan", "coral", "dann"] | None = "cdda"
    discrepancy_weight: Weight = 1.0
    n_iter: Count = 5
    n_steps: Count | Literal["auto"] = "auto"
    batch_size: BatchSize = 64
    learning_rate: Positive | Literal["auto"] = "auto"
    distort: bool = True

    def _training_rows(self, *domains: Any) -> tuple[Rows, ...]:
        shapes = [_sample_shape(X) for X in domains]
        if max(map(len, shapes)) > 1 and shapes[0] != shapes[-1]:
            raise ValueError(
                f"The source's samples have the shape {shapes[0]}, and the target's {shapes[-1]}."
            )
        rows = super()._training_rows(*map(_flattened, domains))
        return tuple(replace(own, sample_shape=shapes[0] or (own.width,)) for own in rows)

    def _as_rows_of_numbers(self, X: Any) -> Any:
        if len(shape := _sample_shape(X)) > 1 and shape != self.model_.shape:
            raise ValueError(f"The samples have the shape {shape}, but the fit's had {self.model_.shape}.")
        return _flattened(X)

    def _learn(self, training: Training, budget: int | None, seed: int) -> Fit:
        import_torch(type(self).__name__)
        from unshift.deep.training import train

        return train(self, training, budget, seed, Rounds(type(self).__name__, False))


def _sample_shape(X: Any) -> tuple[int, ...]:
    """Return the shape of one image or signal, and nothing for rows of numbers."""
    shape = tuple(X.shape if hasattr(X, "shape") else np.shape(X[:1]) if isinstance(X, list) else ())
    return shape[1:] if len(shape) > 2 else ()


def _flattened(X: Any) -> Any:
    if not (shape := _sample_shape(X)):
        return X
    return (np.asarray(X) if isinstance(X, list) else X).reshape(len(X), math.prod(shape))
