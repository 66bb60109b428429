"""The measurements behind the decision, by their keys in `evidence_`. Only controls use target labels."""

import numpy as np
from scipy.stats import entropy

from unshift.auto.candidates import Candidates, once
from unshift.auto.recalibration import reading_columns
from unshift.auto.self_training import chance_agreement
from unshift.auto.shift import gap_anomaly, has_new_unit, mixing, overlap
from unshift.core.backend import Array, dense, double, to_numpy
from unshift.core.discriminant import discriminant
from unshift.core.parallel import own_threads
from unshift.core.rows import class_means, softmax, squared_distances
from unshift.core.sampling import evenly_spaced
from unshift.core.shares import class_shares
from unshift.estimator.scaling import NARROW_UP_TO
from unshift.model.steps import TARGET, apply_steps

Evidence = dict[str, float]

# More rows detect a smaller difference, at a cost that grows with their square.
_COMPARED_ROWS = 2000
# On further axes, the means of small classes are mostly noise.
_LEADING_AXES = 64
# Of the gap that sampling alone would give. A higher limit takes more chance agreement for centring.
_TOO_CLOSE = 0.2


@once
def without_adapting(candidates: Candidates) -> tuple[Evidence, Array]:
    """Return how the source-only model fares on held-out rows and on the target, and its target labels.

    The counts of errors are a linear model's on the same source rows, without and with having seen them.
    """
    if candidates.is_wide:  # self-training's own classifier stands in
        metric = candidates.fit_metric()[0]
        cosines = (metric.held_out_cosines, metric.held_out_to_means, *metric.cosines())
        held_out, linear, seen, on_target = (to_numpy(metric.probabilities(own)) for own in cosines)
        y, on_source, labels = to_numpy(metric.problem.y), held_out, on_target.argmax(axis=1)
        training_errors = int(np.sum(seen.argmax(axis=1) != y))
    else:
        fitted, target = candidates.fit_on_landmarks(), candidates.target_after(candidates.source_fill)
        members, weights = fitted.outputs(target), fitted.weights(target)
        held_out, labels = (
            np.tensordot(weights, fitted.held_out, 1),
            np.tensordot(weights, members, 1).argmax(axis=1),
        )
        # Harm shows in the members that do best on the source. Others may be uncertain everywhere alike.
        on_source, on_target = (
            np.tensordot(fitted.weights(), each, 1) for each in (fitted.held_out, members)
        )
        y, linear, training_errors = fitted.labels, fitted.held_out[0], fitted.training_errors

    guesses, n_classes = held_out.argmax(axis=1), held_out.shape[1]
    accuracy, chance = (
        float(np.mean(guesses == y)),
        float(class_shares(guesses, n_classes) @ class_shares(y, n_classes)),
    )
    # Uncertainty below one error in all held-out rows was never measured.
    uncertainty = [float(1 - scores.max(axis=1).mean()) + 1 / len(y) for scores in (on_source, on_target)]
    return {
        "accuracy": accuracy,
        "kappa": (accuracy - chance) / max(1 - chance, 1e-9),
        "source_uncertainty": uncertainty[0],
        "target_uncertainty": uncertainty[1],
        "held_out_errors": int(np.sum(linear.argmax(axis=1) != y)),
        "training_errors": training_errors,
        "n_checked": len(y),
    }, labels


@once
def boundaries(candidates: Candidates) -> Evidence:
    """Return the errors of Gaussian classes with the source's means and spread, and the true number.

    Classes that are ranges of one quantity meet at sharp boundaries in the thick of the rows. They give
    far fewer errors than that, while clusters give as many or more.
    """
    (_, rows, y, _), n_classes = candidates.on_metric_axes(), len(candidates.training.classes)
    whiten, means, _ = discriminant(rows, y, n_classes)
    centres = double(means @ whiten)
    span = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2][: n_classes - 1].T
    Z, centres = double(rows @ whiten) @ span, centres @ span
    # The first whitening was shrunk, which would overstate the overlap.
    variances, axes = np.linalg.eigh((Z - centres[y]).T @ (Z - centres[y]) / len(y))
    exact = axes / (variances.clip(min=0) + 1e-9) ** 0.5
    log_counts = np.log(np.bincount(y, minlength=n_classes) + 1e-9)
    probabilities = softmax(log_counts - squared_distances(Z @ exact, centres @ exact) / 2)
    return {
        "gaussian_errors": float((1 - probabilities.max(axis=1)).sum()),
        "discriminant_errors": int((probabilities.argmax(axis=1) != y).sum()),
    }


@once
@own_threads()
def domains_differ(candidates: Candidates) -> bool:
    """Whether they differ by more than chance and other class shares explain."""
    metric = candidates.fit_metric()[0]
    rows, gap = metric.problem.distinct(), metric.mean_gap(None)
    # Means far closer than chance allows were centred apart, by someone who knew of a shift.
    centred_apart = rows.X.shape[1] > NARROW_UP_TO and 0 < gap.significance < _TOO_CLOSE
    return gap.is_shift or centred_apart or mixing(rows.X, rows.y, rows.n_classes, rows.exact) == "apart"


