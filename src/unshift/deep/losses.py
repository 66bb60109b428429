"""Losses that bring two domains together, for any PyTorch training loop.

Each takes a batch of source features and a batch of target features, as rows x columns, and returns a
differentiable number to add to the task's loss. The batches may differ in size.
"""

from typing import TYPE_CHECKING, TypeAlias

from unshift.core import mmd as mean_matrices
from unshift.core.kernels import rbf_kernel
from unshift.core.rows import class_means, squared_distances
from unshift.estimator.devices import import_torch

if TYPE_CHECKING:
    import torch
else:
    torch = import_torch("unshift.deep.losses")

__all__ = ["DomainAdversary", "cdda", "conditional", "coral", "joint_mmd", "marginal", "mmd", "repulsive"]

Tensor: TypeAlias = torch.Tensor

_PROBABILITY_BANDWIDTH = 1.68  # the JAN authors'


def mmd(source: Tensor, target: Tensor, bandwidth: float | None = None) -> Tensor:
    """DAN's loss: the unbiased squared maximum mean discrepancy, which can be slightly negative.

    The kernel is the sum of exp(-d^2 / (2^j bandwidth)) for j from -2 to 2. The default bandwidth is the
    batch's mean squared distance, through which no gradient flows.
    """
    return _discrepancy(_kernel(_stacked(source, target), bandwidth), len(source))


def joint_mmd(
    source: Tensor,
    target: Tensor,
    source_logits: Tensor,
    target_logits: Tensor,
    bandwidth: float | None = None,
) -> Tensor:
    """JAN's loss: `mmd` with its kernel multiplied by one on the predicted class probabilities."""
    probabilities = _stacked(source_logits, target_logits).softmax(dim=1)
    on_classes = rbf_kernel(probabilities, probabilities, 1 / _PROBABILITY_BANDWIDTH)
    return _discrepancy(_kernel(_stacked(source, target), bandwidth) * on_classes, len(source))


def coral(source: Tensor, target: Tensor) -> Tensor:
    """Deep CORAL's loss: `|Cs - Ct|^2 / (4 d^2)`, for the covariances of d columns."""
    source, target = _stacked(source, target).split([len(source), len(target)])
    return (source.T.cov() - target.T.cov()).square().mean() / 4


class DomainAdversary(torch.nn.Module):
    """DANN's loss: the cross-entropy of a small network that tells the domains apart.

    Give its parameters to the optimiser too. They learn to lower the loss, while the features get the
    reversed gradient, times `strength`, and so learn to raise it.
    """

    def __init__(self, n_features: int, n_hidden: int = 256) -> None:
        super().__init__()
        layers = torch.nn.Linear(n_features, n_hidden), torch.nn.ReLU(), torch.nn.Linear(n_hidden, 1)
        self.discriminator = torch.nn.Sequential(*layers)

    def forward(self, source: Tensor, target: Tensor, strength: float = 1.0) -> Tensor:
        rows = _stacked(source, target, fewest=1)
        logits = self.discriminator(rows.detach() - strength * (rows - rows.detach()))[:, 0]
        softplus = torch.nn.functional.softplus
        return (softplus(logits[: len(source)]).mean() + softplus(-logits[len(source) :]).mean()) / 2


def marginal(source: Tensor, target: Tensor) -> Tensor:
    """The squared distance between the domains' means."""
    source, target = _stacked(source, target, fewest=1).split([len(source), len(target)])
    return (source.mean(dim=0) - target.mean(dim=0)).square().sum()


def conditional(source: Tensor, source_labels: Tensor, target: Tensor, target_labels: Tensor) -> Tensor:
    """The mean squared distance between a class's source mean s_c and its target mean t_c.

    Labels are class indices, and a negative one leaves its row out. Only classes in both batches count.
    """
    means, counts = _shared_class_means(source, source_labels, target, target_labels)
    return _form(means, mean_matrices.conditional(counts)) / max(len(counts) // 2, 1)


def repulsive(source: Tensor, source_labels: Tensor, target: Tensor, target_labels: Tensor) -> Tensor:
    """CDDA's separation of C classes, which training should raise.

    It is `(2 sum_c (|s_c|^2 + |t_c|^2) - 4 sum s_c . t_k) / C^2`, where the second sum is over pairs of
    different classes. It is unbounded, unless the rows have length 1.
    """
    means, counts = _shared_class_means(source, source_labels, target, target_labels)
    return _form(means, mean_matrices.repulsive(counts)) / max(len(counts) // 2, 1) ** 2


def cdda(
    source: Tensor, source_labels: Tensor, target: Tensor, target_labels: Tensor, repulsion: float = 0.5
) -> Tensor:
    """`marginal` + `conditional` - repulsion * `repulsive`, on the rows scaled to length 1.

    `target_labels` are guesses, such as the network's surest, with -1 for the other rows.
    """
    source, target = (torch.nn.functional.normalize(rows.flatten(1)) for rows in (source, target))
    labelled = source, source_labels, target, target_labels
    return marginal(source, target) + conditional(*labelled) - repulsion * repulsive(*labelled)


def _stacked(source: Tensor, target: Tensor, fewest: int = 2) -> Tensor:
    if min(source.ndim, target.ndim) < 2 or source.shape[1:] != target.shape[1:]:
        shapes = f"{tuple(source.shape)} and {tuple(target.shape)}"
        raise ValueError(f"The batches should be rows of the same columns, but have the shapes {shapes}.")
    if min(len(source), len(target)) < fewest:
        raise ValueError(f"This loss needs {fewest} or more rows of each domain. Drop a last, short batch.")
    rows = torch.cat([source, target]).flatten(1)
    return rows.to(torch.promote_types(rows.dtype, torch.float32))  # squares overflow in half precision


def _kernel(rows: Tensor, bandwidth: float | None) -> Tensor:
    rows = rows - rows.detach().mean(dim=0)  # far from the origin, rounding would swamp the distances
    distances: Tensor = squared_distances(rows, rows)
    width = bandwidth or distances.detach().sum() / (len(rows) * (len(rows) - 1)) + 1e-12
    widths = width * 2.0 ** torch.arange(-2, 3, device=rows.device)
    return (distances / -widths[:, None, None]).exp().sum(dim=0)


def _discrepancy(kernel: Tensor, n_source: int) -> Tensor:
    blocks = kernel[:n_source, :n_source], kernel[n_source:, n_source:]
    within = sum((block.sum() - block.diagonal().sum()) / (len(block) * (len(block) - 1)) for block in blocks)
    return within - 2 * kernel[:n_source, n_source:].mean()


def _shared_class_means(
    source: Tensor, source_labels: Tensor, target: Tensor, target_labels: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the source's and then the target's means of the classes that both have, and their counts."""
    rows = _stacked(source, target, fewest=1)
    classes = source_labels[torch.isin(source_labels, target_labels) & (source_labels >= 0)].unique()
    labels = torch.cat([source_labels, target_labels])
    groups = torch.searchsorted(classes, labels) + len(classes) * (
        torch.arange(len(rows), device=rows.device) >= len(source)
    )
    is_shared = torch.isin(labels, classes)
    return class_means(rows[is_shared], groups[is_shared], 2 * len(classes))


def _form(means: Tensor, matrix: Tensor) -> Tensor:
    return (means * (matrix.to(means.dtype) @ means)).sum()
