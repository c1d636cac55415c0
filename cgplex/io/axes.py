"""Cutting planes out of an array whose axes have names."""

import math
from typing import Any

import numpy as np

from cgplex.io.orientation import upright_size
from cgplex.io.source import Header


class Axes:
    """A letter for each axis: Y, X, C or S for channels, T for time and any other for depth."""

    def __init__(self, letters: str, shape: tuple[int, ...]) -> None:
        self._letters, self._shape = letters, shape
        self._stack = [i for i, axis in enumerate(letters) if axis not in "YXCS" and shape[i] > 1]
        self._colour = [i for i, axis in enumerate(letters) if axis in "CS"]
        self._plane = [letters.index("Y"), letters.index("X")]
        last = [*self._plane, *self._colour]
        self._order = [*(i for i in range(len(shape)) if i not in last), *last]

    def header(self, dtype: np.dtype, orientation: int = 1, **metadata: Any) -> Header:
        """The header of such an array. `metadata` fills its other fields."""
        height, width = self._lengths(self._plane)
        return Header(
            *upright_size(height, width, orientation),
            math.prod(self._lengths(self._colour)),
            np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("="),
            stack_shape=self._lengths(self._stack),
            stack_axes="".join("T" if self._letters[i] == "T" else "Z" for i in self._stack),
            orientation=orientation,
            **metadata,
        )

    def where(self, index: int) -> tuple[slice, ...]:
        """The cut that holds a plane with all its channels."""
        place = np.unravel_index(index, self._lengths(self._stack))
        cuts = {axis: slice(at, at + 1) for axis, at in zip(self._stack, place, strict=True)}
        return tuple(cuts.get(axis, slice(None)) for axis in range(len(self._shape)))

    def arranged(self, cut: np.ndarray) -> np.ndarray:
        """Such a cut as (height, width, channels)."""
        return cut.transpose(self._order).reshape(*self._lengths(self._plane), -1)

    def _lengths(self, axes: list[int]) -> tuple[int, ...]:
        return tuple(self._shape[axis] for axis in axes)
