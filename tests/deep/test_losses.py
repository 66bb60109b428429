"""Each loss against its formula, and its gradient against finite differences."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from synthetic import assert_gradient, unit

torch = pytest.importorskip("torch")
from unshift.deep import losses  # noqa: E402

ROWS = np.random.default_rng(0).normal(size=(15, 4))
YS, YT = np.array([0, 1, 2, 3, 0, 1, 2]), np.array([0, 1, 2, -1, 1, 1, 0, 4])
LABELS = torch.tensor(YS), torch.tensor(YT)
BANDWIDTH = cdist(ROWS, ROWS, "sqeuclidean").sum() / (15 * 14)


def discrepancy(K):
    S, T = K[:7, :7], K[7:, 7:]
    return (S.sum() - S.trace()) / 42 + (T.sum() - T.trace()) / 56 - 2 * K[:7, 7:].mean()


def kernel(Z):
    return sum(np.exp(-cdist(Z, Z, "sqeuclidean") / (2.0**j * BANDWIDTH)) for j in range(-2, 3))


def joint(Z):
    P = softmax(2 * Z[:, :3], axis=1)
    return discrepancy(kernel(Z) * np.exp(-cdist(P, P, "sqeuclidean") / 1.68))


def means(Z):
    return [np.array([rows[y == c].mean(axis=0) for c in range(3)]) for rows, y in ((Z[:7], YS), (Z[7:], YT))]


def marginal(Z):
    return np.sum((Z[:7].mean(axis=0) - Z[7:].mean(axis=0)) ** 2)


def conditional(Z):
    return np.sum(np.subtract(*means(Z)) ** 2) / 3


def repulsive(Z):
    S, T = means(Z)
    across = sum(S[c] @ T[k] for c in range(3) for k in range(3) if c != k)
    return (2 * (np.sum(S**2) + np.sum(T**2)) - 4 * across) / 9


def labelled(loss):
    return lambda s, t: loss(s, LABELS[0], t, LABELS[1])


CASES = {
    "mmd": (losses.mmd, lambda Z: discrepancy(kernel(Z))),
    "joint_mmd": (lambda s, t: losses.joint_mmd(s, t, 2 * s[:, :3], 2 * t[:, :3]), joint),
    "coral": (losses.coral, lambda Z: np.sum((np.cov(Z[:7].T) - np.cov(Z[7:].T)) ** 2) / (4 * 4**2)),
    "marginal": (losses.marginal, marginal),
    "conditional": (labelled(losses.conditional), conditional),
    "repulsive": (labelled(losses.repulsive), repulsive),
    "cdda": (labelled(losses.cdda), lambda Z: marginal(U := unit(Z)) + conditional(U) - repulsive(U) / 2),
}


@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name):
    (loss, formula), rows = CASES[name], torch.tensor(ROWS, requires_grad=True)
    value = loss(rows[:7], rows[7:])
    value.backward()
    assert value.item() == pytest.approx(formula(ROWS))
    assert_gradient(formula, ROWS, rows.grad.numpy())


def test_the_adversary_descends_its_loss_and_the_features_climb_it():
    adversary, rows = losses.DomainAdversary(4, 5).double(), torch.tensor(ROWS, requires_grad=True)
    W1, b1, W2, b2 = (weight.detach().numpy() for weight in adversary.parameters())

    def cross_entropy(Z, W1=W1):
        target = 1 / (1 + np.exp(-(np.maximum(Z @ W1.T + b1, 0) @ W2.T + b2)))
        return -(np.log(1 - target[:7]).mean() + np.log(target[7:]).mean()) / 2

    value = adversary(rows[:7], rows[7:], strength=0.3)
    value.backward()
    assert value.item() == pytest.approx(cross_entropy(ROWS))
    assert_gradient(lambda Z: -0.3 * cross_entropy(Z), ROWS, rows.grad.numpy())
    assert_gradient(lambda W: cross_entropy(ROWS, W), W1, next(adversary.parameters()).grad.numpy())


def test_without_guesses_only_the_marginal_term_is_left():
    rows = torch.tensor(ROWS)
    value = losses.cdda(rows[:7], LABELS[0], rows[7:], torch.full((8,), -1))
    assert value.item() == pytest.approx(marginal(unit(ROWS)))


def test_unfit_batches_are_named():
    with pytest.raises(ValueError, match="2 or more rows"):
        losses.mmd(torch.ones(1, 3), torch.ones(4, 3))
    with pytest.raises(ValueError, match=r"\(4, 3\) and \(4, 2\)"):
        losses.coral(torch.ones(4, 3), torch.ones(4, 2))
