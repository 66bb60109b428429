"""The Joint Adaptation Network (Long et al., 2017), as a head on fixed features."""

from dataclasses import dataclass

from ..core.backend import Array
from ..core.kernels import rbf_kernel
from ._head import TrainedHead, gaussian_mixture_kernel

_PROBABILITY_BANDWIDTH = 1.68


@dataclass(repr=False, eq=False, kw_only=True)
class JAN(TrainedHead):
    """DAN with the penalty on the joint distribution of activations and predicted probabilities.

    Needs the `torch` extra to fit, but not to predict.

    Parameters
    ----------
    n_components, discrepancy_weight, n_iter, n_steps, batch_size, learning_rate
        As in `DAN`.
    """

    def _kernel(self, hidden: Array, logits: Array) -> Array:
        probabilities = logits.softmax(dim=1)
        return gaussian_mixture_kernel(hidden) * rbf_kernel(
            probabilities, probabilities, 1 / _PROBABILITY_BANDWIDTH
        )
