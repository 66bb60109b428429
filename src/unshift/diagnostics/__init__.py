"""Checks of a fit. A diagnosis, scorers for tuning and drift need no target labels; an audit needs a few."""

from .auditing import Audit, audit
from .diagnosis import ColumnShift, Diagnosis, Picture
from .drift import Drift, DriftMonitor, DriftReference
from .examine import diagnose
from .pictures import domain_pictures
from .quantity import RegressionDiagnosis
from .quantity_audit import RegressionAudit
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
    "Audit",
    "ColumnShift",
    "Diagnosis",
    "Drift",
    "DriftMonitor",
    "DriftReference",
    "Picture",
    "RegressionAudit",
    "RegressionDiagnosis",
    "TransductiveSplit",
    "agreement_scorer",
    "audit",
    "combined_scorer",
    "confidence_scorer",
    "diagnose",
    "domain_pictures",
    "information_scorer",
    "reverse_scorer",
    "smoothness_scorer",
]
