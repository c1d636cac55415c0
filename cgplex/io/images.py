"""Reading images as intensities."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.io.channels import channels_last, has_alpha
from cgplex.io.decoding import decoding
from cgplex.io.pictures import picture_source
from cgplex.io.source import UNSURE_AXES, Header, Source
from cgplex.messages import counted

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


@dataclass(frozen=True)
class Image:
    """A decoded file."""

    pixels: np.ndarray
    """(planes, height, width, channels) in the file's dtype: RGB order, no alpha."""
    stack_shape: tuple[int, ...] = ()
    """How the planes fold back into a stack; () for a single plane."""
    stack_axes: str = ""
    pixel_size: tuple[float, float] | None = None
    """(y, x) in `unit`, where the file is calibrated."""
    unit: str | None = None


@dataclass(frozen=True)
class Array:
    """An array that stands where a file would."""

    name: str
    pixels: Any
    channels: int = 0
    """How many it should have, if that is known. It tells which end holds them."""

    def __str__(self) -> str:
        return self.name


def read_image(
    path: PathLike, *, channels: Any = None, project: str | None = None, axes: str | None = None
) -> Image:
    """Decode a whole file, upright. The keywords are those of `ReadOptions`."""
    options = ReadOptions(channels=channels, project=project, axes=axes)
    with open_image(Path(path), image_axes(options)) as source:
        header = source.header
        planes = 1 if project else header.planes
        source.check_size(planes)
        pixels = read_plane(source, 0, options)[None]
        if planes > 1:
            first, pixels = pixels[0], np.empty((planes, *pixels.shape[1:]), pixels.dtype)
            pixels[0] = first
            for index in range(1, planes):
                pixels[index] = read_plane(source, index, options)
    stack = ((), "") if project else (header.stack_shape, header.stack_axes)
    return Image(pixels, *stack, header.pixel_size, header.unit)


def select_channels(array: np.ndarray, channels: Any = None) -> np.ndarray:
    """An array as (height, width, channels), without opaque alpha, with only `channels`."""
    with open_image(Array("The image", array)) as source:
        return read_plane(source, 0, ReadOptions(channels=channels))


def image_axes(options: ReadOptions) -> str | None:
    """What a third axis is taken for where the file does not say."""
    if options.axes or bool(options.project) == bool(options.channels):
        return options.axes
    return "ZYX" if options.project else UNSURE_AXES


@contextmanager
def open_image(image: Path | Array, axes: str | None = None) -> Iterator[Source]:
    """Open a file or an array. Whatever goes wrong while it is open is reported against it."""
    if isinstance(image, Array):
        yield _array_source(image)
        return
    with decoding(image, "an image") as logged, image.open("rb") as file:
        is_tiff = file.read(4) in _TIFF_SIGNATURES
        file.seek(0)
        if not is_tiff:
            yield picture_source(os.fspath(image), file)
            return
        from cgplex.io.tiff import TiffFile, tiff_source

        with TiffFile(file) as tiff:
            yield tiff_source(image, tiff, axes, logged)


def read_plane(source: Source, index: int, options: ReadOptions) -> np.ndarray:
    """One plane's intensities or, under `options.project`, those of the flattened stack."""
    count = source.header.planes
    if not options.project or count == 1:
        return _intensities(source, index, options.channels)
    planes = (_intensities(source, at, options.channels) for at in range(count))
    first = next(planes)
    combine = {"max": np.fmax, "min": np.fmin, "mean": np.add}[options.project]
    flat = first.astype(np.float64 if options.project == "mean" else first.dtype)
    for plane in planes:
        combine(flat, plane, out=flat)
    if options.project == "mean":
        flat = flat / count if first.dtype.kind == "f" else np.rint(flat / count)
    return flat.astype(first.dtype, copy=False)


def split_alpha(source: Source, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """A plane's colour channels, and its alpha if it has any."""
    if source.alpha or (source.alpha is None and has_alpha(pixels)):
        return pixels[..., :-1], pixels[..., -1]
    return pixels, None


def _array_source(array: Array) -> Source:
    try:
        pixels = channels_last(array.pixels, array.channels)
    except ValueError as error:
        raise CgplexError(f"{array}: {error}.") from error
    height, width, channels = pixels.shape
    header = Header(height, width, channels, pixels.dtype)
    return Source(array.name, header, lambda _: pixels, alpha=None)


def _intensities(source: Source, index: int, channels: tuple[int, ...]) -> np.ndarray:
    pixels, _ = split_alpha(source, source.plane(index))
    if source.palette is not None and not (source.imagej or is_ramp(source.palette)):
        pixels = source.palette[pixels[..., 0]]
    elif source.white_is_zero and not source.imagej:
        pixels = ~pixels
    count = pixels.shape[2]
    if channels and max(channels) >= count:
        raise CgplexError(
            f"{source.name}: has {counted(count, 'channel')}, counted from 0, "
            f"so `channels` cannot pick {max(channels)}."
        )
    return np.ascontiguousarray(pixels[..., list(channels)] if channels else pixels)


def is_ramp(palette: np.ndarray) -> bool:
    """Whether a palette only tints intensities, instead of listing the picture's colours."""
    entries = palette.astype(int)
    if (entries == entries[:, :1]).all():
        return bool((np.abs(np.diff(entries[:, 0])) == 1).all())
    steps = np.abs(np.diff(entries, axis=0)).max(axis=1)
    return bool(np.mean(steps <= 16) > 0.97 and np.mean(steps > 0) > 0.75)
