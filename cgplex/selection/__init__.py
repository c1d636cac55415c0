"""Choosing parents from a matrix of errors. Knows nothing of images or grammars."""

from cgplex.selection.methods import EPSILONS, Epsilon, Selection, lexicase, tournament

__all__ = ["EPSILONS", "Epsilon", "Selection", "lexicase", "tournament"]
