"""From an image as it was recorded to the uint8 channels that operators work on.

The map is fitted once on the training images and never on the image at hand, so that an empty
frame stays empty.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cgplex.channels import channels_last, has_alpha, is_grey
from cgplex.errors import CgplexError

Ranges = Sequence[tuple[float, float]]
"""For each channel, the values that become 0 and 255."""


def match_channels(image: np.ndarray, channels: int, accepts_grey: bool) -> np.ndarray:
    """Return (H, W, channels), dropping alpha and repeated grey planes as in training."""
    image = channels_last(image)
    found = image.shape[2]
    rgba = found == 4 and image.dtype == np.uint8
    if found != channels and (rgba or has_alpha(image)):
        image = image[..., :-1]
    if channels == 1 and is_grey(image):
        return image[..., :1]
    if accepts_grey and image.shape[2] == 1:
        return image.repeat(channels, axis=2)
    if image.shape[2] != channels:
        raise ValueError(f"it has {found} channel(s), and the model was trained on {channels}")
    return image


def ranges_for(image: np.ndarray, ranges: Mapping[str, Ranges]) -> Ranges:
    """The ranges fitted for this dtype, or for another whose values are on the same scale."""
    if image.dtype.name in ranges:
        return ranges[image.dtype.name]
    peak = float(np.fmax.reduce(image, axis=None))
    for dtype, fitted in ranges.items():
        top = max(high for _, high in fitted)
        too_bright = peak > 255 if dtype == "uint8" else top <= 2 < peak / 4
        too_dim = top > 255 if image.dtype == np.uint8 else 0 < peak <= 1 < top / 8
        if not (too_bright or too_dim):
            return fitted
    raise ValueError(
        f"it holds {image.dtype} values up to {peak:g}, and the model was trained on {dtype} "
        f"values up to {top:g}; save it as the training images were saved"
    )


def to_uint8(image: np.ndarray, ranges: Ranges) -> np.ndarray:
    """Map each channel's range onto 0..255. Values beyond it saturate, and NaN becomes 0."""
    if image.dtype == np.uint8 and all(tuple(pair) == (0, 255) for pair in ranges):
        return np.ascontiguousarray(image)
    scaled = np.empty(image.shape, np.uint8)
    for channel, (low, high) in enumerate(ranges):
        with np.errstate(all="ignore"):
            values = np.subtract(image[..., channel], low, dtype=np.result_type(image, np.float32))
            values *= 255 / (high - low)
            values += 0.5
        scaled[..., channel] = np.fmin(np.fmax(values, 0, out=values), 255, out=values)
    return scaled


@dataclass(frozen=True)
class Scaling:
    """The channels that a model expects, and their ranges for each dtype seen in training."""

    channels: int
    ranges: Mapping[str, Ranges]
    accepts_grey: bool = False

    def apply(self, image: np.ndarray) -> np.ndarray:
        """Return (H, W, channels) uint8."""
        try:
            image = match_channels(image, self.channels, self.accepts_grey)
            return to_uint8(image, ranges_for(image, self.ranges))
        except ValueError as error:
            raise CgplexError(f"The image does not fit the model: {error}.") from error

    def describe(self) -> str:
        parts = []
        for dtype, ranges in self.ranges.items():
            spans = [f"{low:g}..{high:g}" for low, high in ranges]
            unchanged = dtype == "uint8" and set(spans) == {"0..255"}
            parts.append(
                f"{dtype} " + ("as it is" if unchanged else f"{', '.join(spans)} to 0..255")
            )
        return "; ".join(parts)
