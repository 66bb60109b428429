"""Mean-discrepancy matrices as small matrices over the 2C class means.

Let s_c be 1/n on the n source rows of class c and 0 elsewhere, and t_c likewise for the target. Every
MMD matrix here is M = E'QE, where E has the rows s_1..s_C, t_1..t_C. So X'MX = U'QU, where U = EX
holds the class means, and only Q is ever built. `counts` has the 2C class sizes in the same order.
"""

from .backend import Array, cast, full, identity, namespace
from .rows import reciprocal


def _signs(counts: Array) -> Array:
    ones = full(counts.shape[0] // 2, 1.0, counts)
    return namespace(counts).concat([ones, -ones])


def _same_class(counts: Array) -> Array:
    return namespace(counts).tile(identity(counts.shape[0] // 2, counts), (2, 2))


def marginal(counts: Array, source_shares: Array | None = None) -> Array:
    """C times the squared distance between the domains' means. `source_shares` reweights the source."""
    xp = namespace(counts)
    by_domain = xp.reshape(counts, (2, -1))
    if source_shares is not None:
        by_domain = xp.stack([source_shares, by_domain[1]])
    difference = xp.reshape(by_domain / by_domain.sum(axis=1, keepdims=True), (-1,)) * _signs(counts)
    return by_domain.shape[1] * difference[:, None] * difference


def conditional(counts: Array, weighted: bool = False) -> Array:
    """The squared distances between each class's source and target mean.

    `weighted` scales each target mean by its class's target share over its source share.
    """
    factors = _signs(counts)
    if weighted:
        source, target = namespace(counts).reshape(counts, (2, -1))
        factors[source.shape[0] :] *= target / target.sum() * source.sum() * reciprocal(source)
    return _same_class(counts) * factors[:, None] * factors


def repulsive(counts: Array) -> Array:
    """The distances between each source class and the other target classes, and the reverse."""
    signs = _signs(counts)
    across = cast(signs[:, None] != signs, counts.dtype)
    return 2 * identity(counts.shape[0], counts) - 2 * across * (1 - _same_class(counts))


def with_unit_norm(Q: Array, counts: Array) -> Array:
    """Scale Q so that M has Frobenius norm 1. The rows of E are orthogonal, with |s_c|^2 = 1/n."""
    weights = reciprocal(counts)
    return Q * reciprocal((weights @ (Q * Q) @ weights) ** 0.5)
