"""Independent runs, spread over cores or a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.ge.benchmarks import benchmark
from cgplex.ge.evolution import run_once
from cgplex.ge.problems import LogicProblem, Problem
from cgplex.ge.results import Generation, Result, Run
from cgplex.ge.settings import Settings, Spread
from cgplex.options import check_function, refuse_unknown, take
from cgplex.workers import Workers, count_jobs

# The problem's position in a list, the settings, and the run's number from 0.
Task = tuple[int, Settings, int]


def evolve(
    problem: Problem | LogicProblem | str,
    *,
    on_generation: Callable[[Generation], None] | None = None,
    on_run: Callable[[Run], None] | None = None,
    **options: Any,
) -> Result:
    """Run grammatical evolution on a problem, or on the benchmark with that name.

    Parameters
    ----------
    on_generation, on_run : functions, optional
        Called with each record as it is made. Runs in other processes report only when they end.
    **options
        The options of `cgplex ge run`, such as `generations` and `jobs`, and `epsilon`.

    Examples
    --------
    >>> evolve("mux3", generations=10).best.train_error
    0.0
    """
    settings, spread = take(Settings, options), take(Spread, options)
    refuse_unknown(options, Settings, Spread)
    check_function("on_generation", on_generation, "generation")
    check_function("on_run", on_run, "run")
    problem = benchmark(problem) if isinstance(problem, str) else problem
    if not isinstance(problem, Problem | LogicProblem):
        raise CgplexError("evolve takes a benchmark's name, or Problem(grammar, error_function).")
    settings = replace(settings, population=settings.population or problem.population)
    tasks, runs = [(0, settings, number) for number in range(settings.runs)], []
    for run in perform([problem], tasks, spread, on_generation):
        runs.append(run)
        if on_run:
            on_run(run)
    return Result(tuple(runs), settings)


def perform(
    problems: Sequence[Problem | LogicProblem],
    tasks: Sequence[Task],
    spread: Spread,
    on_generation: Callable[[Generation], None] | None = None,
) -> Iterator[Run]:
    """The run of each task, in order."""
    jobs = min(count_jobs(spread.jobs), len(tasks))
    if spread.scheduler or jobs > 1:
        on_generation = None
    if not spread.scheduler and jobs > 1:
        _fill_cache(tasks[0][1])
    with Workers(jobs, spread.scheduler, shared=(problems, on_generation)) as workers:
        yield from workers.map(_perform, tasks)


def _perform(
    problems: Sequence[Problem | LogicProblem],
    on_generation: Callable[[Generation], None] | None,
    task: Task,
) -> Run:
    problem, settings, number = task
    seed = np.random.SeedSequence(settings.seed, spawn_key=(number,))  # as `spawn` makes them
    return run_once(problems[problem], settings, seed, on_generation)


def _fill_cache(like: Settings) -> None:
    """Let numba compile here, so that the workers do not each compile the same code."""
    settings = Settings(like.selection, epsilon=like.epsilon, generations=1, population=10)
    run_once(benchmark("mux3"), settings, np.random.SeedSequence(0))
