"""COCO's JSON: one file for many images."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cgplex.dataset.polygons import Patch, as_ring, box_ring
from cgplex.dataset.shapes import Drawing, Shape, class_name
from cgplex.errors import CgplexError
from cgplex.io.decoding import decoding

_CROWDS = "Crowds ({}), marked by iscrowd, are ignored in every score"
_BOXES = "Boxes without an outline ({}) are ignored in every score"


@dataclass(frozen=True)
class CocoEntry:
    """What a COCO file says about one of its images."""

    path: Path
    file_name: str
    size: tuple[int, int] | None
    objects: tuple[tuple[str, Any], ...]
    """Each object's class name and record."""

    def __str__(self) -> str:
        return f"{self.path} ({self.file_name})"


def is_coco(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations"} <= document.keys()


def coco_entries(path: Path, document: Any) -> list[CocoEntry]:
    """An entry for each image that has annotations."""
    with decoding(path, "a COCO file"):
        names = {str(kind["id"]): kind["name"] for kind in document.get("categories") or ()}
        images = {str(image["id"]): image for image in document["images"]}
        if len(images) < len(document["images"]):
            raise ValueError("two images have the same id")
        objects = defaultdict(list)
        for record in document["annotations"]:
            if "segments_info" in record:
                raise CgplexError(f"{path}: is panoptic COCO. Export the instances instead.")
            image, category = str(record["image_id"]), str(record.get("category_id", "object"))
            if image not in images:
                raise ValueError(f"an annotation is for image {image}, which it does not list")
            objects[image].append((class_name(names.get(category, category)), record))
        return [
            CocoEntry(path, str(image["file_name"]), _size(image), tuple(objects[key]))
            for key, image in images.items()
            if key in objects
        ]


def coco_drawing(entry: CocoEntry, size: tuple[int, int]) -> Drawing:
    """Crowds, and boxes without an outline, are ignored regions beneath the objects."""
    if entry.size not in (None, size):
        return Drawing((), size=entry.size)
    with decoding(str(entry), "a COCO file"):
        shapes = [_shape(name, record, size) for name, record in entry.objects]
    remarks = tuple(
        _CROWDS if record.get("segmentation") else _BOXES
        for (_, record), shape in zip(entry.objects, shapes, strict=True)
        if shape.role == "ignore"
    )
    shapes.sort(key=lambda shape: shape.role != "ignore")
    return Drawing(tuple(shapes), by_class=False, remarks=remarks)


def _size(image: Any) -> tuple[int, int] | None:
    height, width = image.get("height"), image.get("width")
    return (int(height), int(width)) if height and width else None


def _shape(name: str, record: Any, size: tuple[int, int]) -> Shape:
    outline = record.get("segmentation")
    if not outline:
        x, y, width, height = map(float, record["bbox"])
        return Shape(name, ([box_ring(x, y, x + width, y + height)],), role="ignore")
    shape = Shape(name, role="ignore" if _is_crowd(record) else "object")
    if isinstance(outline, dict):
        return replace(shape, patches=(_from_runs(outline, size),))
    parts = outline if isinstance(outline[0], list) else [outline]
    return replace(shape, polygons=tuple([as_ring(np.reshape(part, (-1, 2)))] for part in parts))


def _is_crowd(record: Any) -> bool:
    """CVAT sets `iscrowd` on every brush mask, and gives all that it exports an "occluded"."""
    attributes = record.get("attributes")
    is_cvat = isinstance(attributes, dict) and "occluded" in attributes
    if is_cvat and isinstance(record["segmentation"], dict):
        return attributes.get("is_crowd") in (True, "true", "1")
    return bool(int(record.get("iscrowd") or 0))


def _from_runs(outline: Any, size: tuple[int, int]) -> Patch:
    """Runs go down the columns and alternate between outside and inside."""
    height, width = size
    counts = outline["counts"]
    runs = np.array(_unpack(counts) if isinstance(counts, str) else counts, dtype=np.int64)
    valid = ((runs >= 0) & (runs <= height * width)).all() and runs.sum() == height * width
    if tuple(outline["size"]) != size or not valid:
        raise ValueError(f"a run-length mask does not cover the image's {width} × {height} pixels")
    inside = np.arange(len(runs)) % 2 == 1
    # Only the columns that the object reaches are made.
    left, start = divmod(int(runs[0]), height)
    runs[0] = start
    if len(runs) % 2:
        runs[-1] %= height
    pixels = np.repeat(inside, runs).reshape(-1, height).T
    rows = np.flatnonzero(pixels.any(axis=1))
    top, bottom = (int(rows[0]), int(rows[-1]) + 1) if rows.size else (0, 0)
    return Patch(top, left, pixels[top:bottom].copy())


def _unpack(text: str) -> list[int]:
    """Compressed counts: five bits a character, lowest first, with a sixth that says "more".

    From the fourth on, a count is stored as its difference from the last but one.
    """
    counts: list[int] = []
    value = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        if not 0 <= bits < 64 or shift > 60:
            raise ValueError("a run-length mask is garbled")
        value |= (bits & 31) << shift
        shift += 5
        if bits < 32:
            signed = value - (1 << shift) if bits & 16 else value
            counts.append(signed + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
