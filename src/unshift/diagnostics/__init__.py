"""Checks of a fit. A diagnosis, scorers for tuning and drift need no target labels; an audit needs a few."""

from unshift.diagnostics.auditing import Audit, audit
from unshift.diagnostics.comparison import domain_pictures
from unshift.diagnostics.diagnosing import diagnose
from unshift.diagnostics.diagnosis import ColumnShift, Diagnosis, Picture
from unshift.diagnostics.drift import Drift, DriftMonitor, DriftReference
from unshift.diagnostics.quantity import RegressionDiagnosis
from unshift.diagnostics.quantity_audit import RegressionAudit
from unshift.diagnostics.tuning import (
    TransductiveSplit,
    agreement_scorer,
    combined_scorer,
    confidence_scorer,
    information_scorer,
    reverse_scorer,
    smoothness_scorer,
)
from unshift.estimator.predictions import Predictions

__all__ = [
    "Audit",
    "ColumnShift",
    "Diagnosis",
    "Drift",
    "DriftMonitor",
    "DriftReference",
    "Picture",
    "Predictions",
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
