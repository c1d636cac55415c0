"""A model as a Python script, put together from the source of the functions that it runs."""

from cgplex.export.script import to_python

__all__ = ["to_python"]
