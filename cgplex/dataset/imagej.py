"""ImageJ's .roi files and RoiSet.zip archives."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from cgplex.dataset.polygons import as_ring, box_ring, oval_ring
from cgplex.dataset.shapes import Drawing, Shape, class_name
from cgplex.errors import CgplexError
from cgplex.io.decoding import check_annotation_size, decoding

_MOVE, _LINE, _QUADRATIC, _CUBIC, _CLOSE = range(5)
_POINTS_IN_SEGMENT = {_MOVE: 1, _LINE: 1, _QUADRATIC: 2, _CUBIC: 3, _CLOSE: 0}
_MOST_SPLINE_POINTS = 1_000_000


def read_rois(path: Path) -> Drawing:
    """The areas in a .roi file or an archive of them, in the order in which they were saved."""
    with decoding(path, "an ImageJ ROI file"):
        rois = [ImagejRoi.frombytes(content) for content in _contents(path)]
        shapes = tuple(
            Shape(_class_of(roi), (rings,), place=_place(roi), as_stored=True)
            for roi in rois
            if (rings := _rings(roi))
        )
    grouped = any(roi.group for roi in rois)
    return Drawing(shapes, len(rois) - len(shapes), by_class=grouped)


def _contents(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
    if not is_archive:
        check_annotation_size(path, path.stat().st_size)
        yield path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if is_roi_member(member.filename)]
        if not members and archive.infolist():
            raise CgplexError(f"{path}: holds no .roi files. Save it from ImageJ's ROI Manager.")
        check_annotation_size(path, sum(member.file_size for member in members))
        for member in members:
            with archive.open(member) as file:
                yield file.read(member.file_size)


def is_roi_member(name: str) -> bool:
    return name.lower().endswith(".roi") and not PurePosixPath(name).name.startswith("._")


def _class_of(roi: ImagejRoi) -> str:
    """Its group, or else its name without the number: "cell-12" is a "cell"."""
    if roi.group:
        return f"group {roi.group}"
    return class_name(re.sub(r"[\d_ -]+$", "", roi.name[:200]))


def _place(roi: ImagejRoi) -> dict[str, int]:
    stated = {"Z": roi.z_position, "T": roi.t_position, "page": roi.position}
    return {axis: number - 1 for axis, number in stated.items() if number > 0}


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.multi_coordinates is not None:
        return _path_rings(roi.multi_coordinates.tolist())
    if roi.roitype in (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED):
        ring = as_ring(roi.coordinates())
        return [_spline(ring) if roi.options & roi.options.SPLINE_FIT and len(ring) else ring]
    if roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return []
    # ImageJ fills rectangles and ovals within their whole-pixel bounds.
    box = roi.left, roi.top, roi.right, roi.bottom
    if roi.roitype == ROI_TYPE.RECT:
        return [box_ring(*box, radius=max(roi.rounded_rect_arc_size, 0) / 2)]
    return [oval_ring(*box)] if roi.roitype == ROI_TYPE.OVAL else []


def _spline(knots: np.ndarray) -> np.ndarray:
    """The file holds only the knots, and ImageJ fits its closed, centripetal spline anew."""
    from scipy.interpolate import CubicSpline

    # It closes the curve by running on for some knots beyond either end.
    extra = min(len(knots), 7)
    points = knots[np.arange(-extra, len(knots) + extra + 1) % len(knots)]
    sides = np.linalg.norm(np.diff(points, axis=0), axis=1)
    along = np.append(0, np.sqrt(sides).clip(min=0.001).cumsum())
    count = int(np.clip(sides[: len(knots)].sum() / 2, 100, _MOST_SPLINE_POINTS))
    curve = CubicSpline(along, points, bc_type="natural")
    return curve(np.linspace(along[extra], along[-extra - 1], count))


def _path_rings(path: list[float]) -> list[np.ndarray]:
    """The rings of a composite ROI: a Java 2D path, whose curves roifile does not read."""
    rings: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        segment = int(path[at])
        end = at + 1 + 2 * _POINTS_IN_SEGMENT[segment]
        points = as_ring(np.reshape(path[at + 1 : end], (_POINTS_IN_SEGMENT[segment], 2)))
        if segment == _MOVE:
            rings.append([])
        elif segment in (_QUADRATIC, _CUBIC):
            points = _bezier(np.vstack([rings[-1][-1], points]))
        rings[-1].extend(points)
        at = end
    return [as_ring(ring) for ring in rings]


def _bezier(controls: np.ndarray) -> np.ndarray:
    t = np.linspace(0, 1, 65)[1:, None]
    points = controls[:, None]
    while len(points) > 1:
        points = (1 - t) * points[:-1] + t * points[1:]
    return points[0]
