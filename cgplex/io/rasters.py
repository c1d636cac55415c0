"""Images that are read and written a band of rows at a time, in memory or on disk."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from cgplex.errors import CgplexError


class Raster(Protocol):
    """An array, or anything else that gives some of its rows as one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


class DiskRaster:
    """An array in a nameless file, which vanishes with it or with the process.

    It is not mapped: mapped pages count as the process's memory, and a full disk would kill it.
    """

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, folder: Path) -> None:
        self.shape, self.dtype, self._folder = shape, dtype, folder
        self._row_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._lock = threading.Lock()
        with self._access():
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def __getitem__(self, rows: slice, /) -> np.ndarray:
        top, bottom, _ = rows.indices(self.shape[0])
        band = np.empty((bottom - top, *self.shape[1:]), self.dtype)
        with self._access():
            self._file.seek(top * self._row_bytes)
            self._file.readinto(band.data)
        return band

    def __setitem__(self, rows: slice, band: np.ndarray, /) -> None:
        data = np.ascontiguousarray(band, self.dtype).data
        with self._access():
            self._file.seek(rows.indices(self.shape[0])[0] * self._row_bytes)
            self._file.write(data)
            self._file.flush()

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except OSError as error:
            raise CgplexError(
                f"{self._folder}: cannot hold a large image's scratch files: {error.strerror}. "
                "Make room there."
            ) from error


@dataclass(frozen=True)
class Channels:
    """Some channels of an (H, W, C) raster, without a copy of it all."""

    image: Raster
    picked: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.image.shape[:2], len(self.picked)

    @property
    def dtype(self) -> np.dtype:
        return self.image.dtype

    def __getitem__(self, rows: slice, /) -> np.ndarray:
        return self.image[rows].take(self.picked, axis=2)


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices that cover `length`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def widened(span: slice, margin: int, length: int) -> slice:
    return slice(max(span.start - margin, 0), min(span.stop + margin, length))
