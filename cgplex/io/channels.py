"""How an array's axes and channels are read, alike in training, prediction and exported code."""

import numpy as np


def channels_last(image: np.ndarray, channels: int = 0) -> np.ndarray:
    """Return (height, width, channels) from (H, W), (H, W, C) or (C, H, W), without copying.

    Where the number of `channels` is known, it says which end holds them.
    """
    image = np.asarray(image)
    if image.ndim not in (2, 3) or image.size == 0 or image.dtype.kind not in "buif":
        raise ValueError(
            f"expected numbers of shape (H, W) or (H, W, C), not {image.dtype} {image.shape}"
        )
    if image.dtype == bool:
        image = image.astype(np.uint8) * 255
    if image.ndim == 2:
        return image[..., None]
    # Up to four values in the last axis are always colour; otherwise the shorter end is.
    if image.shape[2] <= 4 or image.shape[2] == channels:
        return image
    is_first = image.shape[0] == channels or image.shape[0] < min(image.shape[1:])
    return np.moveaxis(image, 0, 2) if is_first else image


def has_alpha(image: np.ndarray) -> bool:
    """Whether the last of two or four channels is opaque everywhere."""
    if image.shape[2] not in (2, 4):
        return False
    opaque = np.iinfo(image.dtype).max if image.dtype.kind in "ui" else 1
    return bool((image[..., -1] == opaque).all())


def is_grey(image: np.ndarray) -> bool:
    """Whether the image has one channel, or three equal ones."""
    if image.shape[2] != 3:
        return image.shape[2] == 1
    # A few pixels are enough to show that most colour images are not grey.
    return all(
        np.array_equal(part[..., 0], part[..., c], equal_nan=image.dtype.kind == "f")
        for part in (image[::16, ::16], image)
        for c in (1, 2)
    )
