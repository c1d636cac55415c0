"""Grammatical evolution with Lexi² selection. Names load on first use, to keep start-up quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cgplex.ge.benchmarks import benchmark as benchmark
    from cgplex.ge.grammar import Grammar as Grammar
    from cgplex.ge.grammar import Individual as Individual
    from cgplex.ge.problems import LogicProblem as LogicProblem
    from cgplex.ge.problems import Problem as Problem
    from cgplex.ge.reproduction import reproduce as reproduce
    from cgplex.ge.results import Generation as Generation
    from cgplex.ge.results import Result as Result
    from cgplex.ge.results import Run as Run
    from cgplex.ge.runs import evolve as evolve
    from cgplex.ge.samples import Samples as Samples

_MODULES = {
    "Generation": "results",
    "Grammar": "grammar",
    "Individual": "grammar",
    "LogicProblem": "problems",
    "Problem": "problems",
    "Result": "results",
    "Run": "results",
    "Samples": "samples",
    "benchmark": "benchmarks",
    "evolve": "runs",
    "reproduce": "reproduction",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
