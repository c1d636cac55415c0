"""Outlines as ImageJ's RoiSet.zip and as QuPath's GeoJSON, written one object at a time."""

import colorsys
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cgplex.prediction.outlines import Polygon, Ring

_MOVE, _LINE, _CLOSE = 0, 1, 4
_MAX_SHORT = 2**15 - 1


@dataclass(frozen=True)
class Outline:
    number: int
    """As in the object column of objects.csv."""
    polygons: list[Polygon]
    class_name: str = ""
    class_number: int = 0
    """From 1, in the order of the model's classes."""
    plane: int | None = None
    """In a stack, counted from 0 over all its axes."""
    page: int = 0
    """The first of that plane in the file, counted from 0."""
    z: int = 0
    t: int = 0


Writer = Callable[[Outline], None]


@contextmanager
def roi_writer(path: Path, is_hyperstack: bool) -> Iterator[Writer]:
    from roifile import ROI_TYPE, ImagejRoi

    def write(outline: Outline) -> None:
        plane = "" if outline.plane is None else f"{outline.plane:04}-"
        name = f"{outline.class_name}-{plane}{outline.number:04}".removeprefix("-")
        rings = [ring for polygon in outline.polygons for ring in polygon]
        points = np.array([point for ring in rings for point in ring], np.int32)
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        roi = ImagejRoi(name=name, left=left, top=top, right=right, bottom=bottom)
        if len(rings) == 1 and max(right, bottom, len(points)) <= _MAX_SHORT:
            roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(points)
            roi.integer_coordinates = points - (left, top)
        else:
            roi.roitype, roi.multi_coordinates = ROI_TYPE.RECT, _java_path(rings)
            roi.shape_roi_size = len(roi.multi_coordinates)
        roi.group = outline.class_number if outline.class_number < 256 else 0
        if outline.plane is not None and is_hyperstack:
            roi.z_position, roi.t_position = outline.z + 1, outline.t + 1
        elif outline.plane is not None:
            roi.position = outline.page + 1
        archive.writestr(zipfile.ZipInfo(re.sub(r"[^\w -]", "_", name) + ".roi"), roi.tobytes())

    with zipfile.ZipFile(path, "w") as archive:
        yield write


@contextmanager
def geojson_writer(path: Path) -> Iterator[Writer]:
    separator = "\n"

    def write(outline: Outline) -> None:
        nonlocal separator
        file.write(separator + json.dumps(_feature(outline), separators=(",", ":")))
        separator = ",\n"

    with path.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        yield write
        file.write("\n]}\n")


def _java_path(rings: list[Ring]) -> np.ndarray:
    """The path of a composite ROI, which ImageJ fills by the even-odd rule."""
    path: list[int] = []
    for first, *rest in rings:
        path += _MOVE, *first
        for point in rest:
            path += _LINE, *point
        path.append(_CLOSE)
    return np.array(path, np.float32)


def _feature(outline: Outline) -> dict[str, Any]:
    closed = [[[*ring, ring[0]] for ring in polygon] for polygon in outline.polygons]
    geometry: dict[str, Any] = (
        {"type": "Polygon", "coordinates": closed[0]}
        if len(closed) == 1
        else {"type": "MultiPolygon", "coordinates": closed}
    )
    if outline.plane is not None:
        geometry["plane"] = {"c": -1, "z": outline.z, "t": outline.t}
    properties: dict[str, Any] = {"objectType": "detection", "name": str(outline.number)}
    if outline.class_name:
        properties["classification"] = {"name": outline.class_name, "color": _colour(outline)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _colour(outline: Outline) -> list[int]:
    """QuPath imports no class without one. Steps of the golden angle keep the hues apart."""
    hue = outline.class_number * 0.382 % 1
    return [round(255 * share) for share in colorsys.hsv_to_rgb(hue, 0.85, 0.9)]
