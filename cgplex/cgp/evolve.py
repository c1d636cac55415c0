"""The 1+λ loop: mutate, score, choose."""

import time
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np

from cgplex.cgp.choice import Anchor, Chooser
from cgplex.cgp.evaluator import Evaluator, Memory, Scored
from cgplex.cgp.front import Front, Solution, record
from cgplex.cgp.genome import Genome, Space, decode
from cgplex.cgp.mutation import Mutation, StructuredMutation
from cgplex.cgp.paper_mutation import PaperMutation
from cgplex.settings import Settings

CHILDREN = 5


@dataclass
class Search:
    """All that one run knows during one stage. It can stop and go on anywhere with no effect."""

    parent: Genome
    rng: dict[str, Any]
    donors: tuple[Solution, ...] = ()
    """What earlier searches found, for mutations to graft in."""
    generation: int = 0
    work: float = 0.0
    anchor: Anchor | None = None
    standing: tuple[float, int] = (0.0, 0)
    """The parent's score, and the entry of the threshold curve that gives it."""
    front: Front = field(default_factory=dict)
    memory: Memory = field(default_factory=dict)
    history: list[tuple[int, float, float, int]] = field(default_factory=list)
    """Now and then: the generation, the best score so far, and the parent's score and size."""

    @property
    def best(self) -> float:
        return max(solution.score for solution in self.front.values())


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
        else StructuredMutation(space, rng, evaluator, search.donors)
    )
    evaluator.work = search.work
    parent = evaluator.adopt(evaluator.score(search.parent, decode(search.parent, space)))
    chooser = Chooser(search.anchor, parent, evaluator, settings, rng)
    _note(search, parent, [parent])

    while not limit.reached(search) and time.monotonic() < deadline:
        order = evaluator.shuffled_cases(rng)
        candidates = [parent]
        for _ in range(CHILDREN):
            genome, graph = mutate(parent.genome, parent.graph)
            if child := evaluator.race(genome, graph, order, chooser.bar(graph, parent)):
                candidates.append(child)
        chosen = chooser.choose(candidates)
        if chosen is not parent:
            parent = evaluator.adopt(chosen)
        search.generation, search.work = search.generation + 1, evaluator.work
        _note(search, parent, candidates)
    search.parent, search.anchor = parent.genome, chooser.anchor
    search.rng = dict(rng.bit_generator.state)


def _note(search: Search, parent: Scored, candidates: list[Scored]) -> None:
    for each in candidates:
        record(search.front, each.graph.size, Solution(each.score, each.genome, each.entry))
    search.standing = parent.score, parent.entry
    last = search.history[-1][0] if search.history else -1
    if search.generation > last + last // 50:
        search.history.append((search.generation, search.best, parent.score, parent.graph.size))
