"""Unsupervised domain adaptation: label data from a new camera, sensor, site or year."""

import lazy_loader

__version__ = "0.3.0"

# Names load on first use, so the command line starts without importing scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
