"""Smoothing and edge filters."""

import cv2
import numpy as np

from cgplex.operators.parameters import Choice, Range
from cgplex.operators.registry import Plane, operator

RADIUS = Range(1, 15)
SHARPEN = np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.float32)


@operator(
    cost=lambda radius: {1: 0.1, 2: 0.9}.get(radius, 22),
    reach=lambda radius: radius,
    radius=RADIUS,
    phrase="{image}, [cleared] of specks within {radius:span}",
)
def median(image: Plane, radius: int) -> Plane:
    """The median of a square, which removes specks and keeps edges."""
    return cv2.medianBlur(image, 2 * radius + 1)


@operator(
    cost=lambda radius: 0.25 * radius,
    reach=lambda radius: radius,
    radius=RADIUS,
    phrase="{image}, [smoothed] over {radius:span}",
)
def gaussian(image: Plane, radius: int) -> Plane:
    """A Gaussian blur whose kernel has this radius."""
    return cv2.GaussianBlur(image, (2 * radius + 1, 2 * radius + 1), 0)


@operator(
    cost=lambda radius: 0.1 if radius < 3 else 0.45,
    reach=lambda radius: radius,
    radius=Range(1, 64, log=True),
    phrase="{image}, [smoothed] over {radius:span}",
)
def box_blur(image: Plane, radius: int) -> Plane:
    """The mean of a square."""
    return cv2.blur(image, (2 * radius + 1, 2 * radius + 1))


@operator(
    cost=lambda radius: 0.25 if radius < 5 else 0.8,
    reach=lambda radius: radius,
    radius=Range(2, 96, log=True),
    phrase="{image}, [smoothed] over {radius:span}",
)
def smooth(image: Plane, radius: int) -> Plane:
    """Two box blurs: nearly a Gaussian, at a cost that does not grow with the radius."""
    return box_blur(box_blur(image, radius // 2), radius - radius // 2)


@operator(cost=0.4, reach=1, phrase="specks and sharp edges")
def laplacian(image: Plane) -> Plane:
    """The size of the second derivative."""
    return cv2.convertScaleAbs(cv2.Laplacian(image, cv2.CV_16S))


def edge_strength(across: np.ndarray, down: np.ndarray) -> Plane:
    """The length of an int16 gradient, to within 12%."""
    across, down = cv2.convertScaleAbs(across), cv2.convertScaleAbs(down)
    return cv2.addWeighted(cv2.max(across, down), 1, cv2.min(across, down), 0.5, 0.25)


@operator(cost=0.55, reach=1, phrase="sharp edges")
def sobel(image: Plane) -> Plane:
    """The strength of edges, by Sobel's kernels."""
    return edge_strength(cv2.Sobel(image, cv2.CV_16S, 1, 0), cv2.Sobel(image, cv2.CV_16S, 0, 1))


@operator(cost=0.6, reach=1, phrase="sharp edges")
def roberts(image: Plane) -> Plane:
    """The strength of edges, by Roberts' cross."""
    wide = cv2.copyMakeBorder(image, 0, 1, 0, 1, cv2.BORDER_REPLICATE).astype(np.int16)
    return edge_strength(wide[:-1, :-1] - wide[1:, 1:], wide[:-1, 1:] - wide[1:, :-1])


@operator(cost=4, weak=Range(0, 255), strong=Range(0, 255), phrase="the middle lines of edges")
def canny(image: Plane, weak: int, strong: int) -> Plane:
    """Canny's thin edges."""
    return cv2.Canny(image, weak, strong)


@operator(cost=0.4, reach=1, phrase="{image}, [sharpened]")
def sharpen(image: Plane) -> Plane:
    """Subtract the Laplacian."""
    return cv2.filter2D(image, -1, SHARPEN)


@operator(
    cost=2,
    reach=3,
    wavelength=Range(3, 12),
    angle=Choice(*range(0, 180, 15)),
    phrase="bright stripes {wavelength:px} apart, turned {angle} degrees from upright",
)
def gabor(image: Plane, wavelength: int, angle: int) -> Plane:
    """The response to stripes of one wavelength and direction."""
    kernel = cv2.getGaborKernel((7, 7), 2, np.radians(angle), wavelength, 0.5, 0)
    kernel = np.rint(512 * kernel / np.abs(kernel).sum()) / 256  # Sums exactly in float32.
    return cv2.filter2D(image, -1, kernel, delta=1 / 512)


@operator(
    cost=lambda radius: 0.15 + 0.25 * radius,
    reach=lambda radius: radius,
    radius=RADIUS,
    offset=Range(0, 255),
    phrase="places [brighter|darker] than the mean within {radius:px}",
)
def gaussian_difference(image: Plane, radius: int, offset: int) -> Plane:
    """The difference from a Gaussian blur, plus an offset."""
    return cv2.addWeighted(image, 1, gaussian(image, radius), -1, offset)


@operator(
    cost=lambda radius: 0.2 + 0.25 * radius,
    reach=lambda radius: radius,
    radius=RADIUS,
    phrase="places [brighter|darker] than the mean within {radius:px}",
)
def gaussian_ratio(image: Plane, radius: int) -> Plane:
    """The ratio to a Gaussian blur, with 128 where they are equal."""
    return cv2.divide(image, gaussian(image, radius), scale=128)
