"""A TIFF's calibration and channel names: from OME's XML, ImageJ's description or the tags."""

import math
import re
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile

from cgplex.io.orientation import upright_size
from cgplex.io.units import converted, unit_symbol

_COARSEST_CALIBRATION_UM = 20
"""Resolution tags that give larger pixels describe a screen or a printer, up to 1,200 dpi."""
_TAG_UNITS = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "µm",
}
_POSITION = re.compile(r"\bc:\d+")
"""Bio-Formats labels each of ImageJ's pages with its place, as in "c:1/3 z:1/10"."""

_Lengths = dict[str, tuple[Any, str]]
"""By axis: a pixel's length as the file writes it, and the unit."""


def read_metadata(
    tiff: TiffFile, page: Any, axes: str, shape: tuple[int, ...], orientation: int
) -> dict[str, Any]:
    """Fields of `Header`. What is missing or makes no sense is left out."""
    if tiff.is_ome:
        lengths, unit, names = _from_ome(tiff)
    else:
        lengths, unit = _from_tags(tiff, page)
        names = _imagej_names(tiff, axes, shape)
    channels = math.prod(n for axis, n in zip(axes, shape, strict=True) if axis in "CS")
    fields: dict[str, Any] = {
        "channel_names": names if any(names) and len(names) == channels else ()
    }
    z, y, x = (_length(lengths, axis, unit) for axis in "ZYX")
    if y and x and unit.lower() not in ("", "pixel", "pixels"):
        pixel_size = upright_size(y, x, orientation)
        fields |= {"pixel_size": pixel_size, "z_step": z if "Z" in axes else None, "unit": unit}
    return fields


def _length(lengths: _Lengths, axis: str, unit: str) -> float | None:
    try:
        written, its_unit = lengths[axis]
        length = converted(float(written), its_unit, unit)
    except (KeyError, TypeError, ValueError):
        return None
    return length if 0 < length < math.inf else None


def _from_ome(tiff: TiffFile) -> tuple[_Lengths, str, tuple[str, ...]]:
    try:
        pixels = ElementTree.fromstring(tiff.ome_metadata or "").find(".//{*}Pixels")
    except (ElementTree.ParseError, ValueError):
        pixels = None
    if pixels is None:
        return {}, "", ()
    units = {axis: unit_symbol(pixels.get(f"PhysicalSize{axis}Unit", "µm")) for axis in "ZYX"}
    lengths = {axis: (pixels.get(f"PhysicalSize{axis}"), units[axis]) for axis in "ZYX"}
    names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
    return lengths, units["X"], names


def _from_tags(tiff: TiffFile, page: Any) -> tuple[_Lengths, str]:
    """ImageJ's unit, where it states one, overrides that of the resolution tags."""
    imagej = tiff.imagej_metadata or {}
    stated = unit_symbol(str(imagej.get("unit", "")))
    try:
        ratios = [page.tags[name].value for name in ("YResolution", "XResolution")]
        y, x = (length / pixels for pixels, length in ratios)
        unit = stated or _TAG_UNITS[page.resolutionunit]
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return {}, ""
    lengths: _Lengths = {"X": (x, unit), "Y": (y, unit)}
    if stated:
        lengths["Y"] = y, unit_symbol(str(imagej.get("yunit") or unit))
        lengths["Z"] = imagej.get("spacing"), unit_symbol(str(imagej.get("zunit") or unit))
    if stated and stated != "inch":
        return lengths, unit
    return lengths, "µm" if converted(x, unit, "µm") < _COARSEST_CALIBRATION_UM else ""


def _imagej_names(tiff: TiffFile, axes: str, shape: tuple[int, ...]) -> tuple[str, ...]:
    """ImageJ labels pages. Labels name the channels if they differ, and recur in every plane."""
    labels = (tiff.imagej_metadata or {}).get("Labels")
    if not isinstance(labels, list) or not axes.endswith("CYX"):
        return ()
    titles = [str(label).partition("\n")[0].strip() for label in labels]
    names = titles[: shape[-3]]
    recur = len(set(names)) == len(names) and titles == names * math.prod(shape[:-3])
    return tuple(names) if recur and not any(map(_POSITION.search, names)) else ()
