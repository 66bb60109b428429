"""What a method's fit works on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unshift.core.backend import (
    Array,
    cast,
    is_sparse,
    like,
    namespace,
    one_hot,
    require_memory,
    row_blocks,
    stack_rows,
    to_numpy,
)
from unshift.core.logistic import fit_logistic
from unshift.core.neighbors import nearest
from unshift.core.principal import principal_axes
from unshift.core.rows import merge_repeats, squared_norms
from unshift.core.sampling import evenly_spaced, held_out_rows
from unshift.estimator.external import ExternalClassifier
from unshift.model.predictors import Model
from unshift.model.rules import NearestLabel, Rule, Softmax
from unshift.model.steps import TARGET, ByDomain, KernelRows, Linear, Step, Steps, UnitRows, apply_steps


@dataclass(frozen=True, eq=False)
class Problem:
    """Source rows over target rows, and the steps that made them from the input.

    `y` has the source's indices into `classes` and `source_ids` each source row's domain. `known` has the
    class index of each target row whose label the user gave, and -1 elsewhere. `repeats` marks each row
    that is a copy of the one before it. Rows with one number in `source_groups` are held out together.
    `narrow` marks rows with so few columns that their length must survive normalisation. Without `exact`, a
    large neighbour search may be approximate.

    A quantity has one class, and the source's labels in `values`. `weights` are those of the source rows in
    the final fit, and `weigher` gives them for any rows. `learner` makes that fit.
    """

    X: Array
    y: Array
    classes: Array
    source_ids: Array
    known: Array
    repeats: Array
    rng: np.random.Generator
    exact: bool
    steps: Steps = ()
    narrow: bool = False
    source_groups: Array | None = None
    values: Array | None = None
    weights: Array | None = None
    weigher: Step | None = None
    learner: "Callable[[Problem], Model] | None" = None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def n_source(self) -> int:
        return int(self.y.shape[0])

    @property
    def n_target(self) -> int:
        return int(self.X.shape[0]) - self.n_source

    @property
    def source(self) -> Array:
        return self.X[: self.n_source]

    @property
    def target(self) -> Array:
        return self.X[self.n_source :]

    def source_parts(self) -> list[tuple[int, Array]]:
        """Return each source's id and rows. They lie in the order of their ids."""
        ids, starts, counts = np.unique(self.source_ids, return_index=True, return_counts=True)
        return [
            (int(i), self.X[start : start + count])
            for i, start, count in zip(ids, starts, counts, strict=True)
        ]

    def held_out_rows(self, n_folds: int) -> list[Array]:
        """Return the positions of each fold's source rows."""
        copies = np.cumsum(~to_numpy(self.repeats[: self.n_source]))
        groups = copies if self.source_groups is None else self.source_groups
        return held_out_rows(groups, to_numpy(self.y), n_folds)

    def with_known_as_source(self) -> "Problem":
        """Return the problem with each labelled target row copied to the source. No `ByDomain` may follow."""
        is_known = self.known >= 0
        if not is_known.any():
            return self
        X = stack_rows([self.source, self.target[is_known], self.target])
        source_ids = np.pad(self.source_ids, (0, int(is_known.sum())), mode="edge")
        repeats = [self.repeats[: self.n_source], ~is_known[is_known], self.repeats[self.n_source :]]
        return replace(
            self,
            X=X,
            repeats=namespace(self.y).concat(repeats),
            y=namespace(self.y).concat([self.y, self.known[is_known]]),
            source_ids=source_ids,
            source_groups=None,
        )

    def distinct(self) -> "Problem":
        """Return the problem with one copy of each repeated row."""
        if not self.repeats.any():
            return self
        return self._subset(~self.repeats)

    def thinned(self, most: int) -> "Problem":
        """Return the problem with at most that many evenly spaced rows of each domain."""
        if max(self.n_source, self.n_target) <= most:
            return self
        is_kept = np.zeros(self.X.shape[0], bool)
        is_kept[evenly_spaced(self.n_source, most)] = True
        is_kept[self.n_source + evenly_spaced(self.n_target, most)] = True
        return replace(self, repeats=self.repeats & False)._subset(like(is_kept, self.y))

    def _subset(self, is_kept: Array) -> "Problem":
        source, target = is_kept[: self.n_source], is_kept[self.n_source :]
        kept: dict[str, Any] = {
            "y": self.y[source],
            "source_ids": self.source_ids[to_numpy(source)],
            "known": self.known[target],
            "source_groups": None if self.source_groups is None else self.source_groups[to_numpy(source)],
            "values": None if self.values is None else self.values[to_numpy(source)],
        }
        return replace(self, X=self.X[is_kept], repeats=self.repeats[is_kept], **kept)

    def mapped(self, *steps: Step | ByDomain, result: Array | None = None) -> "Problem":
        """Return the problem after `steps`. Pass `result` when the mapped rows are already at hand."""
        if result is None and any(isinstance(step, ByDomain) for step in steps):
            parts = [*self.source_parts(), (TARGET, self.target)]
            result = stack_rows([apply_steps(steps, rows, domain) for domain, rows in parts])
        elif result is None:
            result = apply_steps(steps, self.X, TARGET)
        return replace(self, X=result, steps=self.steps + steps)

    def mapped_in_blocks(self, *steps: Step | ByDomain, width: int) -> "Problem":
        """As `mapped`, for steps that treat the domains alike and make rows of `width` values on the way."""
        blocks = row_blocks(self.X.shape[0], width, self.X)
        return self.mapped(*steps, result=stack_rows([apply_steps(steps, self.X[b], TARGET) for b in blocks]))

    def normalized(self, wanted: bool = True) -> "Problem":
        """Return the problem with unit rows."""
        if not wanted:
            return self
        # A constant column turns a row's length into an angle, which normalising keeps.
        height = 2 * float(squared_norms(self.X).mean()) ** 0.5 if self.narrow else 0.0
        return self.mapped(UnitRows(height))

    def densified(self, n_axes: int) -> "Problem":
        """Return the problem with dense rows. Sparse ones go onto at most `n_axes` singular axes."""
        if not is_sparse(self.X):
            return self
        principal = principal_axes(self.X, n_axes, centre=False, rough=min(self.X.shape) > 4 * n_axes)
        return self.mapped(Linear(principal.axes()), result=cast(principal.coordinates(), self.X.dtype))

    def kernel_rows(self, gamma: float, n_anchors: int | None) -> tuple["Problem", KernelRows]:
        """Return the rows' Gaussian kernel values against evenly spaced anchors, and that step."""
        n_rows = self.X.shape[0]
        step = KernelRows(self.X[like(evenly_spaced(n_rows, n_anchors or n_rows), self.X)], gamma)
        what = f"A kernel of {n_rows:,} by {step.anchors.shape[0]:,} rows"
        require_memory(48 * n_rows * step.anchors.shape[0], what, "Lower n_anchors or max_rows.", self.X)
        return self.mapped_in_blocks(step, width=step.anchors.shape[0]), step

    def nearest_labels(self) -> Array:
        """Return the class of each target row's nearest source row."""
        return self.y[nearest(self.target, self.source, 1, self.exact)[1][:, 0]]

    def model(self, rule: Rule) -> Model:
        return Model(self.steps, rule)

    def classified(self, classifier: Any = None) -> Model:
        """Return the model that ends in `classifier`, or 1-NN, fitted on the source rows."""
        if classifier is None or (self.weights is None and _is_plain_nearest_neighbor(classifier)):
            rows, y, repeats = self.source, self.y, self.repeats[: self.n_source]
            if classifier is None and repeats.any():
                rows, votes = merge_repeats(rows, one_hot(y, self.n_classes, namespace(y).float32), repeats)
                y = votes.argmax(axis=1)
            return self.model(NearestLabel(rows, y, self.n_classes, graded=classifier is None))
        seed = int(self.rng.integers(2**31))
        rows, y, weights = to_numpy(self.source), to_numpy(self.y), to_numpy(self.weights)
        return self.model(ExternalClassifier.fitted(classifier, rows, y, self.classes, seed, weights))

    def classified_linearly(self, reg_a_column: float) -> Model:
        """Return the model that ends in logistic regression on the weighted source rows."""
        strength = reg_a_column * self.X.shape[1]
        slopes, intercepts = fit_logistic(self.source, self.y, self.n_classes, strength, weights=self.weights)
        return self.model(Softmax((Linear(slopes, intercepts),)))

    def gaussian(self, *shape: int) -> Array:
        """Return float32 normal noise beside X, the same on every device."""
        return like(self.rng.standard_normal(shape, dtype=np.float32), self.X)


def _is_plain_nearest_neighbor(classifier: Any) -> bool:
    """The built-in rule gives the same result as scikit-learn's, sooner, and can be saved."""
    from sklearn.neighbors import KNeighborsClassifier

    plain = KNeighborsClassifier(n_neighbors=1)
    return type(classifier) is type(plain) and classifier.get_params() == plain.get_params()
