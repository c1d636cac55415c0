"""Annotations on an image that its EXIF or TIFF Orientation tag turns."""

import cv2
import numpy as np

from cgplex.dataset.polygons import Patch
from cgplex.io.orientation import MIRRORED, TRANSPOSED, UPSIDE_DOWN, upright, upright_size

_FEWEST_BORDER_PIXELS = 50


def upright_patch(patch: Patch, size: tuple[int, int], orientation: int) -> Patch:
    """Where some stored pixels lie in the upright image, which has `size`."""
    inside = upright(patch.inside, orientation)
    top, left = upright_size(patch.top, patch.left, orientation)
    if orientation in MIRRORED:
        left = size[1] - left - inside.shape[1]
    if orientation in UPSIDE_DOWN:
        top = size[0] - top - inside.shape[0]
    return Patch(top, left, inside)


def stored_ring(
    ring: list[tuple[int, int]], size: tuple[int, int], orientation: int
) -> list[tuple[int, int]]:
    """Where x, y corners in an upright image of `size` are stored. The ring keeps its sense."""
    if orientation in UPSIDE_DOWN:
        ring = [(x, size[0] - y) for x, y in reversed(ring)]
    if orientation in MIRRORED:
        ring = [(size[1] - x, y) for x, y in reversed(ring)]
    return [(y, x) for x, y in reversed(ring)] if orientation in TRANSPOSED else ring


def fits_far_better(other: np.ndarray, labels: np.ndarray, image: np.ndarray) -> bool:
    """Whether an (H, W, C) image has much stronger edges along the borders in `other`."""
    grey = cv2.GaussianBlur(np.nan_to_num(image.mean(axis=2, dtype=np.float32)), (0, 0), 1)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    along_other, along_labels = edges[_borders(other)], edges[_borders(labels)]
    if min(along_other.size, along_labels.size) < _FEWEST_BORDER_PIXELS:
        return False
    return bool(along_other.mean() > 2 * along_labels.mean())


def _borders(labels: np.ndarray) -> np.ndarray:
    borders = np.zeros(labels.shape, bool)
    borders[1:] = labels[1:] != labels[:-1]
    borders[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return borders
