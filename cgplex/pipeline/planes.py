"""The input planes of a graph, made from the scaled image, and the size they are worked at."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from cgplex.operators.registry import Plane


def channel(image: np.ndarray, index: int) -> Plane:
    """One channel."""
    if image.shape[2] > 4:  # OpenCV takes only so many channels.
        return np.ascontiguousarray(image[..., index])
    return cv2.extractChannel(image, index)


def grey(image: np.ndarray) -> Plane:
    """The luminance of an RGB image."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def mix(image: np.ndarray, weights: Sequence[float], offset: int) -> Plane:
    """A weighted sum of the channels. Weights count in 32nds, which makes the sum exact."""
    row = [*(round(weight * 32) / 32 for weight in weights), offset + 1 / 64]
    if image.shape[2] > 4:
        sums = np.einsum("yxc,c->yx", image, np.array(row[:-1]) * 32).astype(np.int64)
        return ((sums + 32 * offset + 16) >> 5).clip(0, 255).astype(np.uint8)
    return cv2.transform(image, np.array([row])).reshape(image.shape[:2])


def saturation(image: np.ndarray) -> Plane:
    """How far from grey each pixel of an RGB image is."""
    return cv2.extractChannel(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), 1)


def detail(image: np.ndarray) -> Plane:
    """The fine texture of all channels, which shrinking would otherwise lose."""
    groups = [np.ascontiguousarray(image[..., c : c + 4]) for c in range(0, image.shape[2], 4)]
    rough = [p for group in groups for p in cv2.split(cv2.absdiff(group, cv2.blur(group, (3, 3))))]
    return cv2.convertScaleAbs(np.maximum.reduce(rough), alpha=6)


def shrink(plane: Plane, factor: int) -> Plane:
    """The mean of each block of factor by factor pixels."""
    if factor == 1:
        return plane
    below, right = -plane.shape[0] % factor, -plane.shape[1] % factor
    plane = cv2.copyMakeBorder(plane, 0, below, 0, right, cv2.BORDER_REPLICATE)
    size = (plane.shape[1] // factor, plane.shape[0] // factor)
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)


def enlarge(plane: Plane, factor: int, shape: tuple[int, ...], grid: int = 1) -> Plane:
    """Back to the image's own size, or 1/`grid` of it, by linear interpolation."""
    if factor == 1:
        return plane
    size = (plane.shape[1] * factor, plane.shape[0] * factor)
    larger = cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR_EXACT)
    return larger[: -(-shape[0] // grid), : -(-shape[1] // grid)]


SOURCES: dict[str, Callable[..., Plane]] = {
    function.__name__: function for function in (channel, grey, mix, saturation, detail)
}


@dataclass(frozen=True)
class Input:
    """A named plane: one of `SOURCES` with its parameters. Only `detail` looks a pixel aside."""

    name: str
    source: str
    parameters: Mapping[str, Any]

    def make(self, scaled: np.ndarray, factor: int) -> Plane:
        return shrink(SOURCES[self.source](scaled, **self.parameters), factor)
