"""
Reweighting under covariate shift
=================================

Under covariate shift the label depends on the features in the same way in both domains, but the target
covers a different part of the feature space. A simple model, here a straight line, cannot fit the whole
source. Weighting the source rows that resemble the target makes it fit the part that matters.
"""

# %%
import numpy as np
from matplotlib import pyplot as plt
from sklearn.linear_model import LinearRegression

from unshift import KLIEP, AdaptedRegressor

rng = np.random.default_rng(0)
X_source, X_target = rng.normal(0, 1, (500, 1)), rng.normal(1.2, 0.35, (300, 1))
y_source, y_target = (X[:, 0] ** 2 + rng.normal(0, 0.3, len(X)) for X in (X_source, X_target))

# %%
# :class:`~unshift.KLIEP` finds the weights from the features alone, and
# :class:`~unshift.AdaptedRegressor` fits the line with them.
unweighted = LinearRegression().fit(X_source, y_source)
weighted = AdaptedRegressor(KLIEP(), regressor=LinearRegression()).adapt(X_source, y_source, X_target)
print(f"The 500 weighted rows are worth about {weighted.effective_sample_size_:.0f} unweighted ones.")

grid = np.linspace(-3, 3, 50)[:, None]
figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
ax.scatter(X_source, y_source, s=3 + 10 * weighted.source_weights_, color="0.7", label="source, by weight")
ax.scatter(X_target, y_target, s=4, color="C0", label="target, labels hidden")
for name, model, style in [("unweighted", unweighted, "k--"), ("weighted", weighted, "C1-")]:
    rmse = np.mean((model.predict(X_target) - y_target) ** 2) ** 0.5
    ax.plot(grid, model.predict(grid), style, label=f"{name} fit, target RMSE {rmse:.2f}")
ax.set(xlabel="Feature", ylabel="Label", xlim=(-3, 3), ylim=(-1.5, 8))
ax.legend(loc="upper center")
plt.show()

# %%
# A flexible model would fit the whole curve and gain little from weights. Reweighting also cannot undo a
# changed measurement. See :doc:`/methods/reweighting`.
