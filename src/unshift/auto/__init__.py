"""The default classifier and regressor, which need no tuning."""

from unshift.auto.adapter import AutoAdapter
from unshift.auto.regression.adapter import AutoAdapterRegressor

__all__ = ["AutoAdapter", "AutoAdapterRegressor"]
