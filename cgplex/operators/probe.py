"""Trying a user's operator when it is registered, so that it cannot fail an hour into a run."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.operators.declaration import Operator
from cgplex.operators.phrases import fill


def probe(operator: Operator, state: Mapping[str, np.ndarray]) -> None:
    """Raise if, at the ends of its parameters' ranges, the function breaks the contract."""
    rng = np.random.default_rng(0)
    ends = [dict.fromkeys((p.values[0], p.values[-1])) for p in operator.parameters.values()]
    for values in product(*ends):
        parameters = dict(zip(operator.parameters, values, strict=True))
        _check_phrase(operator, parameters)
        for shape, top in (((48, 61), 256), ((48, 61), 1), ((1, 1), 256)):
            planes = [rng.integers(top, size=shape, dtype=np.uint8) for _ in operator.inputs]
            try:
                fault = _fault(operator, planes, parameters | dict(state))
            except Exception as error:
                fault = f"raised {type(error).__name__}: {str(error).strip()}"
            if fault:
                image = f"{'a black' if top == 1 else 'a'} {shape[0]}x{shape[1]} image"
                given = f" with {parameters}" if parameters else ""
                raise CgplexError(f"'{operator.name}', tried on {image}{given}, {fault}.")


def _check_phrase(operator: Operator, parameters: dict[str, Any]) -> None:
    values = {name: name for name in operator.inputs} | parameters
    try:
        for dark in (False, True):
            fill(operator.phrase_of(parameters), values, dark=dark)
    except Exception as error:
        raise CgplexError(
            f"'{operator.name}': its phrase raised {type(error).__name__}: {error}. It is a text "
            f"that may name {', '.join(values)} in braces, a size as in {{radius:px}}."
        ) from error


def _fault(operator: Operator, planes: list[np.ndarray], parameters: dict[str, Any]) -> str:
    copies = [plane.copy() for plane in planes]
    result = operator.function(*copies, **parameters)
    if not all(map(np.array_equal, copies, planes)):
        return "wrote to its input"
    if fault := operator.result_fault(result, planes[0].shape):
        return fault
    if not np.array_equal(result, operator.function(*copies, **parameters)):
        return "gave two different results for one input"
    operator.cost_of(parameters)
    reach = operator.reach_of(parameters)
    if reach is not None and reach + 12 < planes[0].shape[1]:
        part = operator.function(*(plane[:, 11:].copy() for plane in planes), **parameters)
        if not np.array_equal(part[:, reach:], result[:, 11 + reach :]):
            return f"looks further than its declared reach of {reach}"
    return ""
