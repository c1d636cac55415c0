"""What is known about an endpoint. The rest of cgplex goes by this, and never by a name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from cgplex.errors import CgplexError
from cgplex.operators import Operator

MAX_FITTED_VALUES = 1_000_000

Role = Literal["cut", "split", "margin", "classes", "ordered classes", "vote"]
"""What cgplex itself uses an endpoint for. Each role has one for masks and one for objects at most.

- cut: the plainest, with a `level` and perhaps `bright`. For masks, the search solves those.
- split: divides touching objects, and is their default.
- margin: what a class's evidence passes through on its way to the join.
- classes, ordered classes, vote: join the results of earlier endpoints. There is one for each
  class, in any order or by precedence, or one for each member of an ensemble.
"""
CLASS_JOINS = "classes", "ordered classes"
JOINS = *CLASS_JOINS, "vote"


class Radii(NamedTuple):
    """Of discs as large as a small, a usual and a large training object, in pixels."""

    small: float
    usual: float
    large: float


class Part(NamedTuple):
    """One call of an endpoint that runs in parts. `reach` is as for an operator."""

    name: str
    function: Callable[..., np.ndarray]
    inputs: tuple[str, ...]
    reach: int | None


@dataclass(frozen=True)
class Fitted:
    """An argument of an endpoint that is an array, worked out from the training images.

    `fit(planes, labels)` gets a list of the endpoint's input planes for each image, and a list of
    the images' labels, with -1 where they are ignored. It may also name tuned parameters.
    """

    fit: Callable[..., np.ndarray]


@dataclass(frozen=True)
class StoredArray:
    """A fitted array as a plain value, which can be compared and hashed."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes = field(repr=False)

    @classmethod
    def of(cls, array: np.ndarray) -> "StoredArray":
        return cls(array.dtype.name, array.shape, array.astype(array.dtype.name).tobytes())

    @cached_property
    def array(self) -> np.ndarray:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Endpoint(Operator):
    """A function of full-sized planes that returns labels. See `endpoint` for the fields."""

    fitted: Mapping[str, Fitted] = field(default_factory=dict)
    gives_objects: bool = True
    serves_as: Role | None = None
    first_guess: Callable[[Radii], Mapping[str, Any]] | None = None
    scaled_lengths: tuple[str, ...] | None = None
    scaled_areas: tuple[str, ...] = ()
    unfiltered: Callable[..., tuple[np.ndarray, Mapping[str, np.ndarray]]] | None = None
    in_parts: Callable[[str, Sequence[str]], Sequence[Part]] | None = None

    is_endpoint: ClassVar[bool] = True

    @property
    def joins(self) -> bool:
        """Whether it reads any number of earlier endpoints' results, and no planes."""
        return self.serves_as in JOINS

    @property
    def is_solved(self) -> bool:
        return self.serves_as == "cut" and not self.gives_objects

    def fit(
        self,
        planes: Sequence[Sequence[np.ndarray]],
        labels: Sequence[np.ndarray],
        parameters: Mapping[str, Any],
    ) -> dict[str, np.ndarray]:
        """The value of each fitted argument."""
        state = {}
        for key, declared in self.fitted.items():
            code = declared.fit.__code__
            named = {name: parameters[name] for name in code.co_varnames[2 : code.co_argcount]}
            array = np.asarray(declared.fit(planes, labels, **named))
            is_numeric = array.dtype.kind in "buif" and np.isfinite(array).all()
            if not (is_numeric and 0 < array.size <= MAX_FITTED_VALUES):
                raise CgplexError(
                    f"'{self.name}': {key} must be fitted as an array of 1 to "
                    f"{MAX_FITTED_VALUES:,} finite numbers."
                )
            state[key] = array
        return state
