"""The EXIF and TIFF Orientation tag: between pixels as stored and the upright image."""

import cv2
import numpy as np

from cgplex.dataset.raster import Patch

# What makes stored pixels upright, in this order.
_TRANSPOSED, _MIRRORED, _UPSIDE_DOWN = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)
_FEWEST_BORDER_PIXELS = 50


def upright_size(height: int, width: int, orientation: int) -> tuple[int, int]:
    """Also the stored size of an upright one."""
    return (width, height) if orientation in _TRANSPOSED else (height, width)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in _TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in _MIRRORED:
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in _UPSIDE_DOWN else pixels


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo `upright`. Only the two quarter turns are not their own inverses."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))


def upright_patch(patch: Patch, size: tuple[int, int], orientation: int) -> Patch:
    """Where some stored pixels lie in the upright image, which has `size`."""
    inside = upright(patch.inside, orientation)
    top, left = upright_size(patch.top, patch.left, orientation)
    if orientation in _MIRRORED:
        left = size[1] - left - inside.shape[1]
    if orientation in _UPSIDE_DOWN:
        top = size[0] - top - inside.shape[0]
    return Patch(top, left, inside)


def stored_ring(
    ring: list[tuple[int, int]], size: tuple[int, int], orientation: int
) -> list[tuple[int, int]]:
    """Where x, y corners in an upright image of `size` are stored. The ring keeps its sense."""
    if orientation in _UPSIDE_DOWN:
        ring = [(x, size[0] - y) for x, y in reversed(ring)]
    if orientation in _MIRRORED:
        ring = [(size[1] - x, y) for x, y in reversed(ring)]
    return [(y, x) for x, y in reversed(ring)] if orientation in _TRANSPOSED else ring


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
