"""Multinomial logistic regression."""

from functools import partial

from unshift.core.backend import Array, arange, double, full, is_sparse, namespace, single
from unshift.core.lbfgs import LBFGS
from unshift.core.rows import column_means, softmax, squared_norms


def logistic_loss(
    W: Array, X: Array, y: Array, penalty: float, weights: Array | None = None
) -> tuple[Array, Array]:
    """Return the mean cross-entropy plus penalty |W|^2 / 2, and its gradient. W ends in the intercepts."""
    xp = namespace(W)
    errors, rows = softmax(X @ W[:-1] + W[-1]), arange(len(y), y)
    losses = -xp.log(errors[rows, y])
    value = (losses if weights is None else weights * losses).mean() + penalty / 2 * (W[:-1] * W[:-1]).sum()
    errors[rows, y] -= 1
    errors *= 1 / len(y) if weights is None else weights[:, None] / len(y)
    return value, xp.concat([X.T @ errors + penalty * W[:-1], errors.sum(axis=0, keepdims=True)])


def fit_logistic(
    X: Array, y: Array, n_classes: int, reg: float, n_steps: int = 60, weights: Array | None = None
) -> tuple[Array, Array]:
    """Return weights and intercepts. `reg` is 1 / C for columns of variance 1, whatever the scale of X."""
    mean = column_means(X) * (not is_sparse(X))
    centred = X if is_sparse(X) else X - namespace(X).astype(mean, X.dtype)
    length = float(squared_norms(centred).mean()) ** 0.5 or 1.0
    rows = single(centred / length)
    penalty, weights = reg / (len(y) * X.shape[1]), None if weights is None else single(weights)
    loss = partial(logistic_loss, X=rows, y=y, penalty=penalty, weights=weights)
    W = double(LBFGS().minimize(loss, full((X.shape[1] + 1, n_classes), 0.0, rows), n_steps)[0])
    return W[:-1] / length, W[-1] - mean @ W[:-1] / length
