"""The Joint Adaptation Network (Long et al., 2017), as a head on fixed features."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unshift.methods._head import Pair, TrainedHead

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(repr=False, eq=False, kw_only=True)
class JAN(TrainedHead):
    """DAN with the penalty on the joint distribution of activations and predicted probabilities.

    It minimises the source's cross-entropy plus `discrepancy_weight * JMMD^2`. The kernel of this
    discrepancy is that of `DAN`, times a Gaussian kernel on the predicted probabilities.

    Needs the `torch` extra to fit, but not to predict.

    Parameters
    ----------
    n_components, discrepancy_weight, n_iter, n_steps, batch_size, learning_rate
        As in `DAN`.

    References
    ----------
    M. Long, H. Zhu, J. Wang and M. I. Jordan, "Deep Transfer Learning with Joint Adaptation Networks", ICML
    2017.

    Examples
    --------
    >>> from unshift import JAN, datasets
    >>> task = datasets.load_demo()
    >>> model = JAN(n_iter=3).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.75
    True
    """

    def _penalty(self, hidden: Pair, logits: Pair) -> "Tensor":
        from unshift.deep.losses import joint_mmd

        return joint_mmd(*hidden, *logits)
