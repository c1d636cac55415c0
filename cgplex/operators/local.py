"""Comparing each pixel with its surroundings, which evens out lighting and staining."""

import cv2
import numpy as np

from cgplex.operators.filters import box_blur
from cgplex.operators.morphology import closing, dilate, erode, opening
from cgplex.operators.parameters import Range
from cgplex.operators.registry import Plane, operator

RADIUS = Range(2, 64, steps=24, log=True)
GAIN = Range(1, 12, steps=10, log=True)
FLOOR = Range(1, 128, steps=16, log=True)


@operator(
    cost=0.6,
    reach=lambda radius: radius,
    radius=RADIUS,
    gain=GAIN,
    phrase="places [brighter|darker] than the mean within {radius:px}",
)
def local_contrast(image: Plane, radius: int, gain: int) -> Plane:
    """The amplified difference from the local mean, with 128 where there is none."""
    return cv2.addWeighted(image, gain, box_blur(image, radius), -gain, 128)


@operator(
    cost=1.0,
    reach=lambda radius: radius + 1,
    radius=Range(1, 32, 16, log=True),
    gain=GAIN,
    phrase="[finely textured|smooth] patches of {radius:span}",
)
def texture(image: Plane, radius: int, gain: int) -> Plane:
    """The local amount of fine detail."""
    detail = cv2.absdiff(image, box_blur(image, 1))
    return box_blur(cv2.convertScaleAbs(detail, alpha=4 * gain), radius)


def share_of(part: Plane, whole: Plane, floor: int) -> Plane:
    """255 * part / (whole + floor). The floor keeps flat areas from turning into noise."""
    return cv2.divide(part, cv2.addWeighted(whole, 1, whole, 0, floor), scale=255)


@operator(
    cost=1.7,
    reach=lambda radius: 2 * radius,
    radius=RADIUS,
    floor=FLOOR,
    phrase="places that stand out as [bright|dark] within {radius:px}",
)
def standardise(image: Plane, radius: int, floor: int) -> Plane:
    """The difference from the local mean, in units of the local spread."""
    deviation = cv2.subtract(image, box_blur(image, radius), dtype=cv2.CV_16S)
    spread = box_blur(cv2.convertScaleAbs(deviation, alpha=4), radius)
    scores = deviation * np.float32(128) / (spread + np.float32(floor)) + np.float32(128.5)
    return scores.clip(0, 255).astype(np.uint8)


@operator(
    cost=lambda radius: 0.7 + 0.04 * radius,
    reach=lambda radius: radius,
    radius=RADIUS,
    floor=FLOOR,
    phrase="places among the [brightest|darkest] within {radius:px}",
)
def local_range(image: Plane, radius: int, floor: int) -> Plane:
    """Where a pixel lies between the local minimum and maximum: edges fall at half height."""
    low, high = erode(image, radius, "octagon"), dilate(image, radius, "octagon")
    return share_of(image - low, high - low, floor)


@operator(
    cost=lambda radius: 0.7 + 0.04 * radius,
    reach=lambda radius: 2 * radius,
    radius=RADIUS,
    floor=FLOOR,
    phrase="dark things under {radius:span} wide",
)
def absorbance(image: Plane, radius: int, floor: int) -> Plane:
    """The share of the background's light that dark things narrower than the kernel take away."""
    background = closing(image, radius, "octagon")
    return share_of(cv2.subtract(background, image), background, floor)


@operator(
    cost=lambda radius: 1.0 + 0.05 * radius,
    reach=lambda radius: 4 * radius,
    radius=Range(1, 24, steps=20, log=True),
    phrase="{image}, [cleared] of specks under {radius:span} wide",
)
def even_out(image: Plane, radius: int) -> Plane:
    """The mean of opening then closing and the reverse: flattens specks of either kind."""
    opened = closing(opening(image, radius, "octagon"), radius, "octagon")
    closed = opening(closing(image, radius, "octagon"), radius, "octagon")
    return cv2.addWeighted(opened, 0.5, closed, 0.5, 0.25)


@operator(
    cost=5,
    reach=lambda radius: 2 * radius,
    radius=Range(1, 24, 16, log=True),
    floor=FLOOR,
    phrase="{image}, [smoothed] within {radius:2px} along the edges of {guide}",
)
def guided(image: Plane, guide: Plane, radius: int, floor: int) -> Plane:
    """Smooth, but keep and sharpen the edges where the guide steps by more than the floor."""
    size, share = (2 * radius + 1, 2 * radius + 1), np.float32(1 / (2 * radius + 1) ** 2)

    def mean(values: np.ndarray) -> np.ndarray:  # Sums of whole numbers are exact.
        return cv2.boxFilter(values, cv2.CV_32S, size, normalize=False).astype(np.float32) * share

    wide = guide.astype(np.uint16)
    mean_guide, mean_image = mean(guide), mean(image)
    spread = mean(wide * wide) - mean_guide * mean_guide + np.float32(floor * floor / 4)
    slope = ((mean(wide * image) - mean_guide * mean_image) / spread).clip(-7, 7)
    slope = np.rint(slope * 16)
    offset = np.rint(16 * mean_image - slope * mean_guide)
    fitted = mean(slope.astype(np.int16)) * guide + mean(offset.astype(np.int16))
    return (fitted / 16 + np.float32(0.5)).clip(0, 255).astype(np.uint8)
