"""From a function set and the settings to the functions and endpoint that genes choose among."""

import json
from collections.abc import Sequence
from typing import Any

from cgplex.cgp.function_set import FunctionSet
from cgplex.cgp.genome import Function
from cgplex.endpoints import default_endpoint, find_endpoint
from cgplex.errors import CgplexError, did_you_mean
from cgplex.labels import Task
from cgplex.operators import Operator, find
from cgplex.operators.parameters import GENE_VALUES
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.settings import Settings

STARTERS = ("invert", "distance", "gaussian")
"""The steps from a foreground to its first markers, needed whatever the function set."""


def functions_for(
    function_set: FunctionSet, tiled: bool, endpoint: Function, start: Pipeline | None
) -> tuple[Function, ...]:
    """The set's operators, then with no weight any others that a starting genome needs."""
    weights = {op: w for op, w in function_set.weights.items() if op.croppable or not tiled}
    weights = weights or dict(function_set.weights)
    steps = start.steps if start else ()
    needed = [step.operator for step in steps]
    if not endpoint.endpoint.is_solved:
        needed += map(find, STARTERS)
    weights |= {operator: 0 for operator in needed if operator not in weights}
    return tuple(Function(op, _values(function_set, op, steps), w) for op, w in weights.items())


def choose_endpoint(
    task: Task, settings: Settings, function_set: FunctionSet, start: Pipeline | None
) -> Function:
    usual = default_endpoint(task).name
    name = settings.endpoint or (start.endpoints[0].operator.name if start else usual)
    try:
        operator = find_endpoint(name)
    except CgplexError as error:
        raise CgplexError(f"`endpoint`: {error}") from error
    if operator.joins or (task == "instance" and not operator.gives_objects):
        raise CgplexError(f"`endpoint='{name}'` cannot end a pipeline here. Try {usual}.")
    if task == "multiclass" and not operator.is_solved:
        raise CgplexError(f"`endpoint='{name}'` finds objects. Use `task='instance'` or semantic.")
    steps = start.endpoints if start else ()
    values = dict(zip(operator.parameters, _values(function_set, operator, steps), strict=True))
    for entry in settings.fix:
        key, value = _fixed(operator, entry)
        values[key] = (value,)
    return Function(operator, tuple(values.values()))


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
