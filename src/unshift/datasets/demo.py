"""A small task that needs no download."""

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from unshift.datasets.task import Task

DEMO_SHIFT = "a softer focus, faded ink, a shadow that deepens towards the right edge, and sensor noise"

_FULL_INK = 16


def load_demo() -> Task:
    """Return scikit-learn's 8 x 8 digit images, split in two, with a simulated change of scanner.

    The source half is untouched. The target half is blurred (Gaussian, 0.6 pixels), keeps 60% of its
    contrast, lies under a shadow that grows from nothing at the left edge to 60% of full ink at the right,
    and has Gaussian noise (3% of full ink). Every call returns the same task.
    """
    X, y = load_digits(return_X_y=True)
    X_source, X_target, y_source, y_target = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
    images = gaussian_filter(X_target.reshape(-1, 8, 8), sigma=0.6, axes=(1, 2))
    shadow = np.linspace(0, 0.6 * _FULL_INK, 8)
    noise = np.random.RandomState(0).normal(scale=0.03 * _FULL_INK, size=images.shape)
    scanned = np.clip(0.6 * images + shadow + noise, 0, _FULL_INK)
    return Task("old scanner>new scanner", X_source, y_source, scanned.reshape(-1, 64), y_target)
