"""TIFF files: plain, ImageJ hyperstacks and OME."""

import math
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT, TiffFile

from cgplex.dataset.orientation import upright_size
from cgplex.errors import CgplexError
from cgplex.io.source import UNSURE_AXES, Header, Source
from cgplex.io.tiff_planes import StoredPlane, locate_plane
from cgplex.io.units import converted, unit_symbol

# tifffile logs these and carries on, with planes left out or filled with zeros.
_DATA_LOSS = re.compile(
    "invalid (page offset|offset to)|corrupted (file|tag list of)"
    "|are zeroed|is missing|missing data"
)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_COARSEST_CALIBRATION_UM = 20
"""Resolution tags that give larger pixels describe a screen or a printer, up to 1,200 dpi."""


def tiff_source(path: Path, tiff: TiffFile, axes: str | None, logged: list[str]) -> Source:
    """Describe an open TIFF. `axes` serves where the file does not name its own."""
    _check_page_chain(tiff)
    parts = _parts(path, tiff)
    for line in filter(_DATA_LOSS.search, logged):
        raise ValueError(re.sub(r"<.*?> ", "", line))
    series, page = parts[0], parts[0].keyframe
    _check_samples(path, page)
    shape, stated = series.shape, series.axes
    if series.kind == "shaped" and stated == "SYX":
        stated = "QYX"  # tifffile's own guess for any array of three or four planes
    if len(parts) > 1:
        shape, stated = (len(parts), *shape), "Q" + stated
    named, unnamed = _name_axes(shape, stated, None if axes == UNSURE_AXES else axes)
    stack = [i for i, axis in enumerate(named) if axis not in "YXCS" and shape[i] > 1]
    colour = [i for i, axis in enumerate(named) if axis in "CS"]
    if axes == UNSURE_AXES and not colour and any(named[i] in "QI" for i in stack):
        raise CgplexError(
            f"{path}: does not say whether its {math.prod(shape[:-2])} pages are channels or "
            "planes, and `channels` picks among channels. Save it as an ImageJ hyperstack or "
            "OME-TIFF, or train with `axes='CYX'` or `axes='ZYX'`."
        )
    paged = [i for i, axis in enumerate(named[: named.index("Y")]) if axis != "S" and shape[i] > 1]
    order = [*stack, named.index("Y"), named.index("X"), *colour]
    order += [i for i in range(len(shape)) if i not in order]
    height, width = shape[named.index("Y")], shape[named.index("X")]
    stack_shape = tuple(shape[i] for i in stack)
    if not math.prod(shape):
        raise ValueError("it holds no pixels")

    def locate(index: int) -> StoredPlane:
        where = [slice(None)] * len(shape)
        for axis, at in zip(stack, np.unravel_index(index, stack_shape), strict=True):
            where[axis] = slice(at, at + 1)
        return locate_plane(parts, where, order, (height, width))

    orientation = page.tags.valueof("Orientation", 1)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    pixel_size, unit = _calibration(tiff, page)
    header = Header(
        *upright_size(height, width, orientation),
        math.prod(shape[i] for i in colour),
        np.dtype(np.uint8 if series.dtype == bool else series.dtype).newbyteorder("="),
        stack_shape=stack_shape,
        stack_axes="".join("T" if named[i] == "T" else "Z" for i in stack),
        pixel_size=pixel_size[::-1] if pixel_size and orientation > 4 else pixel_size,
        unit=unit,
        page_axes="".join(named[i] if named[i] in "TC" else "Z" for i in paged),
        page_shape=tuple(shape[i] for i in paged),
        is_hyperstack=len(paged) > 1 and (tiff.is_imagej or tiff.is_ome),
        orientation=orientation,
        unnamed_axis=unnamed,
    )
    return Source(
        str(path),
        header,
        lambda index: locate(index).read(),
        locate=lambda index: locate(index).read,
        palette=_palette(series) if header.channels == 1 else None,
        alpha=_alpha(series, named),
        imagej=tiff.is_imagej,
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE and series.dtype.kind == "u",
        lossy=page.compression in _JPEG,
    )


def _check_page_chain(tiff: TiffFile) -> None:
    """Each page points to the next, and tifffile would follow a circle until memory runs out."""
    file, form, seen = tiff.filehandle, tiff.tiff, set()

    def number(at: int, size: int) -> int:
        if at + size > file.size:  # tifffile would take the file's last bytes for a pointer.
            raise ValueError("it ends before its list of pages does")
        file.seek(at)
        return int.from_bytes(file.read(size), "little" if tiff.byteorder == "<" else "big")

    page = number(8 if tiff.is_bigtiff else 4, form.offsetsize)
    while page:
        if page in seen:
            raise ValueError("its pages run in a circle")
        seen.add(page)
        tags = number(page, form.tagnosize)
        page = number(page + form.tagnosize + tags * form.tagsize, form.offsetsize)


