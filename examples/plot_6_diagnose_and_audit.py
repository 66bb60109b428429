"""
Diagnosis and audit
===================

There are two ways to learn how accurate the predictions are. :func:`~unshift.diagnose` needs no target
label and gives a rough estimate. :func:`~unshift.audit` needs true labels for a random sample and gives a
measurement.
"""

# %%
import numpy as np
from matplotlib import pyplot as plt

from unshift import AutoAdapter, audit, diagnose
from unshift.datasets import load_demo
from unshift.report import DomainsDisplay

task = load_demo()
model = AutoAdapter().adapt(task.X_source, task.y_source, task.X_target)
diagnosis = diagnose(model, task.X_source, task.y_source, task.X_target)
print(diagnosis)

# %%
# The diagnosis also holds a picture of the two domains before and after adaptation.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
DomainsDisplay.from_diagnosis(diagnosis, adapted=False, ax=left)
DomainsDisplay.from_diagnosis(diagnosis, ax=right)
left.set_title("Before", loc="left")
right.set_title("After", loc="left")
plt.show()

# %%
# For an audit, label a random sample of the target and leave NaN elsewhere. A larger sample gives a
# narrower interval. The true accuracy is known here only because the task comes with its answers.
results = {"Diagnosis, no labels (80% interval)": diagnosis}
rank = np.random.default_rng(0).permutation(len(task.y_target))
for size in (25, 100, 400):
    sample = np.where(rank < size, task.y_target, np.nan)
    results[f"Audit of {size} rows (95% interval)"] = audit(model, sample)

figure, ax = plt.subplots(figsize=(8, 2.8), layout="constrained")
for name, result in results.items():
    ax.plot(result.accuracy_interval, [name, name], color="C0", linewidth=3)
    ax.plot(result.accuracy, name, "o", color="C0", markersize=9)
ax.axvline(model.score(task.X_target, task.y_target), color="C1", linestyle="--", label="true accuracy")
ax.set_xlabel("Accuracy on the target")
ax.invert_yaxis()
ax.legend(loc="lower left")
plt.show()

# %%
# See :doc:`/diagnostics` and :doc:`/guides/audit`.
