"""Thin, long things: cracks, vessels, fibres.

Sums here are exact, so the result does not depend on the processor or on how an image is tiled.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from cgplex.operators.parameters import Range
from cgplex.operators.registry import Plane, operator

SIGMA = Range(0.7, 8.0, steps=16, log=True)
LENGTH = Range(8, 48, steps=10, log=True)
WIDTH = Range(2, 20, steps=12, log=True)
DIRECTIONS = [(np.sin(k * np.pi / 8), np.cos(k * np.pi / 8)) for k in range(8)]


def compress(response: np.ndarray, gain: float) -> Plane:
    """The square root of a positive response, so that faint and strong ones both fit a byte."""
    roots = np.sqrt(np.maximum(response, 0, dtype=np.float32))
    roots *= np.float32(gain)
    return cv2.convertScaleAbs(roots)


@operator(
    cost=lambda sigma: 1.8 + 0.3 * sigma,
    reach=lambda sigma: int(4 * sigma) + 3,
    sigma=SIGMA,
    phrase="dark lines about {sigma:3px} wide",
)
def dark_ridges(image: Plane, sigma: float) -> Plane:
    """The Hessian's larger eigenvalue: bright along dark lines about 3 sigma wide."""
    kernel = cv2.getGaussianKernel(2 * round(2.5 * sigma) + 1, sigma)
    kernel = np.diff(np.rint(np.cumsum([0, *kernel.ravel()]) * 256)) / 256
    step = max(1, round(sigma))
    blurred = cv2.sepFilter2D(image, cv2.CV_32F, kernel, kernel)
    wide = cv2.copyMakeBorder(blurred, step, step, step, step, cv2.BORDER_REFLECT_101)
    before, here, after = slice(None, -2 * step), slice(step, -step), slice(2 * step, None)
    across = wide[here, before] + wide[here, after]
    down = wide[before, here] + wide[after, here]
    slope = wide[:, after] - wide[:, before]
    twist = (slope[after] - slope[before]) * np.float32(0.5)
    curvature = np.sqrt(np.square(across - down) + np.square(twist))
    curvature += across + down - 4 * blurred
    return compress(curvature, 24 * sigma / step)


@operator(
    cost=lambda sigma: 1.8 + 0.3 * sigma,
    reach=lambda sigma: int(4 * sigma) + 3,
    sigma=SIGMA,
    phrase="bright lines about {sigma:3px} wide",
)
def bright_ridges(image: Plane, sigma: float) -> Plane:
    """Bright along bright lines about 3 sigma wide."""
    return dark_ridges(~image, sigma)


def line_sums(image: Plane, length: int, width: int) -> Iterator[list[np.ndarray]]:
    """For eight directions, sums of nine pixels along a line and along its two flanks.

    They are flat arrays, in which a shift is a slice; `unflatten` makes an image of one.
    """
    margin = length // 2 + width + 2
    wide = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    row, flat = wide.shape[1], wide.astype(np.int16).ravel()
    size = (len(image) - 1) * row + image.shape[1]
    for down, across in DIRECTIONS:
        sums, first = flat, margin * row + margin
        for distance in (length / 8, 3 * length / 8):
            shift = abs(round(distance * down) * row + round(distance * across))
            ends = sums[: -2 * shift] + sums[2 * shift :]
            ends += sums[shift:-shift]
            sums, first = ends, first - shift
        flank = round(width * across) * row - round(width * down)
        yield [sums[start : start + size] for start in (first, first - flank, first + flank)]


def unflatten(flat: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The image within an array from `line_sums`."""
    row = (flat.size - shape[1]) // max(shape[0] - 1, 1)
    return np.ndarray(shape, flat.dtype, flat, strides=(row * flat.itemsize, flat.itemsize))


@operator(
    cost=3.2,
    reach=lambda length, width: length // 2 + width + 2,
    length=LENGTH,
    width=WIDTH,
    phrase="straight dark lines under {width:2px} wide",
)
def dark_lines(image: Plane, length: int, width: int) -> Plane:
    """How much darker a straight line is than both its flanks, `width` away. Ignores edges."""
    best = None
    for line, left, right in line_sums(image, length, width):
        depth = np.minimum(left, right)
        depth -= line
        best = depth if best is None else np.maximum(best, depth, out=best)
    assert best is not None
    return compress(unflatten(best, image.shape), 8)


@operator(
    cost=3.2,
    reach=lambda length, width: length // 2 + width + 2,
    length=LENGTH,
    width=WIDTH,
    phrase="straight bright lines under {width:2px} wide",
)
def bright_lines(image: Plane, length: int, width: int) -> Plane:
    """How much brighter a straight line is than both its flanks, `width` away."""
    return dark_lines(~image, length, width)


@operator(
    cost=2,
    reach=lambda length: length // 2 + 2,
    length=LENGTH,
    phrase="{image}, joined along lines of {length:px}",
)
def join_lines(image: Plane, length: int) -> Plane:
    """The mean along the brightest direction, which bridges gaps in lines and dims specks."""
    best = None
    for line, _, _ in line_sums(image, length, 0):
        best = line if best is None else np.maximum(best, line, out=best)
    assert best is not None
    return cv2.convertScaleAbs(unflatten(best, image.shape), alpha=1 / 9)
