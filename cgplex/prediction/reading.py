"""The planes of an image to predict, one at a time and with all their channels."""

import os
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cgplex.errors import CgplexError
from cgplex.io.images import Array, image_axes, open_image, read_plane
from cgplex.io.rasters import Channels, Raster
from cgplex.io.source import Header, Source
from cgplex.io.tiles import Tiling
from cgplex.pipeline.graph import Pipeline
from cgplex.prediction.images import ImageLike, check_channels
from cgplex.prediction.options import PixelSize


@dataclass(frozen=True)
class Frame:
    """One plane of an image, or its projection."""

    header: Header
    index: int
    raw: Raster
    """(H, W, C) with every channel, since users measure stains that the model does not look at."""
    image: Raster
    """With only the model's channels."""

    @property
    def place(self) -> dict[str, int]:
        """Where it lies in its stack, as "z" and "t", counted from 0."""
        axes, shape = self.header.stack_axes, self.header.stack_shape
        place: dict[str, int] = {}
        for axis, length, at in zip(axes, shape, np.unravel_index(self.index, shape), strict=True):
            place[axis.lower()] = place.get(axis.lower(), 0) * length + int(at)
        return place

    @property
    def pixel_size(self) -> PixelSize | None:
        """The file's own, if it is calibrated."""
        size, unit = self.header.pixel_size, self.header.unit
        return PixelSize(size[1], size[0], unit) if size and unit else None


class TooLargeToShare(Exception):
    """This image should have the machine's memory and cores to itself."""


def frames(
    pipeline: Pipeline, image: ImageLike, tiling: Tiling, alone: bool = True
) -> Generator[Frame]:
    """Read as the training images were. Close the iterator if it is not used up."""
    reading = pipeline.reading
    array = Array("The image", image, 0 if reading.channels else pipeline.scaling.channels)
    given = Path(image) if isinstance(image, str | os.PathLike) else array
    with open_image(given, image_axes(reading)) as source:
        header = source.header
        if reading.project:
            header = replace(header, stack_shape=(), stack_axes="")
        must_wait = not alone and tiling.is_large((header.height, header.width))
        for index in range(0 if must_wait else header.planes):
            raw = _read(pipeline, given, source, index, tiling)
            frame = Frame(header, index, raw, _models_channels(pipeline, given, raw))
            if index < header.planes - 1:
                yield frame
    if must_wait:
        raise TooLargeToShare  # Out here, or it would be reported as damage to the file.
    del source  # With it goes the decoder's own copy of the pixels, before the work on them.
    yield frame


def _read(
    pipeline: Pipeline, given: Path | Array, source: Source, index: int, tiling: Tiling
) -> Raster:
    if isinstance(given, Path) and tiling.is_large(source.header.shape[1:]):
        from cgplex.io.large_tiff import read_in_bands

        if (raster := read_in_bands(given, source, tiling)) is not None:
            return raster
    return tiling.keep(read_plane(source, index, replace(pipeline.reading, channels=())))


def _models_channels(pipeline: Pipeline, given: Path | Array, raw: Raster) -> Raster:
    picked, count = pipeline.reading.channels, raw.shape[2]
    if picked and max(picked) >= count:
        raise CgplexError(
            f"{given}: has {count} channel(s), and the model uses channel {max(picked)}, "
            "counted from 0."
        )
    if isinstance(given, Path):
        check_channels(pipeline, given, len(picked) or count)
    return Channels(raw, picked) if picked else raw
