"""A first look at each pair: everything is decoded once, and only a summary is kept."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cgplex.dataset.annotations import is_mask_file, open_annotation
from cgplex.dataset.labkit import read_labkit_legend
from cgplex.dataset.marks import Inventory, Marks
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.pairs import Pair
from cgplex.dataset.shelf import Shelf
from cgplex.dataset.under import Under, look_under
from cgplex.errors import CgplexError
from cgplex.io.channels import is_grey
from cgplex.io.decoding import decoding
from cgplex.io.images import image_axes, open_image, read_plane
from cgplex.io.source import Header, Source

_MOST_UNNAMED_CHANNELS = 8


@dataclass(frozen=True)
class Plane:
    index: int
    channels: int
    """1 also for grey that is stored as RGB."""
    dtype: str
    value_range: tuple[float, float]
    digest: bytes
    stock: Inventory
    marks: Callable[[], Marks]
    source: Source | None
    """For a plane of a stack, the short way to it."""
    under: Under | None


@dataclass(frozen=True)
class Surveyed:
    pair: Pair
    header: Header
    planes: tuple[Plane, ...]
    remarks: Counter[str]
    classes: frozenset[str]


def planes_of(surveyed: Iterable[Surveyed]) -> list[Plane]:
    return [plane for item in surveyed for plane in item.planes]


def survey(options: ReadOptions, shelf: Shelf, pair: Pair) -> Surveyed | list[str]:
    """The summary of a pair, or what is wrong with its two files."""
    problems, shelved, seen, under = [], {}, [], {}
    try:
        with open_image(pair.image, image_axes(options)) as source:
            header = source.header
            source.check_size(planes=1)
            count = 1 if options.project else header.planes
            try:
                legend = read_labkit_legend(pair.annotation)
                with open_annotation(pair, header, options) as annotation:
                    for at in annotation.planes:
                        marks = annotation.marks(at)
                        if legend:
                            marks = legend.apply(marks, options, annotation.remarks)
                        shelved[at] = marks.inventory, shelf.put(marks)
            except CgplexError as error:
                problems.append(str(error))
            for at in range(count):
                pixels = read_plane(source, at, options)
                pixels = np.ascontiguousarray(pixels[..., :1] if is_grey(pixels) else pixels)
                seen.append(_look(pixels))
                if at in shelved:
                    under[at] = look_under(pixels, *shelved[at])
            ways = [source.detached(at) if count > 1 else None for at in range(count)]
    except CgplexError as error:
        problems.insert(0, str(error))
    if problems:
        return problems
    planes = tuple(Plane(at, *seen[at], *shelved[at], ways[at], under[at]) for at in shelved)
    classes = legend.names if legend else annotation.classes
    return Surveyed(pair, header, planes, +annotation.remarks, classes)


def read_pixels(pair: Pair, index: int, source: Source | None, options: ReadOptions) -> np.ndarray:
    """Read a surveyed plane's image again. `source` is that of its `Plane`."""
    if source:
        with decoding(source.name, "an image"):
            return read_plane(source, index, options)
    with open_image(pair.image, image_axes(options)) as opened:
        return read_plane(opened, index, options)


def _look(pixels: np.ndarray) -> tuple[int, str, tuple[float, float], bytes]:
    digest = hashlib.sha256(f"{pixels.dtype} {pixels.shape}".encode())
    digest.update(pixels.data)
    finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
    value_range = (finite.min().item(), finite.max().item()) if finite.size else (0, 0)
    return pixels.shape[2], pixels.dtype.name, value_range, digest.digest()


def axes_from_mask(pair: Pair, options: ReadOptions) -> str | None:
    """Where a TIFF does not name its third axis: planes if its mask has as many, else channels."""
    try:
        with open_image(pair.image) as image:
            length = image.header.unnamed_axis
        if not length or not isinstance(pair.annotation, Path) or not is_mask_file(pair.annotation):
            return None
        with open_image(pair.annotation, "ZYX") as mask:
            planes = mask.header.planes
    except CgplexError:
        return None  # The survey reports it.
    if planes == length:
        return "ZYX"
    if options.channels and length <= 4:
        return None  # Channels anyway. Stored in a model, CYX would make channels of any stack.
    return "CYX" if planes == 1 and length <= _MOST_UNNAMED_CHANNELS else None
