"""Declaring operators and endpoints. One declaration serves search, file, graph and export."""

import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from cgplex.errors import CgplexError, did_you_mean
from cgplex.operators.parameters import Choice, Parameter, Range
from cgplex.operators.probe import probe

Plane = np.ndarray
"""A two-dimensional uint8 array."""

F = TypeVar("F", bound=Callable[..., Any])

MAX_INPUTS = MAX_PARAMETERS = 2


@dataclass(frozen=True, eq=False)
class Operator:
    """A function of planes, followed by its parameters. Endpoints are declared the same way."""

    function: Callable[..., np.ndarray]
    inputs: tuple[str, ...]
    parameters: Mapping[str, Parameter]
    cost: float | Callable[..., float]
    reach: int | Callable[..., int] | None
    croppable: bool = True
    is_endpoint: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def title(self) -> str:
        return f"the {'endpoint' if self.is_endpoint else 'operator'} '{self.name}'"

    @cached_property
    def built_in(self) -> bool:
        return (self.function.__module__ or "").startswith("cgplex.")

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").split("\n\n")[0].replace("\n", " ")

    def cost_of(self, parameters: Mapping[str, Any]) -> float:
        """Roughly the milliseconds that a megapixel takes."""
        return _called(self.cost, parameters)

    def reach_of(self, parameters: Mapping[str, Any]) -> int | None:
        """How far away a pixel can change the result, or None if from anywhere."""
        return _called(self.reach, parameters)

    def __eq__(self, other: object) -> bool:
        """By name, as in a model file, so that a copy or a notebook's redefinition is the same."""
        return isinstance(other, Operator) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[str, bool]:
        return self.name, self.is_endpoint

    def __reduce__(self) -> tuple[Any, ...]:
        if self.built_in:
            return find, (self.name, self.is_endpoint)
        import cloudpickle  # A worker cannot import a plug-in file or a notebook's cell.

        return _restore, (cloudpickle.dumps([getattr(self, f.name) for f in fields(self)]),)


OPERATORS: dict[str, Operator] = {}
ENDPOINTS: dict[str, Operator] = {}


def operator(
    function: F | None = None,
    /,
    *,
    cost: float | Callable[..., float] = 2.0,
    reach: int | Callable[..., int] | None = None,
    croppable: bool = True,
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
    **parameters
        A `Range`, `Level` or `Choice` for each argument after the planes; at most two.
    """

    def register(function: F) -> F:
        declared = _declare(function, parameters, cost, reach, croppable, is_endpoint=False)
        if len(declared.inputs) > MAX_INPUTS or len(parameters) > MAX_PARAMETERS:
            raise CgplexError(
                f"Operator '{declared.name}' may take at most two planes and two parameters. "
                "Declare each parameter in the decorator, as in radius=Range(1, 9)."
            )
        _enter(declared, OPERATORS)
        return function

    return register(function) if function else register


def endpoint(
    function: F | None = None,
    /,
    *,
    cost: float | Callable[..., float] = 10.0,
    reach: int | None = None,
    **parameters: Parameter,
) -> Any:
    """Register a pipeline's last step: a function of uint8 planes that returns integer labels.

    The first plane is bright on the foreground. The search tunes the declared parameters, and
    starts a `Level` at that plane's best threshold.
    """

    def register(function: F) -> F:
        _enter(_declare(function, parameters, cost, reach, True, is_endpoint=True), ENDPOINTS)
        return function

    return register(function) if function else register


def find(name: str, is_endpoint: bool = False) -> Operator:
    """The operator or endpoint of that name."""
    known, kind = (ENDPOINTS, "endpoint") if is_endpoint else (OPERATORS, "operator")
    if name not in known:
        raise CgplexError(
            f"there is no {kind} '{name}'.{did_you_mean(name, known)} If it is your own, import "
            "the file that defines it, which on the command line is a `plugin`."
        )
    return known[name]


def _declare(
    function: Callable[..., Any],
    parameters: Mapping[str, Parameter],
    cost: float | Callable[..., float],
    reach: int | Callable[..., int] | None,
    croppable: bool,
    is_endpoint: bool,
) -> Operator:
    name = getattr(function, "__name__", "")
    if not name.isidentifier() or inspect.isbuiltin(function):
        raise CgplexError(
            "An operator or endpoint needs a name and named arguments: write it with def, not "
            "lambda, and put the decorator above that."
        )
    arguments = inspect.signature(function).parameters
    for key, parameter in parameters.items():
        if key not in arguments or not isinstance(parameter, Range | Choice):
            raise CgplexError(f"'{name}': {key} must be an argument, given a Range or a Choice.")
    required = [key for key, value in arguments.items() if value.default is value.empty]
    inputs = tuple(key for key in required if key not in parameters)
    if not inputs or tuple(arguments)[: len(inputs)] != inputs:
        raise CgplexError(f"'{name}' must take its planes first, then the declared parameters.")
    ordered = {key: parameters[key] for key in arguments if key in parameters}
    return Operator(function, inputs, ordered, cost, reach, croppable, is_endpoint)


def _enter(declared: Operator, known: dict[str, Operator]) -> None:
    if not declared.built_in:
        if declared.name in known and known[declared.name].built_in:
            raise CgplexError(f"'{declared.name}' is built in. Give yours another name.")
        probe(declared)
    known[declared.name] = declared


def _called(value: Any, parameters: Mapping[str, Any]) -> Any:
    """A constant, or a function of whichever parameters it names."""
    if not callable(value):
        return value
    names = value.__code__.co_varnames[: value.__code__.co_argcount]
    return value(*(parameters[name] for name in names))


def _restore(pickled: bytes) -> Operator:
    return Operator(*pickle.loads(pickled))
