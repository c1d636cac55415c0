"""Small problems, and searches on them, for tests of the search's parts."""

from functools import cache
from math import inf

from scenes import coloured, scenes

from cgplex.cgp.runs import Slice, Workspaces, advance
from cgplex.cgp.state import Budget
from cgplex.dataset.load import from_arrays
from cgplex.dataset.options import ReadOptions
from cgplex.settings import Settings
from cgplex.training.preparation.problem import prepare

TASKS = "semantic", "instance", "multiclass"


@cache
def problem_of(task="semantic", **settings):
    """Its sides are odd, so that no scale divides them."""
    data = scenes(range(3), size=47, count=3, radius=5, noise=30)
    if task == "multiclass":
        data = [
            [each[:47, :53] for each in kind] for kind in zip(*map(coloured, range(3)), strict=True)
        ]
    dataset = from_arrays(*data, ReadOptions(task))
    return prepare(dataset, Settings(shrink=1, **settings), None, None)[0]


def advanced(problem, search, amount, counts_generations=True, steps=inf):
    """The search after one slice, which has no time limit and begins with empty caches."""
    budget = Budget(search.steps if search else 0, amount, counts_generations)
    return advance(problem, Workspaces(), Slice(0, search, [budget], steps, inf))


@cache
def searched(task="semantic", generations=80, **settings):
    problem = problem_of(task, **settings)
    return problem, advanced(problem, None, generations)
