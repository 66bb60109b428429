"""The source-only model's trees: an extremely randomised forest, and boosting for long tables."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from unshift.auto.examples import Examples, as_single
from unshift.core.backend import Array, dense
from unshift.core.parallel import map_blocks
from unshift.core.rows import to_shares
from unshift.core.sampling import folds
from unshift.model.rules import Softmax, Votes
from unshift.model.steps import Chain, Linear, Step
from unshift.model.trees import Tree, Trees

# More trees give steadier probabilities, and take longer to grow and on every row to come.
_TREES = 100
# A forest's size and time grow with its rows. Past this, boosting learns from the rest.
_FOREST_ROWS = 20_000
# Past these limits a forest takes far more time and memory than the linear member.
_MOST_COLUMNS = 2048
_MOST_CLASSES = 100
# See `_columns_a_split`.
_HALF_A_SPLIT_BELOW = 60
_VALUES_A_SPLIT = 50_000
# A category's class shares are shrunk towards the overall ones as if by this many rows.
_PRIOR_ROWS = 20
# Each scored class adds a column for every categorical one.
_SCORED_CLASSES = 8
_SCORE_FOLDS = 5
# Boosting grows a tree a class in each round, and beats a forest only with this many rows for each.
_BOOSTING_ROWS_A_TREE = 3000
# From this many rows, more and larger trees repay their time.
_LONG_FROM = 100_000
# Boosted trees are read from private attributes, so the copy is checked on this many rows.
_VERIFIED_ROWS = 200


def tree_columns(examples: Examples) -> tuple[tuple[Step, ...], Examples] | None:
    """Return the steps that make the trees' columns from standardised rows, and the examples with them.

    They are the numbers and, for each category, the classes' shares in it or a quantity's mean. An example's
    come from the labels of other rows only. None means text alone, or too many classes.
    """
    X, numeric = examples.X, _numeric_columns(examples)
    if examples.n_classes > _MOST_CLASSES or not (len(numeric) or examples.categories):
        return None
    if len(numeric) == X.shape[1]:
        return (), replace(examples, X=as_single(dense(X)))
    picks = scipy.sparse.eye_array(X.shape[1], format="csc")[:, numeric]
    if not examples.categories:
        return (Linear(picks),), replace(examples, X=as_single(dense(X[:, numeric])))

    def matrix(rows: Array) -> Array:
        return scipy.sparse.hstack([picks, _category_scores(examples, rows)], "csr", np.float32)

    whole, numbers = matrix(np.ones(X.shape[0], bool)), folds(examples.groups, examples.y, _SCORE_FOLDS)
    columns = np.empty((X.shape[0], whole.shape[1]), np.float32)
    for fold in range(_SCORE_FOLDS):
        columns[numbers == fold] = dense(X[numbers == fold] @ matrix(numbers != fold))
    return (Linear(whole),), replace(examples, X=columns)


def fit_trees(steps: tuple[Step, ...], examples: Examples, seed: int) -> Iterator[tuple[str, Step, Array]]:
    """Yield the name, the rule and the outputs for held-out rows of each kind of trees that suits."""
    rng, is_quantity = np.random.default_rng(seed), examples.values is not None
    forest, held_out = _grow_forest(examples, rng)
    if is_quantity:
        yield "a forest", Chain((*steps, forest, Linear(np.full((1, 1), 1 / _TREES)))), held_out
    else:
        yield "a forest", Votes((*steps, forest)), to_shares(held_out)
    if (model := _boost(examples, rng)) is not None:
        kind: Any = Chain if is_quantity else Softmax
        trees, rows = boosted_trees(model), examples.X[examples.checked]
        held_out = model.predict(rows)[:, None] if is_quantity else model.predict_proba(rows)
        if not np.allclose(kind((trees,))(rows[:_VERIFIED_ROWS]), held_out[:_VERIFIED_ROWS], atol=1e-3):
            raise RuntimeError(
                f"unshift cannot read the boosted trees of scikit-learn {sklearn.__version__}. "
                "Upgrade unshift, or install an earlier scikit-learn."
            )
        yield "boosted trees", kind((*steps, trees)), held_out


def tree_width(examples: Examples) -> int:
    """Return about how many values a row the trees are given. They are dense, even for sparse rows."""
    return len(_numeric_columns(examples)) + len(examples.categories) * _n_scores(examples.n_classes)


def _numeric_columns(examples: Examples) -> Array:
    filled = np.asarray((examples.X[:, : examples.n_numeric] != 0).sum(axis=0))
    return np.sort(np.argsort(-filled, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(filled))])


def _n_scores(n_classes: int) -> int:
    return min(_SCORED_CLASSES, trees_a_round(n_classes))


def _category_scores(examples: Examples, rows: Array) -> Array:
    """Return how much more often than overall each category has each of the commonest classes, in `rows`."""
    counts = np.bincount(examples.y, minlength=examples.n_classes)
    scored = np.argsort(-counts, kind="stable")[: _n_scores(len(counts))]
    surprise = (examples.y[:, None] == scored) - counts[scored] / counts.sum()
    if examples.values is not None:
        surprise = examples.values - examples.values.mean()
    totals = examples.X.T @ (np.column_stack([surprise, np.ones(len(rows))]) * rows[:, None])
    scores = scipy.sparse.block_diag(
        [totals[place, :-1] / (totals[place, -1:] + _PRIOR_ROWS) for place in examples.categories], "coo"
    )
    entries = (scores.data, (scores.row + examples.n_numeric, scores.col))
    return scipy.sparse.csr_array(entries, (examples.X.shape[1], scores.shape[1]))


def _grow_forest(examples: Examples, rng: np.random.Generator) -> tuple[Trees, Array]:
    """Return the trees, and for each checked row the mean answer of those that were grown without it."""
    checked, is_long = examples.checked, len(examples.y) > _FOREST_ROWS
    sample, X_checked = (
        examples.without(checked if is_long else checked[:0], _FOREST_ROWS),
        examples.X[checked],
    )
    present = np.unique(sample.y)
    kind = ExtraTreeClassifier if sample.values is None else ExtraTreeRegressor
    tried = _columns_a_split(*sample.X.shape)
    seeds, n_groups = rng.integers(2**31, size=_TREES), int(sample.groups.max()) + 1

    def grow(seed: Any) -> tuple[Tree, int, Array, Array]:
        draws = np.bincount(np.random.default_rng(seed).integers(n_groups, size=n_groups), minlength=n_groups)
        weights = sample.weights * draws[sample.groups]
        model = kind(min_samples_leaf=2, max_features=tried, random_state=seed)
        # On a short table, scikit-learn's checks take longer than growing the tree.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            tree = model.fit(sample.X, sample.labels, weights, check_input=False).tree_
        values = np.zeros((tree.node_count, examples.n_classes), np.float32)
        values[:, present] = tree.value[:, 0] * (tree.children_left < 0)[:, None]
        unseen = np.arange(len(checked)) if is_long else np.flatnonzero(weights[checked] == 0)
        votes = values[tree.apply(X_checked[unseen])]
        arrays = (tree.children_left, tree.children_right, tree.feature, tree.threshold)
        return Tree(*arrays, scipy.sparse.csr_array(values)), tree.max_depth, unseen, votes

    trees, depths, unseen, votes = zip(*map_blocks(grow, seeds, sample.X), strict=True)
    held_out = np.zeros((len(checked), examples.n_classes))
    for own_rows, own_votes in zip(unseen, votes, strict=True):
        held_out[own_rows] += own_votes
    n_votes = np.bincount(np.concatenate(unseen), minlength=len(checked))
    return Trees.of(trees, max(depths)), held_out / n_votes.clip(min=1)[:, None]


def _columns_a_split(n_rows: int, width: int) -> int:
    """More columns find the few that matter. Fewer are faster, and spread the risk of a shift."""
    if width < _HALF_A_SPLIT_BELOW:
        return max(width // 2, 1)
    # With more columns than rows, most are noise, and the rows are few enough to afford a longer search.
    longer = min(width // 2, _VALUES_A_SPLIT // n_rows) if width > n_rows else 0
    return max(int(width**0.5), longer)


def trees_a_round(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _boost(examples: Examples, rng: np.random.Generator) -> Any:
    """Return None with too few rows. The checked rows are left out, and tell it when to stop."""
    if len(examples.y) < _BOOSTING_ROWS_A_TREE * trees_a_round(examples.n_classes):
        return None
    checked, kept = examples.checked, examples.without(examples.checked)
    if len(np.unique(kept.y)) < examples.n_classes:
        return None
    is_long = len(kept.y) >= _LONG_FROM
    kind = HistGradientBoostingClassifier if kept.values is None else HistGradientBoostingRegressor
    model = kind(
        max_iter=200 if is_long else 100,
        max_leaf_nodes=63 if is_long else 31,
        max_features=0.5,
        l2_regularization=1.0,
        early_stopping=True,
        random_state=int(rng.integers(2**31)),
    )
    weights = None if (kept.weights == 1).all() else kept.weights
    return model.fit(kept.X, kept.labels, weights, X_val=examples.X[checked], y_val=examples.labels[checked])


def boosted_trees(model: Any) -> Trees:
    """Return the trees of scikit-learn's histogram boosting, which has no public way to read them."""
    n_classes, trees, depth = len(getattr(model, "classes_", [0])), [], 1
    for number, predictors in enumerate(model._predictors):
        # With two classes a round has one tree, the second class's.
        for position, predictor in enumerate(predictors):
            nodes = predictor.nodes
            is_leaf = nodes["is_leaf"].astype(bool)
            start = model._baseline_prediction[0, position] if number == 0 else 0.0
            values = np.zeros((len(nodes), n_classes), np.float32)
            values[is_leaf, position + n_classes - len(predictors)] = nodes["value"][is_leaf] + start
            left = np.where(is_leaf, -1, nodes["left"].astype(np.int64))
            splits = (left, nodes["right"], nodes["feature_idx"], nodes["num_threshold"])
            trees.append(Tree(*splits, scipy.sparse.csr_array(values)))
            depth = max(depth, int(nodes["depth"].max()))
    return Trees.of(trees, depth)
