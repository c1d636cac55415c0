"""Decoding a large TIFF a band at a time, so that it is never in memory as a whole."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffFileError

from cgplex.dataset.options import ReadOptions
from cgplex.io.channels import has_alpha
from cgplex.io.images import read_plane
from cgplex.io.libtiff import use_libtiff
from cgplex.io.rasters import Channels, Raster
from cgplex.io.source import Header, Source
from cgplex.io.tiles import Tiling


def read_in_bands(path: Path, source: Source, tiling: Tiling) -> Raster | None:
    """What `read_plane` gives, or None if the file is not a TIFF of one upright plane."""
    try:
        tiff = TiffFile(path)
    except TiffFileError:
        return None
    with tiff:
        pages = _pages(tiff, source.header)
        if not pages:
            return None
        source.check_size(planes=1)
        key, stored = pages[0].keyframe, None
        opaque = source.alpha is None
        for rows in tiling.bands(source.header.shape[1:], 1 if key.is_final else _segment(key)[0]):
            parts = [part for page in pages for part in _samples(page, rows, tiling)]
            band = _intensities(source, parts[0] if len(parts) == 1 else np.dstack(parts))
            if stored is None:
                stored = tiling.empty((source.header.height, *band.shape[1:]), band.dtype)
            stored[rows] = band
            opaque = opaque and has_alpha(band)
    assert stored is not None
    return Channels(stored, tuple(range(stored.shape[2] - 1))) if opaque else stored


def _pages(tiff: TiffFile, header: Header) -> list[Any]:
    """The pages that hold the plane's channels, or none if they are laid out in another way."""
    if header.planes > 1 or header.orientation != 1:
        return []
    pages: list[Any] = list(tiff.series[0])
    if any(page is None or page.parent is not tiff for page in pages):
        return []
    key = pages[0].keyframe
    found = key.imagedepth, key.imagelength, key.imagewidth, key.samplesperpixel * len(pages)
    return pages if found == header.shape and key.photometric != PHOTOMETRIC.SEPARATED else []


def _intensities(source: Source, samples: np.ndarray) -> np.ndarray:
    """Read a band as a file of its own would be. One band cannot tell what is opaque alpha."""
    header = replace(source.header, height=len(samples))
    band = replace(source, header=header, decode=lambda _: samples, alpha=bool(source.alpha))
    return read_plane(band, 0, ReadOptions())


def _segment(key: Any) -> tuple[int, int]:
    """The height and width of a tile or strip."""
    return (key.tilelength, key.tilewidth) if key.is_tiled else (key.rowsperstrip, key.imagewidth)


def _samples(page: Any, rows: slice, tiling: Tiling) -> np.ndarray:
    """(separate samples, rows, width, interleaved samples)."""
    key, file = page.keyframe, page.parent.filehandle
    separate, _, height, width, interleaved = key.shaped
    band = np.zeros((separate, rows.stop - rows.start, width, interleaved), key.dtype)
    if key.is_final:
        stored = key.dtype.newbyteorder(page.parent.byteorder)
        for sample, part in enumerate(band):
            file.seek(page.dataoffsets[0] + (sample * height + rows.start) * part[0].nbytes)
            part[:] = np.frombuffer(_read(file, part.nbytes), stored).reshape(part.shape)
        return band

    tall, wide = _segment(key)
    down, across = math.ceil(height / tall), math.ceil(width / wide)
    numbers = np.arange(separate * down * across).reshape(separate, down, across)
    numbers = numbers[:, rows.start // tall : math.ceil(rows.stop / tall)]
    segments = [(_encoded(page, number), number) for number in numbers.ravel().tolist()]
    use_libtiff(key)
    decode = partial(key.decode, jpegtables=page.jpegtables, jpegheader=key.jpegheader)
    for pixels, (sample, _, top, left, _), _ in tiling.map(lambda pair: decode(*pair), segments):
        place = band[sample, top - rows.start :, left:][:tall, :wide]
        place[:] = key.nodata if pixels is None else pixels[0, : len(place), : place.shape[1]]
    return band


def _encoded(page: Any, number: int) -> bytes | None:
    if number >= len(page.dataoffsets):
        raise ValueError("some of its strips or tiles are missing")
    file, offset = page.parent.filehandle, page.dataoffsets[number]
    if not (offset and page.databytecounts[number]):
        return None
    file.seek(offset)
    return _read(file, page.databytecounts[number])


def _read(file: Any, size: int) -> bytes:
    if file.tell() + size > file.size:
        raise ValueError("it ends before its pixels do")
    return file.read(size)
