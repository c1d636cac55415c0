"""The trained model that users hold, and its file."""

from cgplex.model.file import load
from cgplex.model.images import ImageLike
from cgplex.model.trained import Model, Row

__all__ = ["ImageLike", "Model", "Row", "load"]
