"""The image operators: one plain function each, and a file per family."""

from cgplex.operators import (
    combine,
    endpoints,
    filters,
    joins,
    lines,
    local,
    morphology,
    pointwise,
    regions,
)
from cgplex.operators.parameters import Choice, Level, Range
from cgplex.operators.registry import ENDPOINTS, OPERATORS, Operator, endpoint, find, operator

FAMILIES = (combine, pointwise, filters, local, lines, morphology, regions)

__all__ = [
    "ENDPOINTS",
    "FAMILIES",
    "OPERATORS",
    "Choice",
    "Level",
    "Operator",
    "Range",
    "endpoint",
    "endpoints",
    "find",
    "joins",
    "operator",
]
