"""The image operators: one plain function each, and a file per family."""

from cgplex.discovery import modules_of
from cgplex.operators.declaration import Operator
from cgplex.operators.parameters import Choice, Level, Range
from cgplex.operators.registry import OPERATORS, find, operator

__all__ = ["OPERATORS", "Choice", "Level", "Operator", "Range", "find", "operator"]

modules_of(__name__)
