"""What is known about an operator. One declaration serves search, file, graph and export."""

import inspect
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cgplex.errors import OperatorError
from cgplex.operators.parameters import Parameter


@dataclass(frozen=True, eq=False)
class Operator:
    """A function of planes, followed by its parameters."""

    function: Callable[..., np.ndarray]
    inputs: tuple[str, ...]
    parameters: Mapping[str, Parameter]
    cost: float | Callable[..., float]
    reach: int | Callable[..., int] | None
    croppable: bool = True
    phrase: str | Callable[..., str] = ""

    is_endpoint: ClassVar[bool] = False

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

    def apply(self, planes: Sequence[Any], parameters: Mapping[str, Any]) -> np.ndarray:
        """Call the function, and blame a user's own by name if it fails."""
        if self.built_in:
            return self.function(*planes, **parameters)
        try:
            result = self.function(*planes, **parameters)
            fault = self.result_fault(result, planes[0].shape)
        except Exception as error:
            fault = f"raised {type(error).__name__}: {error}"
        if fault:
            shown = {key: parameters[key] for key in self.parameters}
            failure = OperatorError(
                f"'{self.name}', on a plane of {planes[0].shape} with {shown}, {fault}. "
                "Once it is mended, a training run can go on with `resume=True`."
            )
            failure.culprit = self.title
            raise failure
        return result

    def result_fault(self, result: Any, shape: tuple[int, ...]) -> str:
        """What is wrong with the form of a result, or ""."""
        if not isinstance(result, np.ndarray) or result.shape != shape:
            return "did not return an array of the same shape"
        if self.is_endpoint and result.dtype.kind not in "bui":
            return f"returned {result.dtype}, not integer labels"
        if not self.is_endpoint and result.dtype != np.uint8:
            return f"returned {result.dtype}, not uint8"
        return ""

    def cost_of(self, parameters: Mapping[str, Any]) -> float:
        """Roughly the milliseconds that a megapixel takes."""
        return _called(self.cost, parameters)

    def reach_of(self, parameters: Mapping[str, Any]) -> int | None:
        """How far away a pixel can change the result, or None if from anywhere."""
        return _called(self.reach, parameters)

    def phrase_of(self, parameters: Mapping[str, Any]) -> str:
        """The template that says what it finds, or "". See `phrases`."""
        return _called(self.phrase, parameters)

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
            return getattr, (self.function, "declaration")
        import cloudpickle  # A worker cannot import a plug-in file or a notebook's cell.

        return _restore, (
            type(self),
            cloudpickle.dumps([getattr(self, f.name) for f in fields(self)]),
        )


def _called(value: Any, parameters: Mapping[str, Any]) -> Any:
    """A constant, or a function of whichever parameters it names."""
    if not callable(value):
        return value
    names = value.__code__.co_varnames[: value.__code__.co_argcount]
    return value(*(parameters[name] for name in names))


def _restore(kind: type[Operator], pickled: bytes) -> Operator:
    return kind(*pickle.loads(pickled))
