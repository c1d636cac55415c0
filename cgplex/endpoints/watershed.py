"""Dividing touching objects."""

import cv2
import numpy as np

from cgplex.endpoints.registry import endpoint
from cgplex.endpoints.threshold import threshold
from cgplex.operators.morphology import dilate
from cgplex.operators.parameters import Level, Range
from cgplex.operators.regions import label_regions, off_border, paint
from cgplex.operators.registry import Plane

BAND_PIXELS = 2**23


@endpoint(
    cost=9,
    level=Level(),
    spacing=Range(1, 1024, steps=64, log=True),
    depth=Range(0, 64, steps=65),
    first_guess=lambda radii: {"spacing": 0.6 * radii.usual, "depth": 4},
    scaled_lengths=("spacing",),
    phrase="the foreground, divided among the peaks of {markers}",
)
def watershed(
    foreground: Plane, markers: Plane, level: int, spacing: int, depth: int
) -> np.ndarray:
    """Divide the foreground among the markers' peaks.

    A peak is a region that comes within `depth` of the highest value within `spacing` pixels.
    """
    # Planes are dropped as soon as they can be, since a huge image is in memory as a whole.
    inside, heights = framed(threshold(foreground, level, True)), framed(markers)
    heights &= inside
    peaks = (dilate(heights, spacing, "octagon") - heights <= depth) & (inside > 0)
    depths = as_depths(heights, inside)
    del inside, heights
    count, labels = label_regions(peaks)
    del peaks
    flood_objects(depths, labels, count)
    del depths

    # The lines between basins go to a neighbouring object.
    labels *= (framed(foreground) > level) & (labels != count)
    row = labels.shape[1]
    join_lines_to(labels, (-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1))
    return labels[2:-2, 2:-2]


def as_depths(heights: Plane, inside: Plane) -> np.ndarray:
    """The colours on which OpenCV floods from the highest pixels down. Overwrites `heights`.

    OpenCV floods across the smallest step in colour first. On a chessboard of 0 and depth, every
    step is a depth, which makes that a true watershed. The background is one more basin, a pixel
    away from the objects and behind the highest step there is.
    """
    outside = ~dilate(inside, 1, "octagon")
    cv2.bitwise_not(heights, dst=heights)
    heights -= heights >> 7
    heights[::2, ::2] = heights[1::2, 1::2] = 0
    return cv2.merge([heights, outside, outside])


def flood_objects(depths: np.ndarray, labels: np.ndarray, count: int) -> None:
    """Grow the labels below `count`, and the background as `count`."""
    cv2.add(labels, count, dst=labels, mask=cv2.extractChannel(depths, 1))
    flood(depths, labels, count + 1)


def join_lines_to(labels: np.ndarray, steps: tuple[int, ...]) -> None:
    """Give each pixel between basins the highest label among these neighbours in the flat array."""
    flat = labels.ravel()
    lines = np.flatnonzero(flat < 0)
    highest = np.zeros(len(lines), np.int32)
    for step in steps:
        np.maximum(highest, flat[lines + step], out=highest)
    flat[lines] = highest


def flood(colours: np.ndarray, labels: np.ndarray, spare_label: int) -> None:
    """`cv2.watershed`, whose queue would outgrow a huge image that is crowded with objects.

    The background keeps regions apart, so those within one band of rows can go first.
    """
    step = max(BAND_PIXELS // labels.shape[1], 8)
    bands = [slice(top, top + step) for top in range(0, len(labels) - step, step)]
    for rows in bands:
        flooded = cv2.watershed(colours[rows], labels[rows].copy())[1:-1]
        # OpenCV would start again on what it left at 0 or -1, so hide that in spare labels.
        np.subtract(spare_label, flooded, out=flooded, where=flooded <= 0)
        count, regions = label_regions(colours[rows][1:-1, :, 1] == 0)
        np.copyto(labels[rows][1:-1], flooded, where=paint(regions, off_border(regions, count)) > 0)
    cv2.watershed(colours, labels)
    for rows in bands:
        np.subtract(spare_label, labels[rows], out=labels[rows], where=labels[rows] >= spare_label)


def framed(plane: Plane) -> Plane:
    """With a black frame of two pixels. OpenCV's watershed keeps the outermost for itself."""
    return cv2.copyMakeBorder(plane, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=0)
