"""The methods as their specifications state them, with every n x n matrix written out."""

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist
from scipy.special import softmax
from synthetic import unit


def nearest_labels(Zs, ys, Zt):
    return ys[cdist(Zt, Zs).argmin(axis=1)]


def indicators(ys, yt, n_classes):
    """Return e_0 and the lists of s_c and t_c."""
    is_source = np.arange(len(ys) + len(yt)) < len(ys)
    y = np.concatenate([ys, yt])

    def mean_of(mask):
        return mask / max(mask.sum(), 1)

    s = [mean_of(is_source & (y == c)) for c in range(n_classes)]
    t = [mean_of(~is_source & (y == c)) for c in range(n_classes)]
    return mean_of(is_source) - mean_of(~is_source), s, t


def mmd_matrix(ys, yt, n_classes, marginal=1.0, conditional=1.0, repulsion=0.0):
    e, s, t = indicators(ys, yt, n_classes)
    M = marginal * n_classes * np.outer(e, e)
    for c in range(n_classes):
        M += conditional * np.outer(s[c] - t[c], s[c] - t[c])
        M -= 2 * repulsion * (np.outer(s[c], s[c]) + np.outer(t[c], t[c]))
        for r in set(range(n_classes)) - {c}:
            M += 2 * repulsion * (np.outer(s[c], t[r]) + np.outer(t[r], s[c]))
    return M / np.linalg.norm(M)


def matched(X, M, reg, k):
    centred = X - X.mean(axis=0)
    nu, A = scipy.linalg.eig(centred.T @ centred, X.T @ M @ X + reg * np.eye(X.shape[1]))
    return X @ unit(A[:, np.argsort(-abs(nu))[:k]].real.T).T


def propagated(Z, ys, first_labels, alpha, sigma):
    W = np.exp(-cdist(Z, Z, "sqeuclidean") / (2 * sigma**2)) - np.eye(len(Z))
    Y = np.eye(ys.max() + 1)[np.concatenate([ys, first_labels])]
    return np.linalg.solve(np.diag(W.sum(axis=1)) - alpha * W, Y)[len(ys) :].argmax(axis=1)


def jda(Xs, ys, Xt, k, reg, n_iter, kernel=None, alpha=None, **weights):
    """Return the last embedding and labels of JDA, BDA or CDDA."""
    X, ns, n_classes = unit(np.vstack([Xs, Xt])), len(Xs), ys.max() + 1
    X = {None: X, "linear": X @ X.T, "rbf": np.exp(-cdist(X, X, "sqeuclidean"))}[kernel]
    M = mmd_matrix(ys, np.zeros(len(Xt), int), n_classes, conditional=0)
    for _ in range(n_iter):
        Z = unit(matched(X, M, reg, k))
        labels = nearest_labels(Z[:ns], ys, Z[ns:])
        if alpha is not None:
            labels = propagated(Z, ys, labels, alpha, sigma=1.0)
        M = mmd_matrix(ys, labels, n_classes, **weights)
    return Z, labels


def principal(X, d):
    return np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:d].T


def geodesic_flow_kernel(Xs, Xt, d, n_points=400):
    """Integrate the projector along the geodesic numerically."""
    Ps, Pt = principal(Xs, d), principal(Xt, d)
    U, cosines, Vt = np.linalg.svd(Ps.T @ Pt)
    a, angles = Ps @ U, np.arccos(cosines.clip(0, 1))
    b = unit((Pt @ Vt.T - a * cosines).T).T
    flows = [a * np.cos(t * angles) + b * np.sin(t * angles) for t in (np.arange(n_points) + 0.5) / n_points]
    return sum(flow @ flow.T for flow in flows) / n_points


def selective(X, ys, d, left_out, clusters):
    """CAPLS, or SPL with `clusters`, on prepared rows. `left_out` has each round's q."""
    ns, n_classes = len(ys), ys.max() + 1
    y = np.concatenate([ys, np.full(len(X) - ns, -1)])
    for q in left_out:
        W = ((y[:, None] == y) & (y >= 0)).astype(float)
        D = np.diag(W.sum(axis=1))
        P = scipy.linalg.eigh(X.T @ D @ X, X.T @ (D - W) @ X + np.eye(X.shape[1]))[1][:, -d:]
        Z = unit(X @ P - (X @ P).mean(axis=0))
        centres = unit(np.array([Z[:ns][ys == c].mean(axis=0) for c in range(n_classes)]))
        scores = softmax(-cdist(Z[ns:], centres), axis=1)
        if clusters:
            for _ in range(100):
                members = cdist(Z[ns:], centres).argmin(axis=1)
                centres = np.array([Z[ns:][members == c].mean(axis=0) for c in range(n_classes)])
            scores = np.maximum(scores, softmax(-cdist(Z[ns:], unit(centres)), axis=1))
        labels, confidence = scores.argmax(axis=1), scores.max(axis=1)
        y[ns:] = -1
        for c in set(labels):
            ordered = np.sort(confidence[labels == c])
            y[ns:][(labels == c) & (confidence > ordered[int(q * len(ordered))])] = c
    return scores / scores.sum(axis=1, keepdims=True)


def meda(X, ys, n_iter, balance):
    """MEDA on unit rows of GFK features."""
    ns, n, n_classes = len(ys), len(X), ys.max() + 1
    cosines, W = X @ X.T, np.zeros((n, n))
    for i, nearest in enumerate(np.argsort(-cosines, axis=1)[:, :11]):
        W[i, nearest] = cosines[i, nearest]
    W = np.maximum(W, W.T)
    L = np.eye(n) - W / np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1)))
    K, J = np.exp(-cdist(X, X, "sqeuclidean") / 2), np.diag(np.arange(n) < ns)
    Y = np.vstack([np.eye(n_classes)[ys], np.zeros((n - ns, n_classes))])
    labels = nearest_labels(X[:ns], ys, X[ns:])
    for _ in range(n_iter):
        M = mmd_matrix(ys, labels, n_classes, 1 - balance, balance)
        scores = (K @ np.linalg.solve((J + 10 * M + L) @ K + 0.1 * np.eye(n), Y))[ns:]
        labels = scores.argmax(axis=1)
    return scores


def filtered(X, W, ns):
    F = np.sqrt((X @ W) ** 2 + 1e-8)
    return np.vstack([unit(unit(part.T).T) for part in (F[:ns], F[ns:])])


def fglsf_objective(X, W, ys, P, neighbors, weight, class_weight):
    ns, F, Y = len(ys), filtered(X, W, len(ys)), np.eye(P.shape[1])[ys]
    T = np.zeros((len(P), len(P)))
    T[np.arange(len(P))[:, None], neighbors] = 1
    graph = np.block(
        [[class_weight * Y @ Y.T, class_weight * Y @ P.T], [class_weight * P @ Y.T, (T + T.T) / 2]]
    )
    L = np.diag(graph.sum(axis=1)) - graph
    return F[:ns].sum() / ns + F[ns:].sum() / len(P) + weight * np.trace(F.T @ L @ F) / (2 * len(X))
