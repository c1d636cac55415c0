"""The last step of a pipeline, which turns planes into a mask or into objects."""

import cv2
import numpy as np

from cgplex.operators.morphology import dilate
from cgplex.operators.parameters import Choice, Level, Range
from cgplex.operators.regions import label_regions, off_border, paint
from cgplex.operators.registry import Plane, endpoint

AXIS = Range(2, 2000, steps=128, log=True)
BAND_PIXELS = 2**23


@endpoint(cost=0.05, reach=0, level=Level(), bright=Choice(True, False))
def threshold(foreground: Plane, level: int, bright: bool) -> np.ndarray:
    """255 above the level if the objects are bright, and elsewhere if they are not."""
    mode = cv2.THRESH_BINARY if bright else cv2.THRESH_BINARY_INV
    return cv2.threshold(foreground, level, 255, mode)[1]


@endpoint(cost=0.6, level=Level())
def components(foreground: Plane, level: int) -> np.ndarray:
    """Each connected region above the level is one object."""
    return label_regions(foreground > level)[1]


@endpoint(
    cost=9,
    level=Level(),
    spacing=Range(1, 1024, steps=64, log=True),
    depth=Range(0, 64, steps=65),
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

    # OpenCV floods across the smallest step in colour first. On a chessboard of 0 and depth,
    # every step is a depth, which makes that a true watershed. The background is one more
    # basin, a pixel away from the objects and behind the highest step there is.
    outside = ~dilate(inside, 1, "octagon")
    cv2.bitwise_not(heights, dst=heights)
    heights -= heights >> 7
    heights[::2, ::2] = heights[1::2, 1::2] = 0
    colours = cv2.merge([heights, outside, outside])
    del inside, heights, outside
    count, labels = label_regions(peaks)
    del peaks
    cv2.add(labels, count, dst=labels, mask=cv2.extractChannel(colours, 1))
    flood(colours, labels, count + 1)
    del colours

    # The lines between basins go to a neighbouring object.
    labels *= (framed(foreground) > level) & (labels != count)
    flat, row = labels.ravel(), labels.shape[1]
    lines = np.flatnonzero(flat < 0)
    highest = np.zeros(len(lines), np.int32)
    for step in (-row - 1, -row, -row + 1, -1, 1, row - 1, row, row + 1):
        np.maximum(highest, flat[lines + step], out=highest)
    flat[lines] = highest
    return labels[2:-2, 2:-2]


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


@endpoint(cost=3, level=Level(), min_axis=AXIS, max_axis=AXIS)
def ellipse(foreground: Plane, level: int, min_axis: int, max_axis: int) -> np.ndarray:
    """Fit an ellipse to each region above the level; keep those with both axes in range."""
    inside = (foreground > level).view(np.uint8)
    labels, count = np.zeros(foreground.shape, np.int32), 0
    for contour in cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) < max(5, min_axis):
            continue
        extent = max(cv2.boundingRect(contour)[2:])
        if not (0.7 * min_axis <= extent <= 1.5 * max_axis and is_curved(contour)):
            continue
        fitted = cv2.fitEllipse(contour)
        if min_axis <= min(fitted[1]) and max(fitted[1]) <= max_axis:
            count += 1
            cv2.ellipse(labels, fitted, count, cv2.FILLED)
    return labels


def is_curved(contour: np.ndarray) -> bool:
    """Whether the points fix one ellipse. Where they do not, OpenCV jitters them at random."""
    return len(cv2.convexHull(contour)) >= 4


@endpoint(
    cost=40,
    min_radius=Range(2, 500, steps=64, log=True),
    max_radius=Range(2, 500, steps=64, log=True),
    votes=Range(4, 100, log=True),
)
def hough(foreground: Plane, min_radius: int, max_radius: int, votes: int) -> np.ndarray:
    """Hough's circles among the plane's edges. Stronger circles cover weaker ones."""
    labels = np.zeros(foreground.shape, np.int32)
    if min_radius > max_radius or min(foreground.shape) < 3:
        return labels
    circles = cv2.HoughCircles(
        cv2.GaussianBlur(foreground, (5, 5), 0),
        cv2.HOUGH_GRADIENT,
        dp=1,
        minDist=2 * min_radius,
        param1=100,
        param2=votes,
        minRadius=min_radius,
        maxRadius=max_radius,
    )
    found = [] if circles is None else circles.reshape(-1, 3).tolist()
    for number, (x, y, radius) in reversed(list(enumerate(found, 1))):
        cv2.circle(labels, (int(x), int(y)), round(radius), number, cv2.FILLED)
    return labels
