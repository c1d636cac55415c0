"""From annotated images to a model and its run folder."""

from cgplex.training.api import train
from cgplex.training.progress import Progress

__all__ = ["Progress", "train"]
