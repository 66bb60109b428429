"""The Joint Adaptation Network (Long et al., 2017), as a head on fixed features."""

from dataclasses import dataclass

from ..core.backend import Array
from ._head import TrainedHead


@dataclass(repr=False, eq=False, kw_only=True)
class JAN(TrainedHead):
    """DAN with the penalty on the joint distribution of activations and predicted probabilities.

    Needs the `torch` extra to fit, but not to predict.

    Parameters
    ----------
    n_components, discrepancy_weight, n_iter, n_steps, batch_size, learning_rate
        As in `DAN`.
    """

    def _penalty(self, hidden: tuple[Array, ...], logits: tuple[Array, ...]) -> Array:
        from ..deep.losses import joint_mmd

        return joint_mmd(*hidden, *logits)
