"""Where one plane of a TIFF lies, so that it can be read without walking through the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from cgplex.io.libtiff import use_libtiff


@dataclass(frozen=True)
class _Raw:
    """An uncompressed array. ImageJ lists only the first page of a large one."""

    path: str
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]

    def read(self) -> np.ndarray:
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)


@dataclass(frozen=True)
class _Pages:
    """Some pages, each as its file and the offset of its tags, that fold into `shape`."""

    places: tuple[tuple[str, int], ...]
    shape: tuple[int, ...]

    def read(self) -> np.ndarray:
        pages = [_read_page(*place) for place in self.places]
        return (pages[0] if len(pages) == 1 else np.stack(pages)).reshape(self.shape)


@dataclass(frozen=True)
class StoredPlane:
    """`blocks`, stacked and cut by `where`, hold the plane with its axes in another `order`."""

    blocks: tuple[_Raw | _Pages, ...]
    where: tuple[slice, ...]
    order: tuple[int, ...]
    size: tuple[int, int]
    is_cmyk: bool

    def read(self) -> np.ndarray:
        """(height, width, channels)."""
        cuts = [block.read()[self.where] for block in self.blocks]
        # What is mapped must be copied, and a large decoded page must not be.
        is_own = len(cuts) == 1 and not isinstance(cuts[0], np.memmap)
        pixels = cuts[0][None] if is_own else np.array(cuts)
        pixels = pixels if pixels.ndim == len(self.order) else pixels[0]
        pixels = pixels.transpose(self.order).reshape(*self.size, -1)
        return _from_cmyk(pixels) if self.is_cmyk else pixels


def locate_plane(
    parts: Sequence[Any], where: Sequence[slice], order: Sequence[int], size: tuple[int, int]
) -> StoredPlane:
    """Find `array[where]`. Where there are several series, the first axis runs over them."""
    if len(parts) > 1:
        parts, where = parts[where[0]], where[1:]
    blocks, cuts = zip(*(_block(series, tuple(where)) for series in parts), strict=True)
    is_cmyk = parts[0].keyframe.photometric == PHOTOMETRIC.SEPARATED
    return StoredPlane(blocks, cuts[0], tuple(order), size, is_cmyk)


def _block(series: Any, where: tuple[slice, ...]) -> tuple[_Raw | _Pages, tuple[slice, ...]]:
    """The least that must be read of a series, and what is left to cut from that."""
    shape, file = series.shape, series.parent
    if series.dataoffset is not None:
        stored = series.dtype.newbyteorder(file.byteorder)
        return _Raw(file.filehandle.path, series.dataoffset, stored, shape), where
    page_size = series.keyframe.size
    split = next((i for i in range(len(shape)) if math.prod(shape[i:]) == page_size), 0)
    ranges = [range(length)[cut] for length, cut in zip(shape[:split], where, strict=False)]
    numbers = np.ravel_multi_index(np.ix_(*ranges), shape[:split]) if split else 0
    pages = [series[int(number)] for number in np.ravel(numbers)]
    if any(page is None for page in pages):
        raise ValueError("a plane is missing")
    places = tuple((page.parent.filehandle.path, page.offset) for page in pages)
    block = _Pages(places, (*map(len, ranges), *shape[split:]))
    return block, (slice(None),) * split + where[split:]


def _read_page(path: str, offset: int) -> np.ndarray:
    with TiffFile(path) as tiff:
        tiff.filehandle.seek(offset)
        page = TiffPage(tiff, index=0)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if max(ends) > tiff.filehandle.size:
            raise ValueError("it ends before its pixels do")
        if len(page.dataoffsets) < math.prod(page.chunked):
            raise ValueError("some of its strips or tiles are missing")
        use_libtiff(page)
        return page.asarray(maxworkers=1)


def _from_cmyk(inks: np.ndarray) -> np.ndarray:
    paper = 255 - inks.astype(np.uint16)
    return (paper[..., :3] * paper[..., 3:4] // 255).astype(np.uint8)
