"""The Deep Adaptation Network (Long et al., 2015), as a head on fixed features."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from unshift.methods._head import Pair, TrainedHead

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(repr=False, eq=False, kw_only=True)
class DAN(TrainedHead):
    """Train one hidden layer and a softmax, with a penalty on the MMD between the domains' activations.

    It minimises the source's cross-entropy plus `discrepancy_weight * MMD^2`, the squared maximum mean
    discrepancy between the domains' hidden activations under five Gaussian kernels.

    Needs the `torch` extra to fit, but not to predict. The published figures come from fine-tuning
    whole networks, which a head cannot be expected to match.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    discrepancy_weight : float, default=1.0
        The weight of the penalty. 0 trains on the source alone.
    n_iter, n_steps : int, default=10 and 100
        The number of rounds, and of SGD steps in each. The authors take 20,000 steps in all.
    batch_size : int, default=36
        The rows of each domain in a step. With over four times as many classes, a step takes up to eight
        batches of source rows, at that multiple of the rate.
    learning_rate : float, default=0.01
        The first step's rate. It falls to about a quarter. The authors use 0.003.

    References
    ----------
    M. Long, Y. Cao, J. Wang and M. I. Jordan, "Learning Transferable Features with Deep Adaptation
    Networks", ICML 2015.

    Examples
    --------
    >>> from unshift import DAN, datasets
    >>> task = datasets.load_demo()
    >>> model = DAN(n_iter=3).adapt(task.X_source, task.y_source, task.X_target)
    >>> model.score(task.X_target, task.y_target) > 0.75
    True
    """

    def _penalty(self, hidden: Pair, logits: Pair) -> "Tensor":
        from unshift.deep.losses import mmd

        return mmd(*hidden)
