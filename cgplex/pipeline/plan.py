"""A pipeline spelled out as nodes that say how far they look, from raw image to result."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cgplex.io.rasters import Raster
from cgplex.operators.joins import JOINS, grow_interiors, interior, vote, vote_foreground
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.planes import enlarge

# No step can have these names.
IMAGE, SCALED, RESULT = ":image", ":scaled", ":result"


@dataclass(frozen=True)
class Node:
    """One function of earlier values. Lengths count pixels of the full-sized image."""

    name: str
    function: Callable[..., np.ndarray]
    inputs: tuple[str, ...]
    reach: int | None
    """None if it needs the whole plane."""
    grid: int = 1
    """The side of one pixel of its result."""
    finest: int = 1
    """The side of the smallest pixel that it reads or writes."""


def plan(pipeline: Pipeline, image: Raster) -> list[Node]:
    """What `Pipeline.run` does to this (H, W, C) image."""
    shrink = pipeline.shrink
    nodes = [Node(SCALED, pipeline.scaling.converter(image), (IMAGE,), 0)]
    for plane in pipeline.inputs:
        nodes.append(Node(plane.name, partial(plane.make, factor=shrink), (SCALED,), 1, shrink))
    for step in pipeline.steps:
        reach = step.operator.reach_of(step.parameters)
        nodes.append(Node(step.name, step, step.inputs, reach and reach * shrink, shrink, shrink))
    for step in pipeline.endpoints:
        nodes += _endpoint(step, shrink, image.shape)
    last, reach = pipeline.endpoints[-1].name, None if pipeline.task == "instance" else 0
    return [*nodes, Node(RESULT, pipeline.finish, (last,), reach)]


def zones_of(labels: str) -> Node:
    """0 outside the objects, 1 on their rims and 2 inside: a quarter of the labels' memory."""
    return Node(f"{labels}:zones", lambda found: (found > 0) + interior(found), (labels,), 2)


def schedule(nodes: Sequence[Node], wanted: Collection[str]) -> list[Node]:
    """Once each, the nodes that the wanted values depend on.

    A local node runs as early as it can, so that few planes wait during a whole-plane step.
    """
    needed = set(wanted)
    for node in reversed(nodes):
        if node.name in needed:
            needed.update(node.inputs)
    kept = {node.name: node for node in nodes if node.name in needed}.values()
    turn = {IMAGE: 0}
    for at, node in enumerate(kept, 1):
        turn[node.name] = at if node.reach is None else max(turn[name] for name in node.inputs)
    return sorted(kept, key=lambda node: turn[node.name])


def _endpoint(step: Step, shrink: int, shape: tuple[int, ...]) -> Iterator[Node]:
    inputs = step.inputs
    if step.operator.name == "vote_objects":  # In parts, or all members' labels would be in memory.
        yield from map(zones_of, inputs)
        zones = tuple(zones_of(member).name for member in inputs)
        voted = f"{step.name}:foreground", f"{step.name}:interiors"
        yield Node(voted[0], vote_foreground, zones, 0)
        yield Node(voted[1], lambda *members: vote(*(each // 2 for each in members)), zones, 0)
        yield Node(step.name, grow_interiors, voted, None)
        return
    if shrink > 1 and step.operator.name not in JOINS:
        inputs = tuple(f"{step.name}:{number}" for number in range(len(inputs)))
        for name, small in zip(inputs, step.inputs, strict=True):
            yield Node(name, partial(enlarge, factor=shrink, shape=shape), (small,), shrink)
    yield Node(step.name, step, inputs, step.operator.reach_of(step.parameters))
