"""Checks that need no target labels: a diagnosis of a fit, scorers for tuning, and drift."""

from .diagnosis import ColumnShift, Diagnosis, Picture
from .drift import Drift, DriftMonitor, DriftReference
from .examine import diagnose, domain_pictures
from .tuning import (
    TransductiveSplit,
    agreement_scorer,
    combined_scorer,
    confidence_scorer,
    information_scorer,
    reverse_scorer,
    smoothness_scorer,
)

__all__ = [
    "ColumnShift",
    "Diagnosis",
    "Drift",
    "DriftMonitor",
    "DriftReference",
    "Picture",
    "TransductiveSplit",
    "agreement_scorer",
    "combined_scorer",
    "confidence_scorer",
    "diagnose",
    "domain_pictures",
    "information_scorer",
    "reverse_scorer",
    "smoothness_scorer",
]
