"""An annotation of any kind, checked against its image and read plane by plane."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cgplex.dataset.coco import CocoEntry, coco_drawing
from cgplex.dataset.drawings import read_drawing
from cgplex.dataset.marks import WHITE, Marks, marks_of
from cgplex.dataset.masks import read_marks
from cgplex.dataset.names import SHAPE_EXTENSIONS
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.orientation import as_stored, fits_far_better, upright
from cgplex.dataset.pairs import Pair
from cgplex.dataset.raster import Patch
from cgplex.dataset.shapes import Drawing, Shape, paint
from cgplex.errors import CgplexError
from cgplex.io.decoding import decoding
from cgplex.io.images import Array, image_axes, open_image, read_plane
from cgplex.io.source import Header, Source
from cgplex.messages import counted


@dataclass(frozen=True)
class OpenAnnotation:
    planes: Sequence[int]
    """The planes of the image that are annotated."""
    marks: Callable[[int], Marks]
    remarks: Counter[str]
    """Sentences for the user; "{}" in one stands for its count."""
    classes: frozenset[str] = frozenset()
    """Every class that is drawn, also those that `label` leaves out."""


@contextmanager
def open_annotation(pair: Pair, image: Header, options: ReadOptions) -> Iterator[OpenAnnotation]:
    """Open the annotation of an image with this header."""
    annotation = pair.annotation
    if isinstance(annotation, Array) or (isinstance(annotation, Path) and is_mask_file(annotation)):
        with open_image(annotation, "ZYX" if image.planes > 1 else None) as source:
            yield _from_mask(pair, source, image, options)
        return
    size = image.height, image.width
    if isinstance(annotation, CocoEntry):
        drawing = coco_drawing(annotation, size)
    elif isinstance(annotation, Path):
        drawing = read_drawing(annotation)
    else:
        drawing = _from_object_files(pair, annotation, image, options)
    yield _from_drawing(pair, drawing, image, options)


def is_mask_file(path: Path) -> bool:
    return path.suffix.lower() not in SHAPE_EXTENSIONS


def _check_size(name: str, size: tuple[int, int], pair: Pair, image: Header) -> None:
    if size == (image.height, image.width):
        return
    advice = "Export both at the same size."
    if size == (image.width, image.height):
        advice = "It is transposed or rotated: turn it to match."
        if image.orientation > 4:
            advice = "The image is turned by its EXIF tag: turn the annotation the same way."
    raise CgplexError(
        f"{name}: its size is {size[1]} × {size[0]} (width × height), but that of {pair.image} is "
        f"{image.width} × {image.height}. {advice}"
    )


def _from_mask(pair: Pair, mask: Source, image: Header, options: ReadOptions) -> OpenAnnotation:
    header, remarks = mask.header, Counter[str]()
    _check_size(mask.name, (header.height, header.width), pair, image)
    is_untagged = image.orientation != header.orientation == 1

    def checked(marks: Marks, index: int) -> Marks:
        if is_untagged:
            _check_turn(pair, marks, index, options, upright)
        return marks

    if options.project and header.planes == image.planes > 1:
        remarks["Mask stacks were flattened to each pixel's highest label"] += 1
        return OpenAnnotation([0], lambda at: checked(_flattened(mask, remarks), at), remarks)
    planes = 1 if options.project else image.planes
    if header.planes != planes:
        raise CgplexError(
            f"{mask.name}: has {counted(header.planes, 'plane')}, but {pair.image} has "
            f"{image.planes}. Annotate every plane, or pass {_ways_to_flatten(image)}."
        )
    return OpenAnnotation(
        range(planes), lambda at: checked(read_marks(mask, at, remarks), at), remarks
    )


def _check_turn(
    pair: Pair,
    marks: Marks,
    index: int,
    options: ReadOptions,
    other_way: Callable[[np.ndarray, int], np.ndarray],
) -> None:
    """Tools differ on whether they turn an image by its tag, and no annotation records it."""
    if options.scribbles:  # Strokes follow no edges.
        return
    labels = marks.expand(marks.inventory.values)
    with open_image(pair.image, image_axes(options)) as source:
        other = other_way(labels, source.header.orientation)
        if other.shape != labels.shape:
            return
        if fits_far_better(other, labels, read_plane(source, index, options)):
            taken, fitting = "upright", "as it is stored"
            if other_way is as_stored:
                taken, fitting = fitting, taken
            raise CgplexError(
                f"{pair.annotation_name}: should fit {pair.image} {taken}, but fits it {fitting}. "
                "The image has an EXIF orientation tag, which only some tools apply. Save it "
                "without the tag, the way round that it was annotated."
            )


def _ways_to_flatten(image: Header) -> str:
    ways = "`project='max'` to flatten the stack"
    return ways + (", or `axes='CYX'` if its planes are channels" if image.unnamed_axis else "")


def _flattened(mask: Source, remarks: Counter[str]) -> Marks:
    highest = np.full((mask.header.height, mask.header.width), np.iinfo(np.int64).min)
    for index in range(mask.header.planes):
        marks = read_marks(mask, index, remarks)
        np.maximum(highest, marks.expand(marks.inventory.values), out=highest)
    return marks_of(highest)


def _from_object_files(
    pair: Pair, paths: tuple[Path, ...], image: Header, options: ReadOptions
) -> Drawing:
    drawings = [
        _one_object(pair, path, image, options) if is_mask_file(path) else read_drawing(path)
        for path in paths
    ]
    shapes = tuple(shape for drawing in drawings for shape in drawing.shapes)
    without_area = sum(drawing.without_area for drawing in drawings)
    remarks = tuple(remark for drawing in drawings for remark in drawing.remarks)
    return Drawing(shapes, without_area, by_class=False, remarks=remarks)


def _one_object(pair: Pair, path: Path, image: Header, options: ReadOptions) -> Drawing:
    with open_image(path) as source:
        _check_size(str(path), (source.header.height, source.header.width), pair, image)
        marks = read_marks(source, 0, Counter())
    stock = marks.inventory
    values = stock.values
    if stock.colours is not None and 0 in stock.colours:
        values = stock.colours
    drawn = ~np.isin(values, (1, WHITE, 65535)) if options.dark_objects else values > 0
    if drawn.sum() > 1 or source.header.planes > 1:
        raise CgplexError(
            f"{path}: lies in a folder of one mask for each object, but holds several labels or "
            "planes. Give one two-valued mask for each object, or one label image."
        )
    inside = marks.expand(drawn)
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    if not rows.size:
        return Drawing(())
    crop = inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].copy()
    return Drawing((Shape(patches=(Patch(int(rows[0]), int(columns[0]), crop),)),))


def _from_drawing(
    pair: Pair, drawing: Drawing, image: Header, options: ReadOptions
) -> OpenAnnotation:
    name, size = pair.annotation_name, (image.height, image.width)
    _check_size(name, drawing.size or size, pair, image)
    if drawing.without_area and all(shape.role == "guide" for shape in drawing.shapes):
        raise CgplexError(
            f"{name}: holds only points and lines ({drawing.without_area}), which have no area. "
            "Outline the objects, or remove the file."
        )
    remarks = Counter(drawing.remarks)
    remarks["Points and lines have no area, so {} were left out"] += drawing.without_area
    by_plane = _by_plane(pair, drawing.shapes, image, options)
    if not options.project:
        remarks["Planes without any outline ({}) were left out"] += image.planes - len(by_plane)

    def marks(index: int) -> Marks:
        shapes = list(_chosen(by_plane[index], options))
        with decoding(name, "a valid annotation"):
            painted = marks_of(paint(shapes, size, image.orientation))
        if image.orientation != 1:
            other_way = as_stored if any(shape.as_stored for shape in shapes) else upright
            _check_turn(pair, painted, index, options, other_way)
        values = painted.inventory.values
        lost = sum(shape.role == "object" for shape in shapes) - int((values > 0).sum())
        if lost and not values.any():
            raise CgplexError(
                f"{name}: none of its outlines covers a pixel of {pair.image}. "
                "Were they drawn on another image, or in other units than pixels?"
            )
        remarks["Outlines that are hidden, tiny or outside the image ({}) were left out"] += lost
        names = tuple(shapes[value - 1].name if value > 0 else "" for value in values)
        stock = replace(painted.inventory, names=names, by_class=drawing.by_class)
        return replace(painted, inventory=stock)

    named = {name.casefold() for name in (*options.label, *options.ignore)}
    classes = frozenset(
        shape.name
        for shape in drawing.shapes
        if shape.role == "object" or (shape.role == "guide" and shape.name.casefold() in named)
    )
    return OpenAnnotation(sorted(by_plane), marks, remarks, classes)


def _chosen(shapes: Sequence[Shape], options: ReadOptions) -> Iterator[Shape]:
    """Apply `label` and `ignore` before painting, so that what is left out hides nothing."""
    ignore, keep = (
        {name.casefold() for name in given} for given in (options.ignore, options.label)
    )
    objects = {shape.name for shape in shapes if shape.role == "object"}
    for shape in shapes:
        name = shape.name.casefold()
        if shape.role == "guide" and shape.name in objects:  # The name means those.
            continue
        if name in ignore:
            yield replace(shape, role="ignore")
        elif name in keep and shape.role == "guide":
            yield replace(shape, role="object")
        elif not keep or shape.role != "object" or name in keep:
            yield shape


def _by_plane(
    pair: Pair, shapes: Sequence[Shape], image: Header, options: ReadOptions
) -> dict[int, list[Shape]]:
    if options.project or image.planes == 1:
        is_settled = options.project or options.axes or options.channels
        if image.unnamed_axis and not is_settled and _lie_apart(shapes):
            raise CgplexError(
                f"{pair.annotation_name}: has outlines on several pages of {pair.image}, which "
                "does not say whether those are planes or channels. Pass `axes='ZYX'` or "
                "`axes='CYX'`."
            )
        return {0: list(shapes)}
    if not shapes:
        return {index: [] for index in range(image.planes)}
    by_plane = defaultdict(list)
    last_page = max(shape.place.get("page", 0) for shape in shapes)
    for shape in shapes:
        index = _plane_of(shape.place, image, last_page)
        if index is None:
            raise CgplexError(
                f"{pair.annotation_name}: does not place its outlines on the {image.planes} planes "
                f"of {pair.image}. Store each outline's plane, or pass {_ways_to_flatten(image)}."
            )
        by_plane[index].append(shape)
    return by_plane


def _lie_apart(shapes: Sequence[Shape]) -> bool:
    return len({max(shape.place.values()) for shape in shapes if shape.place}) > 1


def _plane_of(place: dict[str, int], image: Header, last_page: int) -> int | None:
    if not place:
        return None
    if place.keys() == {"page"}:
        # In a hyperstack, ImageJ takes a bare position for a slice, or failing that for a frame.
        # Positions beyond those were saved while the pages lay in one pile.
        axis = max(image.stack_axes.find("Z"), 0)
        if image.is_hyperstack and last_page < image.stack_shape[axis]:
            where = [place["page"] * (at == axis) for at in range(len(image.stack_shape))]
            lengths = [*image.stack_shape]
        else:
            where, lengths = [image.plane_on(place["page"])], [image.planes]
    elif len(image.stack_axes) == 1:  # Tools differ on whether a lone axis is Z or T.
        where, lengths = [max(place.get("Z", 0), place.get("T", 0))], [image.planes]
    else:
        where, lengths = [place.get(axis, -1) for axis in image.stack_axes], [*image.stack_shape]
    if not all(0 <= at < length for at, length in zip(where, lengths, strict=True)):
        return None
    return int(np.ravel_multi_index(where, lengths))
