"""Spots, edges, texture and enclosure.

Neighbourhoods are summed in whole numbers, and the rest is single IEEE operations on each pixel.
"""

import cv2
import numpy as np

from cgplex.operators.filters import box_blur, edge_strength, smooth
from cgplex.operators.parameters import Range
from cgplex.operators.registry import Plane, operator

RADIUS = Range(1, 24, steps=14, log=True)
WIDE = Range(2, 48, steps=14, log=True)
GAIN = Range(1, 12, steps=8, log=True)
DETAIL_ROOTS = np.rint(np.sqrt(np.arange(256)) * 24).clip(0, 255).astype(np.uint8)


def box_sum(values: np.ndarray, radius: int) -> np.ndarray:
    """The exact sum of a square of whole numbers, as float32."""
    size = (2 * radius + 1, 2 * radius + 1)
    return cv2.boxFilter(values, cv2.CV_32S, size, normalize=False).astype(np.float32)


@operator(
    cost=1.2,
    reach=lambda radius: 3 * radius,
    radius=RADIUS,
    gain=GAIN,
    phrase="[bright|dark] spots about {radius:span} wide",
)
def spots(image: Plane, radius: int, gain: int) -> Plane:
    """Above 128 on bright spots of about this radius, and below on dark ones."""
    near = smooth(image, radius)
    return cv2.addWeighted(near, gain, box_blur(near, 2 * radius), -gain, 128)


@operator(
    cost=1.3,
    reach=lambda radius: radius + 1,
    radius=Range(1, 8),
    gain=GAIN,
    phrase="edges blurred over up to {radius:span}",
)
def edges(image: Plane, radius: int, gain: int) -> Plane:
    """The strength of edges that are about this wide."""
    soft = smooth(image, radius)
    across, down = (cv2.Sobel(soft, cv2.CV_16S, x, 1 - x) for x in (1, 0))
    return edge_strength(across * np.int16(gain) >> 2, down * np.int16(gain) >> 2)


@operator(
    cost=1.6,
    reach=lambda grain, radius: grain + radius,
    grain=Range(1, 8),
    radius=WIDE,
    phrase="patches [rough|smooth] at a grain of up to {grain:span}",
)
def roughness(image: Plane, grain: int, radius: int) -> Plane:
    """The local amount of detail up to the size of the grain."""
    detail = cv2.absdiff(image, box_blur(image, grain))
    return smooth(cv2.LUT(detail, DETAIL_ROOTS), radius)


@operator(
    cost=5,
    reach=lambda radius: radius + 1,
    radius=RADIUS,
    phrase="edges that run one way over {radius:span}",
)
def coherence(image: Plane, radius: int) -> Plane:
    """How nearly the edges around a pixel all run one way."""
    across, down = (cv2.Sobel(image, cv2.CV_16S, x, 1 - x) for x in (1, 0))
    across, down = (across >> 1).clip(-127, 127), (down >> 1).clip(-127, 127)
    xx, yy = across * across, down * down
    straight, slanted = box_sum(xx - yy, radius), box_sum(2 * across * down, radius)
    energy = box_sum(xx + yy, radius) + np.float32(8 * (2 * radius + 1) ** 2)
    return cv2.convertScaleAbs(np.sqrt(straight * straight + slanted * slanted) / energy, alpha=255)


def ray_peaks(image: Plane, length: int) -> list[Plane]:
    """The brightest pixel along each of eight rays."""
    wide = cv2.copyMakeBorder(image, length, length, length, length + 1, cv2.BORDER_REFLECT_101)
    row, (height, width), peaks = wide.shape[1], image.shape, []
    for step, reach in (
        (1, length),
        (row, length),
        (row + 1, 0.7 * length),
        (row - 1, 0.7 * length),
    ):
        flat, covered = wide.ravel(), 0
        while more := min(covered + 1, int(reach) - covered):
            flat, covered = np.maximum(flat[: -more * step], flat[more * step :]), covered + more
        for start in (length * row + length, length * row + length - covered * step):
            peaks.append(np.ndarray((height, width), np.uint8, flat, start, (row, 1)))
    return peaks


@operator(
    cost=1.5,
    reach=lambda length: length,
    length=WIDE,
    phrase="places with [something bright all round|nothing bright] within {length:px}",
)
def bright_around(image: Plane, length: int) -> Plane:
    """High where something bright lies in every direction, as within a bright outline."""
    total = np.zeros(image.shape, np.uint16)
    for peaks in ray_peaks(image, length):
        total += peaks
    return (total >> 3).astype(np.uint8)


@operator(
    cost=1.5,
    reach=lambda length: length,
    length=WIDE,
    phrase="places with [nothing dark|something dark all round] within {length:px}",
)
def dark_around(image: Plane, length: int) -> Plane:
    """Low where something dark lies in every direction, as within a dark outline."""
    return ~bright_around(~image, length)