@once
def try_self_training(candidates: Candidates) -> Evidence:
    """Return what self-training does to the target's labels.

    Raw cuts are the share of neighbouring rows with different labels; cuts are that over the share among
    rows drawn at random. `shares_moved` is the net share of rows that changed class, beyond chance.
    The two ratios set the target's variance, and how much of it lies between classes, against the source's.
    `excess_variance` is what the target has beyond that of one source class, as a share of the source's.
    """
    adapted, before = candidates.self_train(), without_adapting(candidates)[1]
    before, after = before if candidates.is_wide else before[adapted.target_rows], adapted.labels
    found: Evidence = {}
    for name, labels in (("source_only", before), ("adapted", after)):
        found[f"{name}_cuts"] = cuts = adapted.neighborhoods.cuts(labels)
        found[f"{name}_raw_cuts"] = cuts * (1 - chance_agreement(labels))
    n_classes = len(candidates.training.classes)
    left, joined = (np.bincount(labels[before != after], minlength=n_classes) for labels in (before, after))
    by_chance = np.sqrt(2 / np.pi * (left + joined))
    moved = max(float((abs(joined - left) - by_chance).sum()) / (2 * len(before)), 0.0)
    steps, source, y, _ = candidates.on_metric_axes()
    target = candidates.target_after(steps)[adapted.target_rows]
    found |= _classes_found(source[:, :_LEADING_AXES], y, target[:, :_LEADING_AXES], after, n_classes)
    (variance, clusters), (usual_variance, usual_clusters) = _variances(target, after), _variances(source, y)
    return found | {
        "labels_changed": float(np.mean(before != after)),
        "shares_moved": moved,
        "variance_ratio": variance / usual_variance,
        "cluster_ratio": clusters / usual_clusters,
        "excess_variance": variance / usual_variance - 1 / (1 + usual_clusters),
    }


def _classes_found(source: Array, y: Array, target: Array, labels: Array, n_classes: int) -> Evidence:
    """Return the effective number of classes over the source's, and the cosine between their layouts."""
    (own, counts), (usual, usual_counts) = (
        class_means(double(rows), each, n_classes) for rows, each in ((target, labels), (source, y))
    )
    shares = counts / counts.sum()
    own, usual = (np.sqrt(shares)[:, None] * (means - shares @ means) for means in (own, usual))
    return {
        "class_ratio": float(np.exp(entropy(counts) - entropy(usual_counts))),
        "layout_cosine": float((own * usual).sum() / (np.linalg.norm(own) * np.linalg.norm(usual) + 1e-300)),
    }


def _variances(rows: Array, labels: Array) -> tuple[float, float]:
    """Return the total variance, and the part between the classes over the part within them."""
    rows = double(rows) - rows.mean(axis=0)
    means, counts = class_means(rows, labels, labels.max() + 1)
    total, between = float((rows**2).sum()) + 1e-12, float(counts @ (means**2).sum(axis=1)) + 1e-12
    return total / len(rows), between / max(total - between, 1e-9 * total)


@once
def displacement(candidates: Candidates) -> Evidence:
    """Return the target's `overlap` with the source, as it is and recalibrated, and its `gap_anomaly`."""
    source = candidates.nearest_source()
    columns, unclipped = reading_columns(source), source.standardiser()[:-1]
    if not len(columns):
        return {"overlap": 1.0, "overlap_recalibrated": 1.0, "gap_anomaly": 0.0}

    def readings(X: Array) -> Array:
        rows = double(X[evenly_spaced(X.shape[0], _COMPARED_ROWS)])
        return dense(apply_steps(unclipped, rows, TARGET)[:, columns])

    targets = map(candidates.target_after, (candidates.target_fill, candidates.recalibration()))
    rows, before, after = map(readings, (source.X, *targets))
    return {
        "overlap": overlap(rows, before),
        "overlap_recalibrated": overlap(rows, after),
        "gap_anomaly": gap_anomaly(rows, before),
    }


def controls_moved(candidates: Candidates) -> float:
    """Return the controls' largest offset beyond chance, in deviations of the source's column."""
    steps, row = candidates.examples.standardiser()[:-1], candidates.target_after(candidates.target_fill)[:1]
    moved = candidates.with_controls(candidates.target_fill)[-1](row)
    return float(abs(apply_steps(steps, moved, TARGET) - apply_steps(steps, row, TARGET)).max())


def effect_on_quantity(candidates: Candidates) -> Evidence:
    """Return the spread of recalibrated predictions over the source's, and how far recalibrating moves them.

    The predictions are the first member's: a linear one follows the target out of the source's range.
    """
    fitted, source = candidates.fit_source_only(), candidates.nearest_source()
    targets = map(candidates.target_after, (candidates.source_fill, candidates.recalibration()))
    on_source, as_given, moved = (
        apply_steps((*fitted.steps, fitted.rules[0]), double(X), TARGET)
        for X in (source.X[evenly_spaced(len(source.y), _COMPARED_ROWS)], *targets)
    )
    return {
        "spread_ratio": float(moved.std() / (on_source.std() or 1.0)),
        "level_moved": float(abs(as_given.mean() - moved.mean()) / (source.labels.std() or 1.0)),
    }


def units_changed(candidates: Candidates) -> bool:
    source, target = candidates.nearest_source(), candidates.target_after(candidates.target_fill)
    return has_new_unit(*(dense(X[:, reading_columns(source)]) for X in (source.X, target)))
