"""Between pipelines and their entries in model.json, with checks that help a hand edit."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import ValidationError

from cgplex.endpoints import find_endpoint, serving
from cgplex.endpoints.declaration import StoredArray
from cgplex.errors import CgplexError, did_you_mean
from cgplex.operators import OPERATORS
from cgplex.operators.evidence import SUM
from cgplex.operators.registry import look_up
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.planes import SOURCES, Input
from cgplex.pipeline.scaling import Scaling
from cgplex.pipeline.schema import (
    FORMAT,
    VERSION,
    ArrayEntry,
    GraphEntry,
    InputEntry,
    ModelEntry,
    StepEntry,
    SumEntry,
)

_LINE = 130
_MAX_JOINED = 255


def graph_entry(pipeline: Pipeline) -> dict[str, Any]:
    def entry(step: Step) -> dict[str, Any]:
        named: dict[str, Any] = {"name": step.name, "operator": step.operator.name}
        state = {k: {"dtype": s.dtype, "values": s.array.tolist()} for k, s in step.state.items()}
        named |= {"inputs": step.inputs, "parameters": dict(step.parameters)}
        named |= {"scale": step.scale} if step.scale > 1 else {}
        return named | ({"state": state} if state else {})

    return {
        "inputs": [asdict(plane) for plane in pipeline.inputs],
        "steps": [entry(step) for step in pipeline.steps],
        "endpoints": [entry(step) for step in pipeline.endpoints],
    }


def preprocessing_entry(pipeline: Pipeline) -> dict[str, Any]:
    scaling = pipeline.scaling
    entry = {"channels": scaling.channels, "ranges": scaling.ranges}
    entry |= {"backgrounds": scaling.backgrounds} if scaling.backgrounds != scaling.ranges else {}
    entry |= {"blanks": scaling.blanks} if scaling.blanks else {}
    return entry | {"accepts_grey": scaling.accepts_grey, "shrink": pipeline.shrink}


def readable_json(value: Any, indent: str = "") -> str:
    """JSON in which whatever fits on a line stays on it, so that a step reads as one line."""
    line, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    is_numbers = isinstance(value, list) and all(type(item) in (int, float) for item in value)
    is_whole = is_numbers or not isinstance(value, dict | list | tuple) or _is_curve(value)
    if len(line) <= _LINE or is_whole:
        return line
    if isinstance(value, dict):
        items = [f"{json.dumps(key)}: {readable_json(item, inner)}" for key, item in value.items()]
    else:
        items = [readable_json(item, inner) for item in value]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"


def _is_curve(value: Any) -> bool:
    return all(type(knot) is tuple and list(map(type, knot)) == [int, int] for knot in value)


def parse(data: bytes | str) -> ModelEntry:
    """Check a file's layout."""
    try:
        tree = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise CgplexError(f"is not valid JSON: {error}.") from error
    if not isinstance(tree, dict) or tree.get("format") != FORMAT:
        raise CgplexError(f'is not a cgplex model: it lacks "format": "{FORMAT}".')
    if isinstance(version := tree.get("version"), int) and version > VERSION:
        raise CgplexError(f"has format version {version}, newer than {VERSION}. Upgrade cgplex.")
    try:
        return ModelEntry.model_validate_json(json.dumps(_migrated(tree)))
    except ValidationError as error:
        raise _slip(error) from error


def _slip(error: ValidationError) -> CgplexError:
    first = error.errors()[0]
    where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
    return CgplexError(f"{where.lstrip('.')}: {first['msg']}.")


def _migrated(tree: dict[str, Any]) -> dict[str, Any]:
    """Version 2 only adds keys to version 1, and without them it means the same."""
    return tree | {"version": VERSION} if tree.get("version") == 1 else tree


def build(model: ModelEntry, graph: GraphEntry, where: str) -> Pipeline:
    """Check a graph's meaning. Steps that lead nowhere are left out."""
    scaling = _scaling(model)
    planes: list[str] = []
    results: list[str] = []
    parts: dict[str, list[Any]] = {"inputs": [], "steps": [], "endpoints": []}
    for section, built in parts.items():
        for index, entry in enumerate(getattr(graph, section)):
            try:
                if entry.name in planes or entry.name in results:
                    raise CgplexError("the name is already taken.")
                if section == "inputs":
                    built.append(_input(entry, scaling.channels))
                else:
                    built.append(_step(entry, section == "endpoints", planes, results))
            except CgplexError as error:
                raise CgplexError(f"{where}.{section}[{index}] ({entry.name}): {error}") from error
            (results if section == "endpoints" else planes).append(entry.name)

    needed = {results[-1]}
    for step in reversed(parts["steps"] + parts["endpoints"]):
        needed.update(step.inputs if step.name in needed else ())
    inputs, steps, ends = (tuple(p for p in part if p.name in needed) for part in parts.values())
    _check_task(model, ends, where)
    shrink = model.preprocessing.shrink
    return Pipeline(model.task, scaling, shrink, inputs, steps, ends, tuple(model.values))


def _scaling(model: ModelEntry) -> Scaling:
    entry = model.preprocessing
    for dtype, ranges in entry.ranges.items():
        if len(ranges) != entry.channels or any(low >= high for low, high in ranges):
            raise CgplexError(
                f"preprocessing.ranges.{dtype}: needs [low, high], with low below high, for each "
                f"of the {entry.channels} channel(s)."
            )
    if bool(entry.ranges) == bool(entry.blanks):
        raise CgplexError("preprocessing: needs either ranges or blanks.")
    for key, pairs in {"blanks": entry.blanks, **entry.backgrounds}.items():
        if len(pairs) != entry.channels and (pairs or key != "blanks"):
            place = key if key == "blanks" else f"backgrounds.{key}"
            raise CgplexError(f"preprocessing.{place}: needs a pair of numbers for each channel.")
    if any(contrast <= 0 for _, contrast in entry.blanks):
        raise CgplexError("preprocessing.blanks: the second of each pair must be above 0.")
    by_dtype, backgrounds = (
        {dtype: tuple(pairs) for dtype, pairs in table.items()}
        for table in (entry.ranges, entry.backgrounds)
    )
    return Scaling(entry.channels, by_dtype, entry.accepts_grey, backgrounds, tuple(entry.blanks))


