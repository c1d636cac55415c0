"""A pipeline as a flat list of calls, which running, tiling, tracing, drawing and export walk."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cgplex.endpoints import Endpoint
from cgplex.pipeline.finish import as_classes, as_mask, as_objects
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.planes import SOURCES, Input, enlarge, shrink

# No input or step can have a colon in its name.
SCALED, RESULT = ":scaled", ":result"


@dataclass(frozen=True)
class Call:
    """`name = function(*inputs, **arguments)`. Lengths count pixels of the full-sized image."""

    name: str
    function: Callable[..., np.ndarray]
    inputs: tuple[str, ...]
    reach: int | None
    """How far away an input can matter. None if it needs the whole plane."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    grid: int = 1
    """The side of one pixel of its result."""
    finest: int = 1
    """The side of the smallest pixel that it reads or writes."""
    takes_shape: bool = False
    """Whether it also takes the full-sized image's height and width, as `shape`."""
    origin: Input | Step | None = None
    """What it computes, where the pipeline has a name for that."""

    def run(self, planes: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        if isinstance(self.origin, Step) and not self.origin.operator.built_in:
            return self.origin.operator.apply(planes, self.arguments)
        if self.takes_shape:
            return self.function(*planes, **self.arguments, shape=shape)
        return self.function(*planes, **self.arguments)


def lower(pipeline: Pipeline) -> list[Call]:
    """The calls that lead from SCALED, the (H, W, channels) uint8 image, to RESULT."""
    factor = pipeline.shrink
    calls = {call.name: call for plane in pipeline.inputs for call in _input(plane, factor)}
    for step in pipeline.steps:
        grid = factor * step.scale
        inputs = tuple(_resampled(calls, name, grid) for name in step.inputs)
        calls[step.name] = _step(step, inputs, grid)
    for step in pipeline.endpoints:
        calls |= {call.name: call for call in _endpoint(step, calls)}
    return [*calls.values(), _result(pipeline)]


def _resampled(calls: dict[str, Call], name: str, grid: int) -> str:
    """The name of a value on another grid. The calls that make it are added if they are new."""
    own, new = calls[name].grid, f"{name}:by{grid}"
    if own > grid:
        how = {"factor": own // grid, "grid": grid}
        calls.setdefault(new, Call(new, enlarge, (name,), own, how, grid, grid, takes_shape=True))
    elif own < grid:
        half = _resampled(calls, name, grid // 2)
        calls.setdefault(new, Call(new, shrink, (half,), 0, {"factor": 2}, grid, grid // 2))
    return name if own == grid else new


def _input(plane: Input, factor: int) -> Iterator[Call]:
    source, full = SOURCES[plane.source], f"{plane.name}:full"
    if factor == 1:
        yield Call(plane.name, source, (SCALED,), 1, plane.parameters, origin=plane)
    else:
        yield Call(full, source, (SCALED,), 1, plane.parameters)
        yield Call(plane.name, shrink, (full,), 0, {"factor": factor}, factor, origin=plane)


def _step(step: Step, inputs: tuple[str, ...], grid: int) -> Call:
    function, reach = step.operator.function, step.operator.reach_of(step.parameters)
    reach = reach and reach * grid
    return Call(step.name, function, inputs, reach, step.arguments, grid, grid, origin=step)


def _endpoint(step: Step, earlier: Mapping[str, Call]) -> Iterator[Call]:
    """Each endpoint enlarges its own planes, since holding those for another takes much memory."""
    endpoint, names = step.operator, []
    assert isinstance(endpoint, Endpoint)
    for number, name in enumerate(step.inputs):
        factor = earlier[name].grid
        names.append(f"{step.name}:{number}" if factor > 1 else name)
        if factor > 1:
            yield Call(names[-1], enlarge, (name,), factor, {"factor": factor}, takes_shape=True)
    inputs = tuple(names)
    if endpoint.in_parts:
        for part in endpoint.in_parts(step.name, inputs):
            yield Call(*part, origin=step if part.name == step.name else None)
    else:
        yield _step(step, inputs, 1)


def _result(pipeline: Pipeline) -> Call:
    last = (pipeline.endpoints[-1].name,)
    if pipeline.task == "multiclass":
        return Call(RESULT, as_classes, last, 0, {"values": pipeline.values})
    if pipeline.task == "semantic":
        return Call(RESULT, as_mask, last, 0)
    return Call(RESULT, as_objects, last, None)


def walk(
    calls: Sequence[Call], given: Mapping[str, np.ndarray], shape: tuple[int, ...]
) -> Iterator[tuple[Call, np.ndarray]]:
    """Yield each call with its value, holding on only to the values that are still needed."""
    live = dict(given)
    del given
    last_use = {name: call for call in calls for name in call.inputs}
    for call in calls:
        value = call.run([live[name] for name in call.inputs], shape)
        for name in set(call.inputs):
            if last_use[name] is call:
                del live[name]
        if call.name in last_use:
            live[call.name] = value
        yield call, value
        del value