def _parts(path: Path, tiff: TiffFile) -> list[Any]:
    """The series that make up the image: those of one shape, without the previews."""
    if not tiff.series:
        raise ValueError("it holds no image")
    first = tiff.series[0]
    parts = []
    for series in tiff.series:
        if (series.shape, series.dtype) == (first.shape, first.dtype):
            parts.append(series)
        elif not _is_preview(series, first):
            raise CgplexError(
                f"{path}: holds images of different sizes or types, {first.dtype} {first.shape} "
                f"and {series.dtype} {series.shape}. Save each in a file of its own."
            )
    return parts


def _is_preview(series: Any, main: Any) -> bool:
    named = re.search("thumbnail|label|macro|overview", series.name, re.I)
    return bool(named or series.keyframe.is_reduced or series.size * 16 <= main.keyframe.size)


def _check_samples(path: Path, page: Any) -> None:
    plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
    readable = (
        page.photometric in plain
        or (page.photometric == PHOTOMETRIC.YCBCR and page.compression in _JPEG)
        or (page.photometric == PHOTOMETRIC.SEPARATED and page.dtype == np.uint8)
    )
    if not readable or page.dtype is None or page.dtype.kind not in "buif":
        model = getattr(page.photometric, "name", page.photometric)
        raise CgplexError(f"{path}: holds {model} {page.dtype} samples. Save it as grey or RGB.")


def _name_axes(shape: tuple[int, ...], stated: str, given: str | None) -> tuple[str, int]:
    """A letter for each axis, and the length of a lone axis whose meaning is not stated."""
    if set(stated) & set("CS") or not set(stated) & set("QI"):
        return stated, 0
    # An array saved with its channels last is stored as a pile of very narrow pages.
    channels_last = shape[-1] <= 16 and 2 * shape[-1] <= min(shape[-3:-1])
    unnamed = shape[0] if len(shape) == 3 and not channels_last else 0
    if given and len(given) == len(shape) and (given.endswith("C") or not channels_last):
        return given, unnamed
    if channels_last:
        return "Z" * (len(shape) - 3) + "YXC", 0
    if shape[-3] <= 4 and stated[-3] in "QI":
        return stated[:-3] + "CYX", unnamed
    return stated, unnamed


def _palette(series: Any) -> np.ndarray | None:
    page, palette = series.keyframe, np.zeros((256, 3), np.uint8)
    if page.photometric == PHOTOMETRIC.MINISWHITE and page.dtype == bool:
        palette[0] = 255
        return None if series.kind == "shaped" else palette  # tifffile marks every bool array so.
    if page.photometric != PHOTOMETRIC.PALETTE or page.dtype != np.uint8 or page.colormap is None:
        return None
    entries = page.colormap.T[:256]
    palette[: len(entries)] = entries >> 8 if entries.max() > 255 else entries
    return palette


def _alpha(series: Any, axes: str) -> bool | None:
    if axes[-1] not in "SC" and "S" not in axes:
        return False
    declared = set(series.keyframe.extrasamples) & {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}
    # tifffile declares the last of any four channels to be alpha, so there it may be a stain.
    trusted = series.kind != "shaped" and series.dtype == np.uint8 and "C" not in axes
    return True if declared and trusted and series.keyframe.samplesperpixel in (2, 4) else None


def _calibration(tiff: TiffFile, page: Any) -> tuple[tuple[float, float] | None, str | None]:
    """The pixel's height and width, and their unit."""
    try:
        y, x, unit = _ome_pixel(tiff) if tiff.is_ome else _tagged_pixel(tiff, page)
    except (KeyError, TypeError, ValueError, ZeroDivisionError, ElementTree.ParseError):
        return None, None
    if unit.lower() in ("", "pixel", "pixels") or not (0 < y < math.inf and 0 < x < math.inf):
        return None, None
    return (y, x), unit


def _ome_pixel(tiff: TiffFile) -> tuple[float, float, str]:
    pixels = ElementTree.fromstring(tiff.ome_metadata or "").find(".//{*}Pixels")
    facts = {} if pixels is None else pixels.attrib
    y_unit, unit = (unit_symbol(facts.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "YX")
    y, x = (float(facts[f"PhysicalSize{axis}"]) for axis in "YX")
    return converted(y, y_unit, unit), x, unit


def _tagged_pixel(tiff: TiffFile, page: Any) -> tuple[float, float, str]:
    ratios = [page.tags[name].value for name in ("YResolution", "XResolution")]
    y, x = (length / pixels for pixels, length in ratios)
    facts = tiff.imagej_metadata or {}
    if unit := unit_symbol(str(facts.get("unit", ""))):
        y = converted(y, unit_symbol(str(facts.get("yunit") or unit)), unit)
    if unit and unit != "inch":
        return y, x, unit
    per_unit = {RESUNIT.INCH: 25_400, RESUNIT.CENTIMETER: 10_000, RESUNIT.MILLIMETER: 1000}
    scale = 25_400 if unit else (per_unit | {RESUNIT.MICROMETER: 1})[page.resolutionunit]
    return y * scale, x * scale, "µm" if x * scale < _COARSEST_CALIBRATION_UM else ""
