"""Choosing parents from a matrix of errors. Knows nothing of images or grammars."""

from cgplex.selection.methods import Selection, lexicase, tournament

__all__ = ["Selection", "lexicase", "tournament"]
