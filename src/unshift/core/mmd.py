"""Mean-discrepancy matrices over the 2C class means, and the eigenproblem of TCA, JDA, BDA and CDDA.

Let s_c be 1/n on the n source rows of class c and 0 elsewhere, and t_c likewise for the target. Every
MMD matrix here is M = E'QE, where E has the rows s_1..s_C, t_1..t_C. So X'MX = U'QU, where U = EX
holds the class means, and only Q is ever built. `counts` has the 2C class sizes in the same order.
"""

from unshift.core.backend import Array, cast, full, identity, namespace
from unshift.core.principal import orthonormal_basis, with_stable_signs
from unshift.core.rows import reciprocal, unit_rows

# More axes beyond the wanted ones make the low-rank solution more exact, and its eigenproblem larger.
_SPARE_AXES = 16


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


def matching_directions(values: Array, means: Array, Q: Array, reg: float, count: int) -> Array:
    """Solve (U'QU + reg I) a = phi diag(values) a for the `count` smallest |phi|, as unit columns.

    U is `means`. With B for the left matrix and S = diag(values), the vectors S^(1/2) a are the
    leading eigenvectors of the symmetric S^(1/2) B^-1 S^(1/2). That form needs neither S to be
    invertible nor B to be definite.
    """
    count = min(count, max(int((values > 0).sum()), 1))
    # Rounding in U'QU swamps a smaller regulariser, which happens with unnormalised, huge values.
    reg = max(reg, 1e-12 * float(abs(Q).max() * (means * means).sum()))
    if values.shape[0] <= count + 2 * Q.shape[0] + _SPARE_AXES:
        directions = _solve_dense(values, means, Q, reg, count)
    else:
        directions = _solve_low_rank(values, means, Q, reg, count)
    return with_stable_signs(unit_rows(directions.T).T)


def _largest_in_magnitude(matrix: Array, count: int) -> tuple[Array, Array]:
    xp = namespace(matrix)
    values, vectors = xp.linalg.eigh(matrix)
    chosen = xp.argsort(-abs(values))[:count]
    return values[chosen], vectors[:, chosen]


def _solve_dense(values: Array, means: Array, Q: Array, reg: float, count: int) -> Array:
    penalty = means.T @ (Q @ means) + reg * identity(values.shape[0], values)
    half = namespace(values).linalg.inv(penalty) * values**0.5
    return half @ _largest_in_magnitude(values[:, None] ** 0.5 * half, count)[1]


def _solve_low_rank(values: Array, means: Array, Q: Array, reg: float, count: int) -> Array:
    """By Woodbury's identity the symmetric matrix is a multiple of diag(values) - G'KG, of low rank."""
    xp = namespace(values)
    weights, mixes = xp.linalg.eigh(Q)
    used = abs(weights) >= 1e-12 * abs(weights).max()
    factor = (mixes[:, used] * abs(weights[used]) ** 0.5).T @ means
    K = xp.linalg.inv(xp.diag(xp.copysign(reg + 0 * weights[used], weights[used])) + factor @ factor.T)
    G = factor * values**0.5
    vectors = _leading_eigenvectors(values, G, K, count) * values[:, None] ** 0.5
    return vectors - factor.T @ (K @ (factor @ vectors))


def _leading_eigenvectors(values: Array, G: Array, K: Array, count: int) -> Array:
    """Rayleigh-Ritz for diag(values) - G'KG, where `values` descend.

    The wanted eigenvalues nu are at least values[count + rank]. Beyond those axes an eigenvector is
    G'c / (values - nu) for some short c, which is smooth in nu: two values of nu span it closely.
    """
    xp = namespace(values)
    rank = G.shape[0]
    head = count + rank + _SPARE_AXES
    tail_values, tail = values[head:], G[:, head:].T
    shifts = (1.001 * values[count + rank // 2], 2 * values[count // 2])
    blocks = [unit_rows((tail * reciprocal(shift - tail_values)[:, None]).T).T for shift in shifts]
    basis = orthonormal_basis(xp.concat(blocks, axis=1))

    reduced_G = xp.concat([G[:, :head], tail.T @ basis], axis=1)
    reduced = -reduced_G.T @ (K @ reduced_G)
    reduced[:head, :head] += xp.diag(values[:head])
    reduced[head:, head:] += basis.T @ (tail_values[:, None] * basis)
    nu, vectors = _largest_in_magnitude(reduced, count)

    # With nu and c known the tail has a closed form, more exact than the basis gives. It is
    # ill-conditioned only where nu meets a tail value, as on a flat spectrum.
    gaps = tail_values[:, None] - nu
    separated = xp.min(abs(gaps), axis=0) > 1e-2 * abs(nu)
    closed_form = (tail @ (K @ (reduced_G @ vectors))) / (gaps + ~separated * (1 + abs(gaps)))
    return xp.concat([vectors[:head], xp.where(separated, closed_form, basis @ vectors[head:])], axis=0)
