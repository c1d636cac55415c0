"""The EXIF and TIFF Orientation tag: between pixels as stored and the upright image."""

from typing import TypeVar

import numpy as np

N = TypeVar("N", int, float)

# What makes stored pixels upright, in this order.
TRANSPOSED, MIRRORED, UPSIDE_DOWN = (5, 6, 7, 8), (2, 3, 6, 7), (3, 4, 7, 8)


def upright_size(height: N, width: N, orientation: int) -> tuple[N, N]:
    """Also the stored size of an upright one."""
    return (width, height) if orientation in TRANSPOSED else (height, width)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in TRANSPOSED:
        pixels = pixels.swapaxes(0, 1)
    if orientation in MIRRORED:
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in UPSIDE_DOWN else pixels


def as_stored(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo `upright`. Only the two quarter turns are not their own inverses."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))
