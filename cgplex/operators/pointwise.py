"""One plane, pixel by pixel or by one rule for the whole image."""

import cv2
import numpy as np

from cgplex.operators.parameters import Choice, Level, Range
from cgplex.operators.registry import Plane, operator

GREYS = np.arange(256)
ROOTS = np.rint(np.sqrt(GREYS * 255)).astype(np.uint8)
EXPONENTIALS = np.rint(256 ** (GREYS / 255) - 1).astype(np.uint8)
LOGARITHMS = np.rint(np.log2(GREYS + 1) * 255 / 8).astype(np.uint8)


@operator(cost=0.03, reach=0, phrase="[dark|bright] areas")
def invert(image: Plane) -> Plane:
    """Swap dark and bright."""
    return ~image


@operator(cost=0.25, reach=0, phrase="{image}, [with] the low greys spread")
def sqrt(image: Plane) -> Plane:
    """The square root, which spreads the dark greys."""
    return cv2.LUT(image, ROOTS)


@operator(cost=0.13, reach=0, phrase="{image}, [with] the high greys spread")
def square(image: Plane) -> Plane:
    """The square, which spreads the bright greys."""
    return cv2.multiply(image, image, scale=1 / 256)


@operator(cost=0.25, reach=0, phrase="{image}, [with] the highest greys spread")
def exp(image: Plane) -> Plane:
    """The exponential, which spreads the brightest greys."""
    return cv2.LUT(image, EXPONENTIALS)


@operator(cost=0.25, reach=0, phrase="{image}, [with] the lowest greys spread")
def log(image: Plane) -> Plane:
    """The logarithm, which turns ratios into differences."""
    return cv2.LUT(image, LOGARITHMS)


@operator(
    cost=0.04,
    reach=0,
    level=Level(),
    keep_values=Choice(False, True),
    phrase="{image}, cut off at grey {level}",
)
def above(image: Plane, level: int, keep_values: bool) -> Plane:
    """Threshold: 255, or the pixel's own value, above the level and 0 elsewhere."""
    mode = cv2.THRESH_TOZERO if keep_values else cv2.THRESH_BINARY
    return cv2.threshold(image, level, 255, mode)[1]


@operator(cost=0.04, reach=0, phrase="areas that are [not black|black]")
def nonzero(image: Plane) -> Plane:
    """Threshold at 1: 255 wherever the image is not black."""
    return cv2.threshold(image, 0, 255, cv2.THRESH_BINARY)[1]


@operator(
    cost=0.1,
    reach=0,
    start=Range(0, 255, 256),
    end=Range(0, 255, 256),
    phrase="greys between {start} and {end}",
)
def in_range(image: Plane, start: int, end: int) -> Plane:
    """255 between two grey levels and 0 elsewhere."""
    inside = (image >= min(start, end)) & (image <= max(start, end))
    return inside * np.uint8(255)


@operator(
    cost=0.14,
    reach=0,
    start=Range(0, 255, 256),
    end=Range(0, 255, 256),
    phrase="greys between {start} and {end}",
)
def keep_range(image: Plane, start: int, end: int) -> Plane:
    """The pixel's own value between two grey levels and 0 elsewhere."""
    return image & in_range(image, start, end)


@operator(
    cost=0.13,
    reach=0,
    level=Level(),
    gain=Range(1, 24, steps=12, log=True),
    phrase="{image}, [with] more contrast around grey {level}",
)
def contrast(image: Plane, level: int, gain: int) -> Plane:
    """A soft threshold: move the level to mid-grey and amplify around it."""
    return cv2.addWeighted(image, gain, image, 0, 128 - gain * level - gain // 2)


def percentiles(image: Plane, *shares: float) -> list[int]:
    """The grey levels below which lie the given percentages of the pixels."""
    counts = np.zeros(256, np.int64)
    rows = max(1, 2**22 // image.shape[1])  # OpenCV counts in float32, exact up to 2**24.
    for top in range(0, len(image), rows):
        block = cv2.calcHist([image[top : top + rows]], [0], None, [256], [0, 256])
        counts += block.ravel().astype(np.int64)
    ranks = [max(1, share / 100 * image.size) for share in shares]
    return np.searchsorted(counts.cumsum(), ranks).tolist()


def remap(image: Plane, offset: float, gain: float, centre: int = 0) -> Plane:
    """(image - offset) * gain + centre, saturating."""
    table = np.rint((GREYS - offset) * gain + centre).clip(0, 255)
    return cv2.LUT(image, table.astype(np.uint8))


@operator(
    cost=0.7,
    croppable=False,
    percentile=Choice(5, 10, 25, 50, 75, 90, 95),
    phrase="{image}, [relative] to the whole image",
)
def centre(image: Plane, percentile: int) -> Plane:
    """Shift the image's own percentile to mid-grey, which evens out exposure and colour casts."""
    return remap(image, percentiles(image, percentile)[0], 1, 128)


@operator(
    cost=0.7,
    croppable=False,
    clip=Choice(0.1, 0.3, 1, 3, 10, 25),
    max_gain=Range(1, 6),
    phrase="{image}, [stretched] to the image's own range",
)
def stretch(image: Plane, clip: float, max_gain: int) -> Plane:
    """Stretch between the image's own percentiles. The gain is capped, to spare empty frames."""
    low, high = percentiles(image, clip, 100 - clip)
    return remap(image, low, min(max_gain, 255 / max(high - low, 1)))


@operator(cost=0.6, croppable=False, phrase="areas [above|below] Otsu's threshold")
def otsu(image: Plane) -> Plane:
    """Otsu's threshold."""
    return cv2.threshold(image, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
