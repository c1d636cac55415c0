"""Grey-level morphology."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from cgplex.operators.parameters import Choice, Range
from cgplex.operators.pointwise import stretch
from cgplex.operators.registry import Plane, operator

SHAPES = {"ellipse": cv2.MORPH_ELLIPSE, "cross": cv2.MORPH_CROSS, "square": cv2.MORPH_RECT}
KERNEL: dict[str, Any] = {
    "radius": Range(1, 64, steps=64, log=True),
    "shape": Choice("octagon", *SHAPES),
}


@cache
def kernels(radius: int, shape: str) -> list[np.ndarray]:
    """Kernels to apply in turn. An octagon is nearly a disc, at a cost linear in its radius."""
    if shape != "octagon" or radius <= 3:
        size = (2 * radius + 1, 2 * radius + 1)
        if shape == "octagon":
            y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
            return [(x * x + y * y <= radius * radius + radius // 2).astype(np.uint8)]
        return [cv2.getStructuringElement(SHAPES[shape], size)]
    slant = round(0.29 * radius)
    diagonal = np.eye(2 * slant + 1, dtype=np.uint8)
    side = 2 * (radius - 2 * slant) + 1
    return [np.ones((side, side), np.uint8), diagonal, diagonal[::-1].copy()]


def _cost(radius: int, shape: str) -> float:
    return 0.08 + (0.022 * radius * radius if shape == "ellipse" else 0.022 * radius)


def _double_cost(radius: int, shape: str) -> float:
    return 2 * _cost(radius, shape)


@operator(
    cost=_cost,
    reach=lambda radius: radius,
    phrase="{image}, [shrunk|grown] by {radius:px}",
    **KERNEL,
)
def erode(image: Plane, radius: int, shape: str) -> Plane:
    """The local minimum: shrinks what is bright."""
    for kernel in kernels(radius, shape):
        image = cv2.erode(image, kernel)
    return image


@operator(
    cost=_cost,
    reach=lambda radius: radius,
    phrase="{image}, [grown|shrunk] by {radius:px}",
    **KERNEL,
)
def dilate(image: Plane, radius: int, shape: str) -> Plane:
    """The local maximum: grows what is bright."""
    for kernel in kernels(radius, shape)[::-1]:  # The reverse of erode, also at the border.
        image = cv2.dilate(image, kernel)
    return image


@operator(
    cost=_double_cost,
    reach=lambda radius: 2 * radius,
    phrase="{image}, [without parts|bridged over gaps] under {radius:span} wide",
    **KERNEL,
)
def opening(image: Plane, radius: int, shape: str) -> Plane:
    """Remove bright things narrower than the kernel."""
    return dilate(erode(image, radius, shape), radius, shape)


@operator(
    cost=_double_cost,
    reach=lambda radius: 2 * radius,
    phrase="{image}, [bridged over gaps|without parts] under {radius:span} wide",
    **KERNEL,
)
def closing(image: Plane, radius: int, shape: str) -> Plane:
    """Remove dark things narrower than the kernel."""
    return erode(dilate(image, radius, shape), radius, shape)


@operator(
    cost=_double_cost,
    reach=lambda radius: radius,
    phrase="places with [an|no] edge within {radius:px}",
    **KERNEL,
)
def gradient(image: Plane, radius: int, shape: str) -> Plane:
    """The local maximum less the local minimum."""
    return cv2.subtract(dilate(image, radius, shape), erode(image, radius, shape))


@operator(
    cost=_double_cost,
    reach=lambda radius: 2 * radius,
    phrase="bright things under {radius:span} wide",
    **KERNEL,
)
def top_hat(image: Plane, radius: int, shape: str) -> Plane:
    """Keep only bright things narrower than the kernel."""
    return cv2.subtract(image, opening(image, radius, shape))


@operator(
    cost=_double_cost,
    reach=lambda radius: 2 * radius,
    phrase="dark things under {radius:span} wide",
    **KERNEL,
)
def black_hat(image: Plane, radius: int, shape: str) -> Plane:
    """Keep only dark things narrower than the kernel, and make them bright."""
    return cv2.subtract(closing(image, radius, shape), image)


@operator(
    cost=2,
    croppable=False,
    radius=Range(8, 32),
    clip=Choice(0.1, 1, 3, 10),
    phrase="bright things under {radius:span} wide",
)
def stretched_top_hat(image: Plane, radius: int, clip: float) -> Plane:
    """A wide top-hat, stretched between its own percentiles."""
    return stretch(top_hat(image, radius, "square"), clip, 255)
