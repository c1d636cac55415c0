"""From the runs' fronts to whole pipelines, one for each size worth having."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cgplex.cgp.front import undominated
from cgplex.cgp.functions import Function
from cgplex.cgp.graph import Graph, Node
from cgplex.cgp.runs import State
from cgplex.cgp.scoring import Scored, score
from cgplex.cgp.search import plain_graph
from cgplex.cgp.state import Search
from cgplex.cgp.translate import to_pipeline
from cgplex.cgp.workspace import Workspace
from cgplex.endpoints import serving
from cgplex.pipeline.graph import Pipeline, join

MAX_CANDIDATES = 12
"""Each must be scored on whole images."""


class Candidate(NamedTuple):
    """A pipeline, the search's score for it, and each member's graph and spare branches."""

    pipeline: Pipeline
    score: float
    genomes: tuple[tuple[Graph, list[Node]], ...]


def merged_front(space: Workspace, state: State) -> list[Candidate]:
    """Each run's best, and below those the front of all runs by the search's own score.

    A graph that is larger than its run's best did not earn its further nodes.
    """
    smaller = [
        (each, search)
        for search in state.searches
        for size, each in search.front.items()
        if size < search.best.graph.size
    ]
    front = undominated(smaller, lambda pair: pair[0].graph.size, lambda pair: pair[0].score)
    runs = sorted(state.searches, key=lambda search: -search.best.score)[: MAX_CANDIDATES // 3]
    places = np.linspace(0, len(front) - 1, min(len(front), MAX_CANDIDATES - len(runs))).round()
    chosen = [front[int(place)] for place in places] + [(search.best, search) for search in runs]
    found = [_candidate(space, *pair) for pair in chosen]
    settings = space.settings
    if space.problem.template.task == "instance" and not (settings.endpoint or settings.fix):
        found.append(_plain(space))
    return found


def unpruned(space: Workspace, state: State) -> Candidate:
    """Plain CGP's result: the best of any run, however large."""
    search = max(state.searches, key=lambda search: search.best.score)
    return _candidate(space, _result(space, search), search)


def ensemble(space: Workspace, state: State) -> Candidate:
    """The vote of each run's best. Better runs come first, and so win ties."""
    members = [_candidate(space, _result(space, search), search) for search in state.searches]
    members.sort(key=lambda member: -member.score)
    return Candidate(
        join([member.pipeline for member in members], "vote"),
        sum(member.score for member in members) / len(members),
        tuple(genome for member in members for genome in member.genomes),
    )


def plain_threshold(space: Workspace) -> Pipeline:
    """The yardstick: the best threshold on one channel, and its connected regions for objects."""
    return replace(_plain(space).pipeline, shrink=1)


def _plain(space: Workspace) -> Candidate:
    problem = space.problem
    cut = serving("cut", problem.template.task)
    endpoint = Function(cut, tuple(parameter.values for parameter in cut.parameters.values()))
    own = Workspace(replace(problem, endpoint=endpoint, fitness=None))
    plain = score(plain_graph(own, problem.template.scaling.channels), own)
    return Candidate(to_pipeline(plain.graph, own), plain.score, ((plain.graph, []),))


def _result(space: Workspace, search: Search) -> Scored:
    """The paper's plain CGP ends on its last parent, which has drifted among equal scores."""
    drifts = space.problem.is_paper and space.settings.selection == "best"
    return search.parent if drifts else search.best


def _candidate(space: Workspace, scored: Scored, search: Search) -> Candidate:
    graph = scored.graph
    return Candidate(to_pipeline(graph, space), scored.score, ((graph, search.spare),))
