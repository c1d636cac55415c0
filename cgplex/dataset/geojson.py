"""GeoJSON in pixel coordinates, as QuPath writes it."""

from collections.abc import Iterator
from typing import Any

from cgplex.dataset.raster import as_ring
from cgplex.dataset.shapes import Drawing, Shape, class_name

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
_TYPES = ("FeatureCollection", "Feature", "GeometryCollection", "Polygon", "MultiPolygon")


def is_geojson(document: Any) -> bool:
    if isinstance(document, list):
        return all(map(is_geojson, document[:1]))
    return isinstance(document, dict) and document.get("type") in _TYPES + _WITHOUT_AREA


def geojson_drawing(document: Any) -> Drawing:
    """Each feature is one object, named by its classification."""
    shapes, without_area, kinds = [], 0, set()
    for feature in _features(document):
        properties = feature.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type")
        geometry = feature["geometry"]
        if geometry is None or kind == "root":
            continue
        polygons = tuple(_polygons(geometry))
        if not polygons:
            without_area += 1
            continue
        kinds.add(kind)
        name, plane = _class_of(properties), geometry.get("plane") or {}
        place = {axis: int(plane.get(axis.lower(), 0)) for axis in "ZT" if plane}
        role: Any = "ignore" if name == "Ignore*" else "object"
        shapes.append(Shape(name, polygons, role=role, place=place))
    remarks: tuple[str, ...] = ()
    if "annotation" in kinds and kinds & {"cell", "detection"}:
        remarks = ("Both annotations and detections count as objects; --label picks among them",)
    # QuPath leaves the plane out for the first one.
    if any(shape.place for shape in shapes):
        for shape in shapes:
            shape.place.update(shape.place or {"Z": 0, "T": 0})
    return Drawing(tuple(shapes), without_area, remarks=remarks)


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
