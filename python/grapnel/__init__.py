"""Optimizes TensorFlow models and predicts their time and memory.

The work is done by the program `grapnel`, in a child process, so that its protobuf never meets
TensorFlow's. TensorFlow is imported only by the calls that are given one of its objects.
"""

from grapnel.commands import check, cost, inspect, optimize, verify
from grapnel.errors import Error, GrapnelWarning, NotRewrittenWarning
from grapnel.live import dataset, function, limit_memory
from grapnel.program import prefix
from grapnel.results import Check, Comparison, Cost, Inspection, Report

__all__ = [
    "Check",
    "Comparison",
    "Cost",
    "Error",
    "GrapnelWarning",
    "Inspection",
    "NotRewrittenWarning",
    "Report",
    "check",
    "cost",
    "dataset",
    "function",
    "inspect",
    "limit_memory",
    "optimize",
    "prefix",
    "verify",
]
