"""From a function set and the settings to the functions and endpoint that genes choose among."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cgplex.cgp.function_set import FunctionSet
from cgplex.endpoints import ENDPOINTS, Endpoint, default_endpoint, find_endpoint
from cgplex.errors import CgplexError, did_you_mean
from cgplex.labels import Task
from cgplex.operators import Level, Operator, find
from cgplex.operators.parameters import GENE_VALUES
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.settings import Settings

INVERT = find("invert")
"""Most endpoints want bright objects, so this is needed whatever the function set."""


@dataclass(frozen=True)
class Function:
    """An operator or endpoint, how often it is tried, and the values of each parameter."""

    operator: Operator
    values: tuple[tuple[Any, ...], ...]
    weight: float = 1.0

    @property
    def endpoint(self) -> Endpoint:
        assert isinstance(self.operator, Endpoint)
        return self.operator

    @cached_property
    def levels(self) -> tuple[int, ...]:
        """The positions of the parameters that are grey levels."""
        declared = self.operator.parameters.values()
        return tuple(i for i, parameter in enumerate(declared) if isinstance(parameter, Level))

    def place(self, position: int, value: Any) -> int:
        """Where this value, or the nearest to it, stands among a parameter's."""
        values = self.values[position]
        if value in values:
            return values.index(value)
        return 0 if len(values) == 1 else int(np.abs(np.subtract(values, value)).argmin())

    def nearest(self, position: int, value: Any) -> Any:
        return self.values[position][self.place(position, value)]


def functions_for(
    function_set: FunctionSet, tiled: bool, start: Pipeline | None
) -> dict[Operator, Function]:
    """The set's operators, then with no weight any others that a starting graph needs."""
    weights = {op: w for op, w in function_set.weights.items() if op.croppable or not tiled}
    weights = weights or dict(function_set.weights)
    steps = [step for step in start.steps if not step.is_sum] if start else []
    weights |= {op: 0 for op in (INVERT, *(step.operator for step in steps)) if op not in weights}
    return {op: Function(op, _values(function_set, op, steps), w) for op, w in weights.items()}


def choose_endpoint(
    task: Task, settings: Settings, function_set: FunctionSet, start: Pipeline | None
) -> Function:
    usual = default_endpoint(task).name
    name = settings.endpoint or _implied(task, settings, start).name
    try:
        operator = find_endpoint(name)
    except CgplexError as error:
        raise CgplexError(f"`endpoint`: {error}") from error
    is_part = operator.joins or operator.serves_as == "margin"
    if is_part or (task == "instance" and not operator.gives_objects):
        raise CgplexError(f"`endpoint='{name}'` cannot end a pipeline here. Try {usual}.")
    if task == "multiclass" and not operator.is_solved:
        raise CgplexError(f"`endpoint='{name}'` finds objects. Use `task='instance'` or semantic.")
    steps = start.endpoints if start else ()
    values = dict(zip(operator.parameters, _values(function_set, operator, steps), strict=True))
    for entry in settings.fix:
        key, value = _fixed(operator, entry)
        values[key] = (value,)
    return Function(operator, tuple(values.values()))


def _implied(task: Task, settings: Settings, start: Pipeline | None) -> Operator:
    """The start's endpoint, or the task's own unless `fix` names the parameters of another."""
    usual = default_endpoint(task)
    if start:
        return usual if task == "multiclass" else start.endpoints[0].operator
    fixed = {str(entry).partition("=")[0].strip() for entry in settings.fix}
    others = [e for e in ENDPOINTS.values() if e.built_in and e.inputs[1:] and task == "instance"]
    return next((e for e in (usual, *others) if fixed <= e.parameters.keys()), usual)


def _values(
    function_set: FunctionSet, operator: Operator, steps: Sequence[Step]
) -> tuple[tuple[Any, ...], ...]:
    """Each parameter's values, among them those that the starting steps use."""
    table = []
    for name in operator.parameters:
        values = function_set.values(operator, name)
        used = {step.parameters[name] for step in steps if step.operator == operator}
        if used := used - set(values):
            values = tuple(sorted([*values[: GENE_VALUES - len(used)], *used], key=_order))
        table.append(values)
    return tuple(table)


def _order(value: Any) -> tuple[bool, Any]:
    return isinstance(value, str), value


def _fixed(operator: Operator, entry: str) -> tuple[str, Any]:
    key, _, text = (part.strip() for part in str(entry).partition("="))
    if key not in operator.parameters:
        raise CgplexError(
            f"`fix='{entry}'`: {operator.name} has the parameters "
            f"{', '.join(operator.parameters)}.{did_you_mean(key, operator.parameters)}"
        )
    try:
        value = json.loads(text.lower())
    except ValueError:
        value = text
    if not operator.parameters[key].allows(value):
        raise CgplexError(f"`fix='{entry}'`: {key} takes {operator.parameters[key].describe()}.")
    return key, value
