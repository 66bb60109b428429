"""The HTML report, and its plots as displays in scikit-learn's style."""

from unshift.report.page import render_report
from unshift.report.predictions import ConfidenceDisplay, ConfusionDisplay, ConvergenceDisplay
from unshift.report.quantities import ErrorsDisplay, ValuesDisplay
from unshift.report.shift import ClassSharesDisplay, DomainsDisplay, ShiftedColumnsDisplay

__all__ = [
    "ClassSharesDisplay",
    "ConfidenceDisplay",
    "ConfusionDisplay",
    "ConvergenceDisplay",
    "DomainsDisplay",
    "ErrorsDisplay",
    "ShiftedColumnsDisplay",
    "ValuesDisplay",
    "render_report",
]
