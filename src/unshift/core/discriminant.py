"""Linear discriminant analysis with shrinkage."""

from unshift.core.backend import Array, double, group_counts, group_sums, identity, namespace, single
from unshift.core.parallel import moments
from unshift.core.principal import inverse_root
from unshift.core.rows import reciprocal

# More shrinkage guards against noisy directions, and discounts less of the variation within classes.
_RIDGE_OF_MEDIAN = 1.5
_RIDGE_OF_MEAN = 0.1
# With fewer columns than this there is less noise to guard against.
_FULL_RIDGE_FROM = 64


def within_class_scatter(products: Array, sums: Array, counts: Array) -> Array:
    """Return the scatter about the class means, from X'X and each class's sum of rows and weight."""
    return double(products) - double(sums).T @ (reciprocal(counts)[:, None] * double(sums))


def whitening(scatter: Array, n_rows: Array | int) -> Array:
    """Return A such that A' (scatter + ridge I) A = n_rows I, for rows on principal axes.

    The ridge follows the median variance. It is small when a few directions hold most of the variation,
    as lighting does in faces, and large when the spectrum is flat and mostly noise, as in text.
    """
    xp = namespace(scatter)
    variances = xp.sort(xp.linalg.diagonal(scatter))
    mean = variances.mean().clip(min=1e-5 * n_rows)
    median = variances[len(variances) // 2] * min(1.0, len(variances) / _FULL_RIDGE_FROM)
    ridge = xp.maximum(_RIDGE_OF_MEDIAN * median, _RIDGE_OF_MEAN * mean)
    return inverse_root(single((scatter + ridge * identity(len(scatter), scatter)) / n_rows))


def discriminant(X: Array, y: Array, n_classes: int) -> tuple[Array, Array, Array]:
    """Return the whitening of the within-class scatter, the class means, and that scatter."""
    sums, counts = group_sums(X, y, n_classes), group_counts(y, n_classes)
    scatter = within_class_scatter(moments(X), sums, counts)
    return whitening(scatter, len(y)), sums * single(reciprocal(counts))[:, None], scatter


def denoised_means(means: Array, counts: Array) -> Array:
    """Fade the directions in which whitened class means differ no more than sampling makes them.

    A mean of a few rows is mostly noise, but many classes together show which directions matter.
    """
    n_classes, width = means.shape
    wide = double(means if n_classes <= width else means.T)
    values, vectors = namespace(means).linalg.eigh(wide @ wide.T)
    # The largest eigenvalue that noise alone would give, by the Marchenko-Pastur law.
    edge = reciprocal(counts).mean() * (n_classes**0.5 + width**0.5) ** 2
    faded = (vectors * values**2 / (values**2 + edge**2)) @ (vectors.T @ wide)
    return single(faded if n_classes <= width else faded.T) * (counts > 0)[:, None]
