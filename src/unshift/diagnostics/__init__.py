"""Checks that need no target labels: a diagnosis of a fit, scorers for tuning, and drift."""

from .diagnosis import ColumnShift, Diagnosis, Picture
from .drift import Drift, DriftMonitor, DriftReference
from .examine import diagnose, domain_pictures

__all__ = [
    "ColumnShift",
    "Diagnosis",
    "Drift",
    "DriftMonitor",
    "DriftReference",
    "Picture",
    "diagnose",
    "domain_pictures",
]
