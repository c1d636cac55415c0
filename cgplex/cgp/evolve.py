"""The 1+λ loop: mutate, score, choose."""

import time
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from cgplex.cgp.evaluator import Evaluator, Memory, Scored
from cgplex.cgp.front import Entry, Front, record
from cgplex.cgp.genome import Genome, Space, decode
from cgplex.cgp.mutation import Mutation, PaperMutation, StructuredMutation
from cgplex.selection import lexicase
from cgplex.settings import Settings

CHILDREN = 5


@dataclass
class Search:
    """All that one run knows during one stage. It can stop and go on anywhere with no effect."""

    parent: Genome
    rng: dict[str, Any]
    generation: int = 0
    work: float = 0.0
    best: float = 0.0
    standing: tuple[float, int] = (0.0, 0)
    """The parent's score, and the entry of the threshold curve that gives it."""
    front: Front = field(default_factory=dict)
    memory: Memory = field(default_factory=dict)
    history: list[tuple[int, float, float, int]] = field(default_factory=list)
    """Now and then: the generation, the best score so far, and the parent's score and size."""


class Limit(NamedTuple):
    """Where a search stops: generations and work count from its start, seconds from this call."""

    generations: float = inf
    work: float = inf
    seconds: float = inf

    def reached(self, search: Search) -> bool:
        return search.generation >= self.generations or search.work >= self.work


def evolve(
    search: Search, space: Space, evaluator: Evaluator, settings: Settings, limit: Limit
) -> None:
    """Advance a search until the limit."""
    deadline = time.monotonic() + limit.seconds
    rng = np.random.default_rng(0)
    rng.bit_generator.state = search.rng
    mutate: Mutation = (
        PaperMutation(space, len(search.parent.nodes), rng)
        if settings.preset == "paper"
        else StructuredMutation(space, rng, evaluator.best_threshold)
    )
    evaluator.work = search.work
    parent = evaluator.adopt(evaluator.score(search.parent, decode(search.parent, space)))
    _note(search, parent, [parent])

    while not limit.reached(search) and time.monotonic() < deadline:
        order = rng.permutation(len(evaluator.cases))
        candidates = [parent]
        for _ in range(CHILDREN):
            genome, graph = mutate(parent.genome, parent.graph)
            bar = _bar(graph.size, parent, search.best, settings)
            if child := evaluator.race(genome, graph, order, bar):
                candidates.append(child)
        search.best = max(search.best, *[candidate.score for candidate in candidates])
        chosen = choose(candidates, search.best, evaluator, settings, rng)
        if chosen is not parent:
            parent = evaluator.adopt(chosen)
        search.generation, search.work = search.generation + 1, evaluator.work
        _note(search, parent, candidates)
    search.parent, search.rng = parent.genome, dict(rng.bit_generator.state)


def choose(
    candidates: list[Scored],
    best: float,
    evaluator: Evaluator,
    settings: Settings,
    rng: np.random.Generator,
) -> Scored:
    """The next parent. The present one comes first among the candidates."""
    if settings.selection == "best":
        # Children win ties, so that the search can drift across plateaus.
        return max(reversed(candidates), key=lambda candidate: candidate.score)

    # Size comes first in half of all choices, so without a guard the parent keeps collapsing to
    # one node. The guard hangs on the best score ever seen, which rules out a slow slide too.
    guarded = settings.selection == "lexicase"
    if guarded:
        candidates = [each for each in candidates if each.score >= best - settings.tolerance]
    if len(candidates) == 1:
        return candidates[0]
    sizes = np.array([each.graph.size for each in candidates], float)
    errors = np.column_stack([[1 - each.score for each in candidates], sizes])
    if settings.cases == "images":
        candidates = [evaluator.complete(each) for each in candidates]
        per_image = [each.curves[:, each.entry] for each in candidates if each.curves is not None]
        errors = np.hstack([errors, 1 - np.array(per_image)])
    choice = lexicase(errors, 1, rng, epsilon="semi_dynamic", sizes=sizes if guarded else None)
    return candidates[choice.indices[0]]


def _bar(size: int, parent: Scored, best: float, settings: Settings) -> float:
    """The score below which a child of this size is of no use."""
    if settings.selection == "unguarded":
        return -inf
    may_trail = size < parent.graph.size or settings.cases == "images"
    return (
        best - settings.tolerance
        if settings.selection == "lexicase" and may_trail
        else parent.score
    )


def _note(search: Search, parent: Scored, candidates: list[Scored]) -> None:
    for each in candidates:
        record(search.front, each.graph.size, Entry(each.score, each.genome, each.entry))
    search.best, search.standing = max(search.best, parent.score), (parent.score, parent.entry)
    last = search.history[-1][0] if search.history else -1
    if search.generation > last + last // 50:
        search.history.append((search.generation, search.best, parent.score, parent.graph.size))
