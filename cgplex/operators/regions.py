"""Connected regions of the pixels above a level.

These see a whole plane even when the image is huge, so they go through labels in strips: NumPy
would otherwise copy them all to 64-bit indices.
"""

import cv2
import numpy as np

from cgplex.operators.morphology import dilate, erode
from cgplex.operators.parameters import Level, Range
from cgplex.operators.registry import Plane, operator

AREA = Range(2, 20000, steps=48, log=True)


def strips(image: np.ndarray) -> list[slice]:
    """Bands of rows, of about a million pixels each."""
    rows = max(1, 2**20 // image.shape[1])
    return [slice(top, top + rows) for top in range(0, len(image), rows)]


def label_regions(inside: np.ndarray, connectivity: int = 8) -> tuple[int, np.ndarray]:
    """The number of labels, with the background's 0, and the label of each pixel."""
    return cv2.connectedComponents(inside.view(np.uint8), connectivity=connectivity)


def count_pixels(labels: np.ndarray, count: int, where: np.ndarray) -> np.ndarray:
    """For each label, how many of its pixels are true in `where`."""
    total = np.zeros(count, np.int64)
    for rows in strips(labels):
        total += np.bincount(labels[rows][where[rows]], minlength=count)
    return total


def paint(labels: np.ndarray, chosen: np.ndarray) -> Plane:
    """255 on the regions whose entry in `chosen` is true, and 0 elsewhere."""
    table = chosen * np.uint8(255)
    table[0] = 0
    painted = np.empty(labels.shape, np.uint8)
    for rows in strips(labels):
        table.take(labels[rows], out=painted[rows], mode="clip")
    return painted


def off_border(labels: np.ndarray, count: int) -> np.ndarray:
    """For each label, whether it stays clear of the image's edge."""
    clear = np.ones(count, bool)
    clear[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = False
    return clear


@operator(cost=0.9, level=Level(), phrase="{image}, with holes filled")
def fill_holes(image: Plane, level: int) -> Plane:
    """Turn white whatever the pixels above the level enclose."""
    holes = cv2.threshold(image, level, 255, cv2.THRESH_BINARY_INV)[1]
    holes = cv2.copyMakeBorder(holes, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=255)
    cv2.floodFill(holes, None, (0, 0), 0)
    return image | holes[1:-1, 1:-1]


@operator(
    cost=1.8,
    level=Level(),
    min_area=AREA,
    phrase="{image}, without regions of under {min_area:area}",
)
def remove_small(image: Plane, level: int, min_area: int) -> Plane:
    """Keep only the regions of at least this many pixels."""
    inside = image > level
    count, labels = label_regions(inside)
    return image & paint(labels, count_pixels(labels, count, inside) >= min_area)


@operator(
    cost=4,
    level=Level(),
    max_area=AREA,
    phrase="{image}, with holes of up to {max_area:area} filled",
)
def fill_small_holes(image: Plane, level: int, max_area: int) -> Plane:
    """Turn white the gaps of at most this many pixels."""
    outside = image <= level
    count, labels = label_regions(outside, 4)
    return image | paint(labels, count_pixels(labels, count, outside) <= max_area)


@operator(
    cost=1.6,
    level=Level(),
    rise=Range(1, 128, steps=24, log=True),
    phrase=lambda level, rise: (
        f"{{image}}, in regions that rise above grey {min(level + rise, 254)}"
    ),
)
def hysteresis(image: Plane, level: int, rise: int) -> Plane:
    """Keep only the regions that somewhere rise this far above the level."""
    count, labels = label_regions(image > level)
    return image & paint(labels, count_pixels(labels, count, image > min(level + rise, 254)) > 0)


@operator(
    cost=1.6,
    level=Level(),
    seed_level=Level(),
    phrase="{image}, in regions where {seeds} rises above grey {seed_level}",
)
def keep_seeded(image: Plane, seeds: Plane, level: int, seed_level: int) -> Plane:
    """Keep only the regions that hold a pixel where the second plane is above its own level."""
    count, labels = label_regions(image > level)
    return image & paint(labels, count_pixels(labels, count, seeds > seed_level) > 0)


@operator(
    cost=1.8,
    croppable=False,
    level=Level(),
    share=Range(0.1, 1.0, steps=10),
    phrase="{image}, in regions of at least {share:.0%} of the largest",
)
def keep_largest(image: Plane, level: int, share: float) -> Plane:
    """Keep only the regions with at least this share of the largest one's area."""
    inside = image > level
    count, labels = label_regions(inside)
    areas = count_pixels(labels, count, inside)
    return image & paint(labels, areas >= share * areas.max())


@operator(
    cost=1.2, croppable=False, level=Level(), phrase="{image}, in regions clear of the image's edge"
)
def clear_border(image: Plane, level: int) -> Plane:
    """Keep only the regions that do not touch the image's edge."""
    count, labels = label_regions(image > level)
    return image & paint(labels, off_border(labels, count))


@operator(
    cost=1.6,
    reach=lambda gain: 267 // gain + 3,
    level=Level(),
    gain=Range(1, 32, steps=12, log=True),
    phrase="places deep within bright regions",
)
def distance(image: Plane, level: int, gain: int) -> Plane:
    """The distance to the nearest pixel at or below the level, times the gain."""
    inside = (image > level).view(np.uint8)
    lengths = cv2.distanceTransform(inside, cv2.DIST_L2, cv2.DIST_MASK_5)
    cv2.threshold(lengths, 255, 255, cv2.THRESH_TRUNC, dst=lengths)
    return cv2.convertScaleAbs(lengths, alpha=gain)


@operator(
    cost=0.8,
    reach=lambda depth: depth + 1,
    level=Level(),
    depth=Range(1, 32),
    phrase="places over {depth:px} deep within bright regions",
)
def cores(image: Plane, level: int, depth: int) -> Plane:
    """Thresholded distance: 255 more than this many steps inside a region."""
    inside = (image > level).view(np.uint8)
    steps = cv2.distanceTransform(inside, cv2.DIST_L1, 3, dstType=cv2.CV_8U)
    return cv2.threshold(steps, depth, 255, cv2.THRESH_BINARY)[1]


@operator(
    cost=2,
    level=Level(),
    min_mass=Range(20, 200000, steps=48, log=True),
    phrase="{image}, without small, faint regions",
)
def remove_faint(image: Plane, level: int, min_mass: int) -> Plane:
    """Keep only the regions whose heights above the level add up to at least this much."""
    count, labels = label_regions(image > level)
    masses = np.zeros(count)
    for rows in strips(labels):
        inside = image[rows] > level
        masses += np.bincount(labels[rows][inside], image[rows][inside] - level, count)
    return image & paint(labels, masses >= min_mass)


@operator(
    cost=4,
    level=Level(),
    margin=Range(1, 24, steps=16, log=True),
    phrase="{image}, [with] outlines moved up to {margin:px} to the edges of {guide}",
)
def snap_to_edges(image: Plane, guide: Plane, level: int, margin: int) -> Plane:
    """Move the regions' outlines, by up to the margin, onto the strongest edges of the guide."""
    inside = cv2.threshold(image, level, 1, cv2.THRESH_BINARY)[1]
    sure = 2 * erode(inside, margin, "octagon") + (1 - dilate(inside, margin, "octagon"))
    # OpenCV keeps the outermost pixels for itself, so work inside a frame.
    sure, guide = (cv2.copyMakeBorder(p, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for p in (sure, guide))
    sides = cv2.watershed(cv2.merge([guide] * 3), sure.astype(np.int32))[1:-1, 1:-1]
    return np.array([128, 0, 0, 255], np.uint8)[sides.clip(-1, 2) + 1]
