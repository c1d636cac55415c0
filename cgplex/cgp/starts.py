"""Where each stage of a run begins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cgplex.cgp.cases import Case
from cgplex.cgp.draft import Draft
from cgplex.cgp.evolve import Search
from cgplex.cgp.front import Entry, best_entry_of, merged
from cgplex.cgp.genome import Function, Genome, Space, random_genome
from cgplex.cgp.objectives import entry_for, threshold_at
from cgplex.cgp.problem import Problem, Stage
from cgplex.cgp.translate import to_genome
from cgplex.operators import Level
from cgplex.operators.parameters import GENE_VALUES
from cgplex.operators.regions import label_regions
from cgplex.pipeline.graph import Pipeline

_ROOM_FOR_MARKERS = 3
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
    is_cut = last.operator.name in ("threshold", "components")
    if not (is_cut and space.endpoint and space.endpoint.operator != last.operator):
        return to_genome(start, stage.layer, problem.blank, space, filler)
    genome = to_genome(start, stage.layer, problem.blank, replace(space, endpoint=None), filler)
    solved = entry_for(last.parameters["level"], last.parameters.get("bright", True))
    return with_endpoint(Entry(0, genome, solved), space, problem)


def _carry_on(
    search: Search, problem: Problem, number: int, pools: Mapping[int, Sequence[Search]], run: int
) -> None:
    """Let a new search go on from one of the better earlier ones."""
    stages, last = problem.stages, max(pools)
    rivals = [s for n in (pools if stages[last].name == "scout" else [last]) for s in pools[n]]
    rivals.sort(key=lambda rival: -rival.best)
    before = rivals[run % max(1, len(rivals) // 2)]
    if stages[number].evolves_endpoint and not stages[last].evolves_endpoint:
        entry = best_entry_of(before.front, problem.settings.tolerance)
        search.parent = with_endpoint(entry, problem.space(stages[number]), problem)
    else:
        search.parent, search.anchor, search.front = (
            before.parent,
            before.anchor,
            dict(before.front),
        )
    fronts = [s.front for n, pool in pools.items() if not stages[n].evolves_endpoint for s in pool]
    small = [{size: front[size] for size in front.keys() & DONOR_SIZES} for front in fronts]
    found = dict.fromkeys(entry for front in small for entry in merged([front]))
    search.donors = tuple(sorted(found, key=lambda entry: -entry.score)[:DONORS])


def with_endpoint(entry: Entry, space: Space, problem: Problem) -> Genome:
    """Attach an endpoint to a thresholded foreground. Markers begin as its smoothed distance."""
    assert space.endpoint
    endpoint = space.endpoint
    level, bright = threshold_at(entry.solved)
    draft = Draft(entry.genome, space)
    (foreground,) = draft.outputs
    if not bright and "bright" not in endpoint.operator.parameters:
        foreground, level = draft.add_named("invert", foreground), 254 - level
    radii = _radii(problem.cases)
    draft.outputs = [foreground]
    if (extra := len(endpoint.operator.inputs) - 1) > 0:
        distance = draft.add_named("distance", foreground, level, 160 / radii[-1])
        draft.outputs += [draft.add_named("gaussian", distance, radii[1] / 2)] * extra
    draft.tuning = _tuning(endpoint, level, bright, [r * problem.blank.shrink for r in radii])
    genome = draft.finish()
    if genome is None:
        draft.length += _ROOM_FOR_MARKERS
        genome = draft.finish()
    assert genome
    return genome


def _tuning(endpoint: Function, level: int, bright: bool, radii: Sequence[float]) -> list[int]:
    """First guesses from the objects' sizes, and the middle of the range for anything else."""
    small, usual, large = radii
    guesses = {
        "bright": bright,
        "spacing": 0.6 * usual,
        "depth": 4,
        "min_axis": small,
        "max_axis": 4 * large,
        "min_radius": 0.8 * small,
        "max_radius": 1.2 * large,
        "votes": 4 + usual,
    }
    genes = []
    for position, (name, parameter) in enumerate(endpoint.operator.parameters.items()):
        if isinstance(parameter, Level):
            genes.append(endpoint.gene(position, level))
        elif endpoint.operator.built_in:
            genes.append(endpoint.gene(position, guesses[name]))
        else:
            genes.append(GENE_VALUES // 2)
    return genes


def _radii(cases: Sequence[Case]) -> list[float]:
    """The radii of discs as large as a small, a usual and a large object."""
    areas = []
    for case in cases:
        labels = case.labels if case.labels.max() > 1 else label_regions(case.labels > 0)[1]
        areas.append(np.unique(labels[labels > 0], return_counts=True)[1])
    found = np.concatenate(areas)
    return np.sqrt(np.percentile(found if found.size else [1], (5, 50, 98)) / np.pi).tolist()
