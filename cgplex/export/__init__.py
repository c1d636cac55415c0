"""A pipeline as source code that runs without cgplex. Each language is a file in `targets`."""

from collections.abc import Callable

from cgplex.discovery import modules_of
from cgplex.export.targets.python import export as to_python
from cgplex.pipeline.graph import Pipeline

__all__ = ["exporters", "to_python"]


def exporters() -> dict[str, Callable[[Pipeline], str]]:
    """Each target's `export`, by the suffixes of its files."""
    targets = modules_of("cgplex.export.targets")
    return {suffix: target.export for target in targets for suffix in target.SUFFIXES}
