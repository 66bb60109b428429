"""The default classifier and regressor, which need no tuning. `fit.py` is the place to start reading."""

from unshift.auto.estimators import AutoAdapter, AutoAdapterRegressor

__all__ = ["AutoAdapter", "AutoAdapterRegressor"]
