"""A regressor after any method that needs no class."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from unshift.core.backend import Array, double, like, to_numpy
from unshift.core.ridge import fit_ridge
from unshift.estimator.adapter import Aligner
from unshift.estimator.base import Fit
from unshift.estimator.devices import check_device
from unshift.estimator.external import ExternalRegressor
from unshift.estimator.parameters import Allowed, Regressor, check_parameters
from unshift.estimator.problem import Problem
from unshift.estimator.regressor import DomainRegressor
from unshift.estimator.training import Training
from unshift.model.errors import Errors
from unshift.model.predictors import Model
from unshift.model.steps import ANY_TARGET, Linear

_FOLDS = 5
_METHOD = Allowed(
    "a method that needs no class, such as CORAL(), LinearOT(), TCA(), KMM() or JDOT()",
    lambda v: isinstance(v, Aligner),
)


@dataclass(repr=False, eq=False)
class AdaptedRegressor(DomainRegressor):
    """Map or weigh the source by `method`, then fit a regressor to it.

    After a fit, `target_predictions_` has a number for each target row. A method that weighs rows also
    leaves `source_weights_` and `effective_sample_size_`.

    Parameters
    ----------
    method : an unfitted method that needs no class
        Its own `scale`, `max_rows`, `device` and `random_state` apply, and its `classifier` is not used.
    regressor : scikit-learn regressor or None, default=None
        None is ridge regression with a cross-validated penalty, which also gives `predict_interval`.

    Examples
    --------
    >>> import numpy as np
    >>> from unshift import AdaptedRegressor, LinearOT
    >>> rng = np.random.default_rng(0)
    >>> source, target = rng.normal(size=(2, 200, 3))
    >>> model = AdaptedRegressor(LinearOT())
    >>> model = model.adapt(source, source.sum(axis=1), 2 * target + 5)  # a new gain and offset
    >>> bool(model.score(2 * target + 5, target.sum(axis=1)) > 0.9)
    True
    """

    method: Annotated[Any, _METHOD]
    regressor: Regressor = None

    def _learn(self, training: Training) -> Fit:
        check_parameters(self.method)
        check_device(self.method.device)
        errors: dict[int, Errors] = {}

        def learner(problem: Problem) -> Model:
            assert problem.values is not None
            rows, values, weights = (
                to_numpy(problem.source),
                to_numpy(problem.values),
                to_numpy(problem.weights),
            )
            if self.regressor is not None:
                seed = int(problem.rng.integers(2**31))
                return problem.model(ExternalRegressor.fitted(self.regressor, rows, values, seed, weights))
            folds = problem.held_out_rows(_FOLDS)
            weights = np.ones(len(values)) if weights is None else weights
            slopes, intercept, held_out = fit_ridge(double(rows), values, weights, folds)
            # Only the first fit counts: JDOT's later labels are chosen to agree with the regressor.
            sizes = np.sort(abs(held_out - values[np.concatenate(folds)]))
            errors.setdefault(ANY_TARGET, Errors(sizes, sizes))
            return problem.model(Linear(*(like(part, problem.X) for part in (slopes, intercept))))

        return replace(
            self.method._learn_with(learner, training, *self.method._budget_and_seed(1)), errors=errors
        )

    @available_if(lambda self: self.regressor is None)
    def predict_interval(self, X: Any, coverage: float = 0.9, sample_domain: Any = None) -> Array:
        """Return (low, high) for each row, from held-out source rows. A shift voids the guarantee."""
        return super().predict_interval(X, coverage, sample_domain)
