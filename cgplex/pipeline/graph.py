"""The immutable active graph: inputs, operator steps and endpoints."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cgplex.dataset.options import ReadOptions
from cgplex.errors import OperatorError
from cgplex.labels import Class, Task
from cgplex.operators.joins import JOINS
from cgplex.operators.probe import result_fault
from cgplex.operators.registry import Operator
from cgplex.pipeline.finish import as_classes, as_mask, as_objects
from cgplex.pipeline.planes import Input, enlarge
from cgplex.pipeline.scaling import Scaling

# glibc hands every freed plane back to the kernel until it has seen a larger block freed, and
# faulting the pages in again can triple a pipeline's time. This block is never touched.
np.empty(30_000_000, np.uint8)


@dataclass(frozen=True)
class Step:
    """One call of an operator or endpoint on earlier values, which are named."""

    name: str
    operator: Operator
    inputs: tuple[str, ...]
    parameters: Mapping[str, Any]

    def __call__(self, *planes: np.ndarray) -> np.ndarray:
        return call(self.operator, planes, self.parameters)

    def __str__(self) -> str:
        arguments = [*self.inputs, *(f"{key}={value!r}" for key, value in self.parameters.items())]
        return f"{self.name} = {self.operator.name}({', '.join(arguments)})"


def call(operator: Operator, planes: Sequence[Any], parameters: Mapping[str, Any]) -> np.ndarray:
    """Run an operator, and blame a user's own by name if it fails."""
    if operator.built_in:
        return operator.function(*planes, **parameters)
    try:
        result = operator.function(*planes, **parameters)
        fault = result_fault(operator, result, planes[0].shape)
    except Exception as error:
        fault = f"raised {type(error).__name__}: {error}"
    if fault:
        failure = OperatorError(
            f"'{operator.name}', on a plane of {planes[0].shape} with {dict(parameters)}, {fault}. "
            "Once it is mended, a training run can go on with `resume=True`."
        )
        failure.culprit = operator.title
        raise failure
    return result


@dataclass(frozen=True)
class Pipeline:
    """Scale the image, make the inputs, run the steps, then the endpoints; the last is the result.

    Inputs and steps work at 1/`shrink` of the image's size, and endpoints at its full size.
    `values` is for a multiclass task: the background's value, then that of each class in the
    order of `first_match`.
    """

    task: Task
    scaling: Scaling
    shrink: int
    inputs: tuple[Input, ...]
    steps: tuple[Step, ...]
    endpoints: tuple[Step, ...]
    values: tuple[int, ...] = ()
    classes: tuple[Class, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    """How the training files were read, and so how other files are. `run` takes what that gives."""

    @property
    def nodes(self) -> int:
        return len(self.steps)

    def on_any_range(self) -> "Pipeline":
        """The same, but it takes images on another scale than the training images' too."""
        return replace(self, scaling=replace(self.scaling, any_range=True))

    def lenient(self) -> "Pipeline":
        """For a run's own held-out images, which must not cost it its model: it takes grey too."""
        return replace(self, scaling=replace(self.scaling, any_range=True, accepts_grey=True))

    def run(self, image: np.ndarray) -> np.ndarray:
        """Segment one (H, W) or (H, W, C) image."""
        for _, result in self.walk(self.scaling.apply(image)):  # noqa: B007
            pass
        return self.finish(result)

    def trace(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """The image at every input, step and endpoint, by name. The last is the result."""
        values = dict(self.walk(self.scaling.apply(image)))
        last = self.endpoints[-1].name
        return values | {last: self.finish(values[last])}

    def walk(self, scaled: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each value in turn, holding on only to those that are still needed."""
        live = {plane.name: plane.make(scaled, self.shrink) for plane in self.inputs}
        yield from live.items()
        order = (*self.steps, *self.endpoints)
        last_use = {name: step for step in order for name in step.inputs}
        for step in order:
            planes = [live[name] for name in step.inputs]
            if step.operator.is_endpoint and step.operator.name not in JOINS:
                planes = [enlarge(plane, self.shrink, scaled.shape) for plane in planes]
            live = {name: value for name, value in live.items() if last_use.get(name) is not step}
            live[step.name] = step(*planes)
            yield step.name, live[step.name]

    @property
    def finisher(self) -> tuple[Callable[..., np.ndarray], dict[str, Any]]:
        """The function, and its parameters, that gives the last endpoint's result its form."""
        if self.task == "multiclass":
            return as_classes, {"values": self.values}
        return as_mask if self.task == "semantic" else as_objects, {}

    def finish(self, result: np.ndarray) -> np.ndarray:
        function, parameters = self.finisher
        return function(result, **parameters)

    def __str__(self) -> str:
        lines = [f"# scaling: {self.scaling.describe()}"]
        if self.shrink > 1:
            lines.append(f"# inputs and steps work at 1/{self.shrink} size")
        for plane in self.inputs:
            arguments = "".join(f", {key}={value}" for key, value in plane.parameters.items())
            lines.append(f"{plane.name} = {plane.source}(image{arguments})")
        lines += map(str, (*self.steps, *self.endpoints))
        if self.values:
            lines.append(f"# values: background {self.values[0]}, then {list(self.values[1:])}")
        return "\n".join(lines)


def join(parts: Sequence[Pipeline], how: str) -> Pipeline:
    """One pipeline that runs all the parts, sharing equal steps, and joins them by `JOINS[how]`."""
    steps: dict[Any, Step] = {}
    endpoints: dict[Any, Step] = {}
    results = []
    for part in parts:
        names = {plane.name: plane.name for plane in part.inputs}
        for step in (*part.steps, *part.endpoints):
            known, prefix = (endpoints, "part") if step.operator.is_endpoint else (steps, "n")
            inputs = tuple(names[name] for name in step.inputs)
            key = (step.operator, inputs, *step.parameters.items())
            known.setdefault(key, replace(step, name=f"{prefix}{len(known) + 1}", inputs=inputs))
            names[step.name] = known[key].name
        results.append(names[part.endpoints[-1].name])
    return replace(
        parts[0],
        inputs=tuple({plane.name: plane for part in parts for plane in part.inputs}.values()),
        steps=tuple(steps.values()),
        endpoints=(*endpoints.values(), Step("result", JOINS[how], tuple(results), {})),
    )