def _input(entry: InputEntry, channels: int) -> Input:
    if entry.source not in SOURCES:
        raise CgplexError(f"the source must be one of {', '.join(SOURCES)}.")
    given = entry.parameters
    _check_names(given, {"channel": ["index"], "mix": ["weights", "offset"]}.get(entry.source, []))
    if entry.source in ("grey", "saturation") and channels != 3:
        raise CgplexError(f"{entry.source} needs three channels, and the model has {channels}.")
    if entry.source == "channel" and given["index"] not in range(channels):
        raise CgplexError(f"index must be from 0 to {channels - 1}.")
    if entry.source == "mix":
        weights, offset = given["weights"], given["offset"]
        if not isinstance(weights, list) or len(weights) != channels or max(map(abs, weights)) > 64:
            raise CgplexError(f"weights must be {channels} numbers from -64 to 64.")
        if not isinstance(offset, int) or abs(offset) > 100_000:
            raise CgplexError("offset must be a whole number from -100000 to 100000.")
    return Input(entry.name, entry.source, given)


def _step(entry: StepEntry, is_endpoint: bool, planes: list[str], results: list[str]) -> Step:
    endpoint = find_endpoint(entry.operator) if is_endpoint else None
    if endpoint and entry.scale > 1:
        raise CgplexError("an endpoint works at full size, so it takes no scale.")
    if not endpoint and entry.operator == SUM.name:
        return _sum(entry, planes)
    operator = endpoint or look_up(entry.operator, OPERATORS | {SUM.name: SUM}, "operator")
    joins = endpoint and endpoint.joins
    if not (
        0 < len(entry.inputs) <= _MAX_JOINED if joins else len(entry.inputs) == len(operator.inputs)
    ):
        wanted = f"1 to {_MAX_JOINED}" if joins else len(operator.inputs)
        raise CgplexError(f"{operator.name} takes {wanted} input(s), not {len(entry.inputs)}.")
    _check_inputs(entry, *((results, "endpoint") if joins else (planes, "input or step")))
    _check_names(entry.parameters, operator.parameters)
    for key, declared in operator.parameters.items():
        if not declared.allows(value := entry.parameters[key]):
            raise CgplexError(f"{key} takes {declared.describe()}, not {json.dumps(value)}.")
    ordered = {key: entry.parameters[key] for key in operator.parameters}
    _check_names(entry.state, endpoint.fitted if endpoint else ())
    state = {key: _stored(key, array) for key, array in entry.state.items()}
    return Step(entry.name, operator, tuple(entry.inputs), ordered, state, entry.scale)


def _check_inputs(entry: StepEntry, known: list[str], kind: str) -> None:
    for name in entry.inputs:
        if name not in known:
            raise CgplexError(f"'{name}' is no earlier {kind}.{did_you_mean(name, known)}")


def _sum(entry: StepEntry, planes: list[str]) -> Step:
    _check_inputs(entry, planes, "input or step")
    _check_names(entry.state, ())
    try:
        given = SumEntry.model_validate_json(json.dumps(entry.parameters))
    except ValidationError as error:
        raise _slip(error) from error
    if len(given.curves) != len(entry.inputs):
        raise CgplexError(f"it has {len(entry.inputs)} input(s), and needs a curve for each.")
    if any(a[0] >= b[0] for curve in given.curves for a, b in pairwise(curve)):
        raise CgplexError("the greys of each curve must rise.")
    parameters = {"curves": tuple(map(tuple, given.curves)), "bias": given.bias}
    return Step(entry.name, SUM, tuple(entry.inputs), parameters, scale=entry.scale)


def _stored(key: str, entry: ArrayEntry) -> StoredArray:
    try:
        with np.errstate(all="raise"):
            array = np.array(entry.values, entry.dtype)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise CgplexError(f"{key} is not an array of {entry.dtype}: {error}.") from error
    if not np.isfinite(array).all() or (array.dtype.kind != "f" and array.tolist() != entry.values):
        raise CgplexError(f"{key} holds values that are not {entry.dtype}.")
    return StoredArray.of(array)


def _check_names(given: Mapping[str, Any], wanted: Collection[str]) -> None:
    for key in given.keys() - set(wanted):
        raise CgplexError(f"there is no parameter '{key}'.{did_you_mean(key, wanted)}")
    for key in set(wanted) - given.keys():
        raise CgplexError(f"the parameter '{key}' is missing.")


def _check_task(model: ModelEntry, endpoints: tuple[Step, ...], where: str) -> None:
    last = find_endpoint(endpoints[-1].operator.name)
    if model.task == "instance" and not last.gives_objects:
        plainest = serving("cut", model.task).name
        raise CgplexError(f"{where}: {last.name} gives no objects. End with {plainest} instead.")
    if model.task != "multiclass":
        return
    if not model.classes or sorted(model.values[1:]) != sorted(c.value for c in model.classes):
        raise CgplexError("values: must list the background's value, then that of each class.")
    sizes = {len(step.inputs) for step in endpoints if step.joins_classes}
    if sizes != {len(model.classes)} or not last.joins or last.gives_objects:
        name = serving("classes", model.task).name
        raise CgplexError(f"{where}: must end in a {name} with an input for each class.")
