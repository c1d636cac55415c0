"""Registering endpoints, and finding them by name or by what they are for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from cgplex.endpoints.declaration import JOINS, Endpoint, Fitted, Part, Radii, Role
from cgplex.errors import CgplexError
from cgplex.labels import Task
from cgplex.operators.parameters import Choice, Parameter, Range
from cgplex.operators.probe import probe
from cgplex.operators.registry import enter, look_up, split_arguments

F = TypeVar("F", bound=Callable[..., Any])

ENDPOINTS: dict[str, Endpoint] = {}


def endpoint(
    function: F | None = None,
    /,
    *,
    cost: float | Callable[..., float] = 10.0,
    reach: int | None = None,
    phrase: str | Callable[..., str] = "",
    gives_objects: bool = True,
    first_guess: Callable[[Radii], Mapping[str, Any]] | None = None,
    scaled_lengths: tuple[str, ...] | None = None,
    scaled_areas: tuple[str, ...] = (),
    unfiltered: Callable[..., tuple[np.ndarray, Mapping[str, np.ndarray]]] | None = None,
    serves_as: Role | None = None,
    in_parts: Callable[[str, Sequence[str]], Sequence[Part]] | None = None,
    **arguments: Parameter | Fitted,
) -> Any:
    """Register a pipeline's last step: a function of uint8 planes that returns integer labels.

    The first plane is bright on the foreground, unless there is a parameter `bright` to say so.

    Parameters
    ----------
    cost, reach
        As for an operator.
    phrase
        What it gives, in plain words: "the regions of at least {min_area:area}".
    gives_objects
        False if the result is only a mask, so that it cannot end an instance pipeline.
    first_guess
        Where the search starts some parameters, given the `Radii` of the training objects. A
        `Level` starts at the first plane's best threshold, and any other in its range's middle.
    scaled_lengths
        The parameters that are lengths in pixels. Giving this, even as (), says that nothing else
        depends on the planes' size, so that the search may work on shrunk images.
    scaled_areas
        Likewise, the parameters that count pixels.
    unfiltered
        Where the last two parameters only drop objects: a function of the planes and the other
        parameters. It gives all the objects, and for each of the two by name, every label's
        measure, which must reach the parameter. The search then solves those two.
    serves_as, in_parts
        For built-in endpoints: a `Role`, and the calls that give the result with less memory.
    **arguments
        For each argument after the planes, a `Range`, `Level` or `Choice`, which the search
        tunes, or `Fitted`, an array that is worked out and stored in the model.
    """

    def register(function: F) -> F:
        inputs, ordered = split_arguments(function, arguments, Range | Choice | Fitted)
        fitted = {key: kind for key, kind in ordered.items() if isinstance(kind, Fitted)}
        tuned = {key: kind for key, kind in ordered.items() if key not in fitted}
        declared = Endpoint(
            function,
            () if serves_as in JOINS else inputs,
            tuned,
            cost,
            reach,
            phrase=phrase,
            fitted=fitted,
            gives_objects=gives_objects,
            serves_as=serves_as,
            first_guess=first_guess,
            scaled_lengths=scaled_lengths,
            scaled_areas=scaled_areas,
            unfiltered=unfiltered,
            in_parts=in_parts,
        )
        enter(declared, ENDPOINTS, _probe)
        return function

    return register(function) if function else register


def find_endpoint(name: str) -> Endpoint:
    return look_up(name, ENDPOINTS, "endpoint")


def serving(role: Role, task: Task) -> Endpoint:
    """The built-in endpoint that has this role in this task."""
    wanted = role, task == "instance"
    return next(e for e in ENDPOINTS.values() if (e.serves_as, e.gives_objects) == wanted)


def default_endpoint(task: Task) -> Endpoint:
    return serving("split" if task == "instance" else "cut", task)


def _probe(own: Endpoint) -> None:
    if own.serves_as or own.in_parts:
        raise CgplexError(f"'{own.name}': serves_as and in_parts are for built-in endpoints.")
    plane = np.random.default_rng(0).integers(256, size=(48, 61), dtype=np.uint8)
    first_values = {key: parameter.values[0] for key, parameter in own.parameters.items()}
    try:
        state = own.fit([[plane] * len(own.inputs)], [(plane > 127).astype(np.int32)], first_values)
    except CgplexError:
        raise
    except Exception as error:
        raise CgplexError(f"'{own.name}': fitting it on a trial image raised {error!r}.") from error
    probe(own, state)
