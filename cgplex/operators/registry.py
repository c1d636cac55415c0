"""Registering operators by name."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from cgplex.errors import CgplexError, did_you_mean
from cgplex.operators.declaration import Operator
from cgplex.operators.parameters import Choice, Parameter, Range
from cgplex.operators.probe import probe

Plane = np.ndarray
"""A two-dimensional uint8 array."""

F = TypeVar("F", bound=Callable[..., Any])

Declared = TypeVar("Declared", bound=Operator)

MAX_INPUTS = MAX_PARAMETERS = 2


OPERATORS: dict[str, Operator] = {}


def operator(
    function: F | None = None,
    /,
    *,
    cost: float | Callable[..., float] = 2.0,
    reach: int | Callable[..., int] | None = None,
    croppable: bool = True,
    phrase: str | Callable[..., str] = "",
    **parameters: Parameter,
) -> Any:
    """Register a function of one or two uint8 planes that returns a new one of the same shape.

    Parameters
    ----------
    cost
        Rough milliseconds per megapixel, or a function of the parameters that gives them.
    reach
        How many pixels away the input can matter, or a function of the parameters that says so.
        None, the safe default, means the whole image.
    croppable
        False if the result on a crop says nothing about the result on the whole image.
    phrase
        What is bright in the result, in the plural: "dark lines about {width:px} wide". One that
        starts with its first plane keeps that plane's meaning: "{image}, grown by {radius:px}".
    **parameters
        A `Range`, `Level` or `Choice` for each argument after the planes; at most two.
    """

    def register(function: F) -> F:
        declared = Operator(
            function, *split_arguments(function, parameters), cost, reach, croppable, phrase
        )
        if len(declared.inputs) > MAX_INPUTS or len(parameters) > MAX_PARAMETERS:
            raise CgplexError(
                f"Operator '{declared.name}' may take at most two planes and two parameters. "
                "Declare each parameter in the decorator, as in radius=Range(1, 9)."
            )
        enter(declared, OPERATORS, lambda own: probe(own, {}))
        return function

    return register(function) if function else register


def find(name: str) -> Operator:
    return look_up(name, OPERATORS, "operator")


def look_up(name: str, known: Mapping[str, Declared], kind: str) -> Declared:
    if name not in known:
        raise CgplexError(
            f"there is no {kind} '{name}'.{did_you_mean(name, known)} If it is your own, import "
            "the file that defines it, which on the command line is a `plugin`."
        )
    return known[name]


def split_arguments(
    function: Callable[..., Any], declared: Mapping[str, Any], kinds: Any = Range | Choice
) -> tuple[tuple[str, ...], dict[str, Any]]:
    """The names of a function's planes, and its declared parameters in its own order."""
    name = getattr(function, "__name__", "")
    if not name.isidentifier() or inspect.isbuiltin(function):
        raise CgplexError(
            "An operator or endpoint needs a name and named arguments: write it with def, not "
            "lambda, and put the decorator above that."
        )
    arguments = inspect.signature(function).parameters
    for key, parameter in declared.items():
        if key not in arguments or not isinstance(parameter, kinds):
            raise CgplexError(f"'{name}': {key} must be an argument, given a Range or a Choice.")
    required = [key for key, value in arguments.items() if value.default is value.empty]
    inputs = tuple(key for key in required if key not in declared)
    if not inputs or tuple(arguments)[: len(inputs)] != inputs:
        raise CgplexError(f"'{name}' must take its planes first, then the declared parameters.")
    return inputs, {key: declared[key] for key in arguments if key in declared}


def enter(
    declared: Declared, known: dict[str, Declared], check: Callable[[Declared], None]
) -> None:
    """Register a declaration. A user's own must pass `check` first."""
    if declared.built_in:
        vars(declared.function)["declaration"] = declared  # By this it is pickled.
    elif declared.name in known and known[declared.name].built_in:
        raise CgplexError(f"'{declared.name}' is built in. Give yours another name.")
    else:
        check(declared)
    known[declared.name] = declared
