"""Mask files: PNG where that can hold the result, and TIFF otherwise."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cgplex.io.rasters import Raster
from cgplex.io.source import Header
from cgplex.io.tiles import Tiling
from cgplex.io.units import imagej_unit
from cgplex.prediction.options import PixelSize

_MAX_PNG_SIDE_PX = 1_000_000
_MAX_PLAIN_TIFF_BYTES = 2**32 - 2**25


class MaskStack:
    """Gathers the planes of one result, on disk if they are many or large."""

    def __init__(self, header: Header, tiling: Tiling) -> None:
        self._header, self._tiling = header, tiling
        self._rows: Any = None

    def put(self, index: int, plane: Raster) -> None:
        planes, height, width, _ = self._header.shape
        if planes == 1:
            self._rows = plane
            return
        if self._rows is None:
            self._rows = self._tiling.empty((planes * height, width), plane.dtype)
        for rows in self._tiling.bands(plane.shape):
            self._rows[index * height + rows.start : index * height + rows.stop] = plane[rows]

    def write(self, path: Path, pixel: PixelSize | None) -> str:
        """Write the file, and return the suffix that its format calls for."""
        dtype, header = self._stored_dtype(), self._header
        fits = dtype.itemsize <= 2 and max(header.height, header.width) <= _MAX_PNG_SIDE_PX
        if fits and not header.stack_shape:
            path.write_bytes(cv2.imencode(".png", next(self._planes(dtype)))[1].data)
            return ".png"
        self._write_tiff(path, dtype, pixel)
        return ".tif"

    def _stored_dtype(self) -> np.dtype:
        """Labels take 16 bits, or 32 if they must."""
        if self._rows.dtype.itemsize <= 2:
            return self._rows.dtype
        bands = (self._rows[rows] for rows in self._tiling.bands(self._rows.shape))
        fits = all(band.min() >= 0 and band.max() < 2**16 for band in bands)
        return np.dtype(np.uint16) if fits else self._rows.dtype

    def _planes(self, dtype: np.dtype) -> Iterator[np.ndarray]:
        planes, height, width, _ = self._header.shape
        for top in range(0, planes * height, height):
            plane = np.empty((height, width), dtype)
            for rows in self._tiling.bands(plane.shape):
                plane[rows] = self._rows[top + rows.start : top + rows.stop]
            yield plane

    def _write_tiff(self, path: Path, dtype: np.dtype, pixel: PixelSize | None) -> None:
        from tifffile import imwrite

        header, axes = self._header, self._header.stack_axes + "YX"
        is_big = math.prod(self._rows.shape) * dtype.itemsize > _MAX_PLAIN_TIFF_BYTES
        imagej = axes in ("ZYX", "TYX", "TZYX") and dtype.itemsize <= 2 and not is_big
        metadata, resolution = {"axes": axes}, None
        if imagej and pixel:
            metadata["unit"] = imagej_unit(pixel.unit)
            resolution = 1 / pixel.width, 1 / pixel.height
        imwrite(
            path,
            self._planes(dtype),
            shape=(*header.stack_shape, header.height, header.width),
            dtype=dtype,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            maxworkers=self._tiling.jobs,
            imagej=imagej,
            bigtiff=is_big,
            metadata=metadata,
            resolution=resolution,
        )
