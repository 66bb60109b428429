"""The default classifier and regressor, which need no tuning."""

from .adapter import AutoAdapter
from .regression.adapter import AutoAdapterRegressor

__all__ = ["AutoAdapter", "AutoAdapterRegressor"]
