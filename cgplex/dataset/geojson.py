"""GeoJSON in pixel coordinates, as QuPath writes it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from cgplex.dataset.polygons import as_ring
from cgplex.dataset.shapes import Drawing, Shape, class_name

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
_TYPES = ("FeatureCollection", "Feature", "GeometryCollection", "Polygon", "MultiPolygon")
_ANNOTATIONS = ("annotation", "PathAnnotationObject")
_DETECTIONS = ("cell", "detection", "PathCellObject", "PathDetectionObject")
_CORES = ("tmaCore", "tma_core", "TMACoreObject")
_STARRED = "Outlines of a class that ends in * ({}) are no objects, as in QuPath"
_PARENTS = (
    "Annotations and TMA cores ({}) in which objects were sought are no objects themselves; "
    "`label` keeps them by their class"
)


def is_geojson(document: Any) -> bool:
    if isinstance(document, list):
        return all(map(is_geojson, document[:1]))
    return isinstance(document, dict) and document.get("type") in _TYPES + _WITHOUT_AREA


def geojson_drawing(document: Any) -> Drawing:
    """Each feature is one object, named by its classification."""
    shapes, kinds, without_area = [], [], 0
    for feature in _features(document):
        properties = feature.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        geometry = feature["geometry"]
        if geometry is None or kind in ("root", "PathRootObject"):
            continue
        polygons = tuple(_polygons(geometry))
        if not polygons:
            without_area += 1
            continue
        name, plane = _class_of(properties), geometry.get("plane") or {}
        place = {axis: int(plane.get(axis.lower(), 0)) for axis in "ZT" if plane}
        role: Any = "ignore" if name == "Ignore*" else "guide" if name[-1] == "*" else "object"
        shapes.append(Shape(name, polygons, role=role, place=place, nonzero=True, as_stored=True))
        kinds.append(kind)
    # QuPath leaves the plane out for the first one.
    if any(shape.place for shape in shapes):
        for shape in shapes:
            shape.place.update(shape.place or {"Z": 0, "T": 0})
    remarks = [_STARRED for shape in shapes if shape.role == "guide"]
    for index in _parents(shapes, kinds):
        shapes[index] = replace(shapes[index], role="guide")
        remarks.append(_PARENTS)
    return Drawing(tuple(shapes), without_area, remarks=tuple(remarks))


def _parents(shapes: list[Shape], kinds: list[Any]) -> list[int]:
    """TMA cores, and annotations around a much smaller detection. The export is a flat list."""
    drawn = [index for index, shape in enumerate(shapes) if shape.role == "object"]
    cores = [index for index in drawn if kinds[index] in _CORES]
    annotations = [index for index in drawn if kinds[index] in _ANNOTATIONS]
    detections = [
        (shapes[index].place, ring)
        for index in (drawn if annotations else ())
        if kinds[index] in _DETECTIONS
        for ring in _outer_rings(shapes[index])
    ]
    if not detections:
        return cores
    centres = np.array([ring.mean(axis=0) for _, ring in detections])
    areas = np.array([cv2.contourArea(ring) for _, ring in detections])

    def is_parent(shape: Shape) -> bool:
        for ring in _outer_rings(shape):
            near = ((centres >= ring.min(axis=0)) & (centres <= ring.max(axis=0))).all(axis=1)
            for at in np.flatnonzero(near & (2 * areas < cv2.contourArea(ring))):
                is_within = cv2.pointPolygonTest(ring, centres[at].tolist(), False) > 0
                if is_within and detections[at][0] == shape.place:
                    return True
        return False

    return cores + [index for index in annotations if is_parent(shapes[index])]


def _outer_rings(shape: Shape) -> list[np.ndarray]:
    return [rings[0].astype(np.float32) for rings in shape.polygons if rings and len(rings[0])]


def _features(document: Any) -> Iterator[Any]:
    if isinstance(document, list):
        for item in document:
            yield from _features(item)
    elif document["type"] == "FeatureCollection":
        yield from _features(document["features"])
    else:
        yield document if document["type"] == "Feature" else {"geometry": document}


def _polygons(geometry: Any) -> Iterator[list[Any]]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
    elif kind in ("Polygon", "MultiPolygon"):
        parts = geometry["coordinates"] if kind == "MultiPolygon" else [geometry["coordinates"]]
        yield from ([as_ring(ring) for ring in rings] for rings in parts)
    elif kind not in _WITHOUT_AREA:
        raise ValueError(f"the geometry type {kind!r} is unknown")


def _class_of(properties: Any) -> str:
    named = properties.get("classification")
    if isinstance(named, dict):
        named = named.get("name") or ": ".join(named.get("names") or ())
    return class_name(named)
