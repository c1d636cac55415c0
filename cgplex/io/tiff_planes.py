"""Reading one plane of a TIFF by its place in the file.

tifffile finds a plane only after it has listed all pages. Training reads single planes in many
processes, so the place is found once, and travels with the sample.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from cgplex.io.axes import Axes
from cgplex.io.libtiff import use_libtiff

_Read = Callable[[], np.ndarray]
_Cut = tuple[slice, ...]


def locate_plane(parts: Sequence[Any], axes: Axes, index: int) -> _Read:
    """A function that reads one plane. Of several tifffile series, the first axis picks."""
    where, is_cmyk = axes.where(index), parts[0].keyframe.photometric == PHOTOMETRIC.SEPARATED
    if len(parts) == 1:
        return partial(_plane, _locate(parts[0], where), axes, is_cmyk)
    cuts = [_locate(series, where[1:]) for series in parts[where[0]]]
    return partial(_plane, partial(_stacked, cuts), axes, is_cmyk)


def check_segments(page: Any) -> None:
    """tifffile would fill what is missing with zeros."""
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size:
        raise ValueError("it ends before its pixels do")
    if len(page.dataoffsets) < math.prod(page.keyframe.chunked):
        raise ValueError("some of its strips or tiles are missing")


def _locate(series: Any, where: _Cut) -> _Read:
    shape, file = series.shape, series.parent
    if series.dataoffset is not None:  # ImageJ lists only the first page of a large stack.
        stored = series.dtype.newbyteorder(file.byteorder)
        return partial(_mapped, file.filehandle.path, stored, series.dataoffset, shape, where)
    split = next((i for i in range(len(shape)) if math.prod(shape[i:]) == series.keyframe.size), 0)
    numbers = np.arange(math.prod(shape[:split])).reshape(shape[:split])[where[:split]]
    pages = [series[number] for number in numbers.flat]
    if any(page is None for page in pages):
        raise ValueError("a plane is missing")
    reads = [partial(_page, page.parent.filehandle.path, page.offset) for page in pages]
    return partial(_folded, reads, (*numbers.shape, *shape[split:]), where[split:])


def _mapped(
    path: str, dtype: np.dtype, offset: int, shape: tuple[int, ...], where: _Cut
) -> np.ndarray:
    return np.array(np.memmap(path, dtype, "r", offset, shape)[where])


def _page(path: str, offset: int) -> np.ndarray:
    with TiffFile(path) as tiff:
        tiff.filehandle.seek(offset)
        page = TiffPage(tiff, index=0)
        check_segments(page)
        use_libtiff(page)
        return page.asarray(maxworkers=1)


def _stacked(reads: Sequence[_Read]) -> np.ndarray:
    return reads[0]()[None] if len(reads) == 1 else np.stack([read() for read in reads])


def _folded(pages: Sequence[_Read], shape: tuple[int, ...], where: _Cut) -> np.ndarray:
    return _stacked(pages).reshape(shape)[..., *where]


def _plane(read: _Read, axes: Axes, is_cmyk: bool) -> np.ndarray:
    pixels = axes.arranged(read())
    if not is_cmyk:
        return pixels
    paper = 255 - pixels.astype(np.uint16)
    return (paper[..., :3] * paper[..., 3:4] // 255).astype(np.uint8)
