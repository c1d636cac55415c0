"""How a large image is divided, and where its planes are kept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cgplex.io.rasters import DiskRaster, Raster, spans
from cgplex.workers import Workers

R = TypeVar("R")


@dataclass(frozen=True)
class Tiling:
    jobs: int = 1
    scratch: Path | None = None
    """The folder for planes of over `large_pixels`. Without one they stay in memory."""
    side_px: int = 1024
    large_pixels: int = 32_000_000

    def divides(self, shape: tuple[int, ...]) -> bool:
        """Operators pad a plane, so a thin one takes the memory of one many rows thick."""
        thinnest = self.side_px // 32
        return max(shape[0], thinnest) * max(shape[1], thinnest) > 4 * self.side_px**2

    def is_large(self, shape: tuple[int, ...]) -> bool:
        return shape[0] * shape[1] > self.large_pixels

    def bands(self, shape: tuple[int, ...], multiple: int = 1) -> list[slice]:
        """Bands of rows, each of about a tile's area."""
        return spans(shape[0], max(self.side_px**2 // shape[1] // multiple, 1) * multiple)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray | DiskRaster:
        if self.scratch and self.is_large(shape):
            return DiskRaster(shape, dtype, self.scratch)
        return np.empty(shape, dtype)

    def keep(self, array: np.ndarray) -> Raster:
        """The array, moved to disk if it is large."""
        if not (self.scratch and self.is_large(array.shape)):
            return array
        stored = self.empty(array.shape, array.dtype)
        for rows in self.bands(array.shape):
            stored[rows] = array[rows]
        return stored

    def map(self, function: Callable[[Any], R], items: Sequence[Any]) -> Iterator[R]:
        with Workers(min(self.jobs, len(items)), threads=True) as workers:
            yield from workers.map(function, items)
