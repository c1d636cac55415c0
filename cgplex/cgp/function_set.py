"""Function sets: which operators a search may use, how often, and with which values."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from cgplex.endpoints import ENDPOINTS
from cgplex.errors import CgplexError, did_you_mean
from cgplex.files import PathLike
from cgplex.operators.declaration import Operator
from cgplex.operators.parameters import GENE_VALUES, Choice, Range
from cgplex.operators.registry import OPERATORS, find

BUILT_IN = ("default", "fast", "paper")
_KEYS = ("extends", "operators", "without", "own_operators", "weights", "limits")


@dataclass(frozen=True)
class FunctionSet:
    """Operators with their weights, and limits keyed by `parameter` or `operator.parameter`."""

    weights: Mapping[Operator, float]
    limits: Mapping[str, list[Any]]

    def values(self, operator: Operator, name: str) -> tuple[Any, ...]:
        """The values of a parameter that the search may try."""
        declared = operator.parameters[name]
        limit = self.limits.get(f"{operator.name}.{name}", self.limits.get(name))
        if limit is None:
            return declared.values
        if isinstance(declared, Choice):
            values = tuple(value for value in declared.values if value in limit)
        elif len(limit) == 2 and all(type(end) in (int, float) for end in limit):
            inside = [value for value in declared.values if limit[0] <= value <= limit[1]]
            values = tuple(sorted({*inside, *filter(declared.allows, limit)}))[:GENE_VALUES]
        else:
            values = ()
        if not values:
            form = "[low, high] within" if isinstance(declared, Range) else "a list from"
            raise CgplexError(
                f"the limit on {operator.name}.{name} must be {form} {declared.describe()}."
            )
        return values


def load_function_set(sources: PathLike | Sequence[PathLike]) -> FunctionSet:
    """Read a built-in set by name, a TOML file or an operator's name, or join several of these."""
    weights: dict[Operator, float] = {}
    limits: dict[str, list[Any]] = {}
    for part in map(_load, [sources] if isinstance(sources, str | os.PathLike) else sources):
        weights |= part.weights
        limits |= part.limits
    return FunctionSet(weights, limits)


def _load(source: PathLike) -> FunctionSet:
    if source in OPERATORS and source not in BUILT_IN and not Path(source).is_file():
        return FunctionSet({find(str(source)): 1.0}, {})
    try:
        functions = _read(source)
        for operator in (*functions.weights, *ENDPOINTS.values()):
            for name in operator.parameters:
                functions.values(operator, name)
        if not functions.weights:
            raise CgplexError('it has no operators. List some: operators = ["smooth", "erode"].')
    except OSError as error:
        raise CgplexError(
            f"`functions='{source}'`: {error.strerror}. Give an operator's name, a TOML file or "
            f"one of {', '.join(BUILT_IN)}.{did_you_mean(str(source), [*BUILT_IN, *OPERATORS])}"
        ) from error
    except ValueError as error:
        raise CgplexError(f"{source}: {error}") from error
    return functions


def _read(source: PathLike) -> FunctionSet:
    built_in = str(source).lower() in BUILT_IN
    file = files("cgplex.functions") / f"{str(source).lower()}.toml" if built_in else Path(source)
    table = {key.lower(): v for key, v in tomllib.loads(file.read_text("utf-8-sig")).items()}
    for key in table.keys() - _KEYS:
        raise CgplexError(f"there is no key '{key}'.{did_you_mean(key, _KEYS)}")

    base = FunctionSet({}, {})
    if "extends" in table:
        if table["extends"] not in BUILT_IN:
            raise CgplexError(f"extends must be one of {', '.join(BUILT_IN)}.")
        base = _read(table["extends"])
    weights = dict(base.weights) | dict.fromkeys(_operators(table, "operators"), 1.0)
    if table.get("own_operators"):
        weights |= {op: 3.0 for _, op in sorted(OPERATORS.items()) if not op.built_in}
    for name, weight in _entry(table, "weights", dict).items():
        if type(weight) not in (int, float) or not 0 < weight < float("inf"):
            raise CgplexError(f"the weight of {name} must be a positive number.")
        weights[find(name.lower() if name.lower() in OPERATORS else name)] = weight
    for operator in _operators(table, "without"):
        weights.pop(operator, None)
    return FunctionSet(weights, {**base.limits, **_limits(_entry(table, "limits", dict))})


def _entry(table: dict[str, Any], key: str, kind: type) -> Any:
    if not isinstance(value := table.get(key, kind()), kind):
        raise CgplexError(f"{key} must be a {'list of names' if kind is list else '[table]'}.")
    return value


def _operators(table: dict[str, Any], key: str) -> list[Operator]:
    names = [str(name).strip() for name in _entry(table, key, list)]
    return [find(name if name in OPERATORS else name.lower()) for name in names]


def _limits(table: dict[str, Any]) -> dict[str, list[Any]]:
    limits: dict[str, Any] = {}
    for key, value in table.items():  # TOML reads `erode.radius` as a table within the table.
        inner = value.items() if isinstance(value, dict) else [("", value)]
        limits |= {f"{key}.{name}".rstrip("."): limit for name, limit in inner}
    declared = (*OPERATORS.values(), *ENDPOINTS.values())
    known = [k for op in declared for name in op.parameters for k in (name, f"{op.name}.{name}")]
    for key, limit in limits.items():
        if key not in known:
            raise CgplexError(f"there is no parameter '{key}'.{did_you_mean(key, known)}")
        if not isinstance(limit, list):
            raise CgplexError(f"the limit on {key} must be a list, such as [1, 5].")
    return limits
