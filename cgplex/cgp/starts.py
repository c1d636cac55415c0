"""Where each stage of a run begins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cgplex.cgp.attach import with_endpoint
from cgplex.cgp.evolve import Search
from cgplex.cgp.front import Solution, merged, pick_solution
from cgplex.cgp.genome import Genome, random_genome
from cgplex.cgp.objectives import entry_for
from cgplex.cgp.problem import Problem, Stage
from cgplex.cgp.translate import to_genome
from cgplex.pipeline.graph import Pipeline

DONORS, DONOR_SIZES = 24, range(1, 5)
"""How many of the earlier searches' small pipelines are offered for grafting, and how small."""


def begin(
    problem: Problem, number: int, done: Mapping[int, Sequence[Search]], start: Pipeline | None
) -> list[Search]:
    """A search for each run. Scouts start afresh; later, the better half of the searches go on."""
    settings, stage = problem.settings, problem.stages[number]
    space, searches = problem.space(stage), []
    earlier = [] if stage.name == "scout" else problem.earlier(number)
    for run in range(settings.runs or 1):
        rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(run, number)))
        genome = random_genome(space, settings.max_nodes, rng)
        if start:
            genome = _resumed(start, problem, stage, genome)
        elif settings.preset != "paper":
            genome = replace(genome, outputs=(int(rng.integers(space.n_inputs)),))
        search = Search(genome, dict(rng.bit_generator.state))
        if earlier:  # The members of an ensemble must not learn from each other.
            pools = {n: done[n][run : run + 1] if settings.ensemble else done[n] for n in earlier}
            _carry_on(search, problem, number, pools, run)
        searches.append(search)
    return searches


def _resumed(start: Pipeline, problem: Problem, stage: Stage, filler: Genome) -> Genome:
    """The genome of a saved pipeline. One that ends in a bare cut can take another endpoint."""
    space, last = problem.space(stage), start.endpoints[-1]
    is_cut = last.role == "cut"
    if not (is_cut and space.endpoint and space.endpoint.operator != last.operator):
        return to_genome(start, stage.target, problem.template, space, filler)
    genome = to_genome(start, stage.target, problem.template, replace(space, endpoint=None), filler)
    solved = entry_for(last.parameters["level"], last.parameters.get("bright", True))
    return with_endpoint(Solution(0, genome, solved), space, problem)


def _carry_on(
    search: Search, problem: Problem, number: int, pools: Mapping[int, Sequence[Search]], run: int
) -> None:
    """Let a new search go on from one of the better earlier ones."""
    stages, last = problem.stages, max(pools)
    rivals = [s for n in (pools if stages[last].name == "scout" else [last]) for s in pools[n]]
    rivals.sort(key=lambda rival: -rival.best)
    before = rivals[run % max(1, len(rivals) // 2)]
    if stages[number].evolves_endpoint and not stages[last].evolves_endpoint:
        solution = pick_solution(before.front, problem.settings.tolerance)
        search.parent = with_endpoint(solution, problem.space(stages[number]), problem)
    else:
        search.parent, search.anchor, search.front = (
            before.parent,
            before.anchor,
            dict(before.front),
        )
    fronts = [s.front for n, pool in pools.items() if not stages[n].evolves_endpoint for s in pool]
    small = [{size: front[size] for size in front.keys() & DONOR_SIZES} for front in fronts]
    found = dict.fromkeys(solution for front in small for solution in merged([front]))
    search.donors = tuple(sorted(found, key=lambda solution: -solution.score)[:DONORS])
