"""Restoring hard edges to masks that were anti-aliased, resized or saved as JPEG."""

from functools import reduce

import cv2
import numpy as np

_WHITE = 255
_MIN_SEPARATION = 30
"""Colours that are closer than this in each of Y, Cr and Cb cannot be told apart at an edge."""
_RINGING_PX = 13
"""The side of the square within which JPEG disturbs the pixels around an edge."""


def has_soft_edges(values: np.ndarray, codes: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether most values occur mainly as single pixels beside other foreground.

    The mask is given as runs of equal pixels: `lengths[i]` pixels of `values[codes[i]]`.
    """
    drawn = values > 0
    if drawn.sum() < 3:
        return False
    values = values[drawn]
    if (np.minimum(values, np.abs(_WHITE - values)) < 24).all() and (values > 200).sum() > 1:
        return True  # The faint ringing of a binary mask that was once a JPEG.
    is_drawn = np.pad(drawn[codes], 1)
    crumbs = (lengths == 1) & (is_drawn[:-2] | is_drawn[2:])
    share = np.bincount(codes, crumbs) / np.bincount(codes)
    blends = np.count_nonzero(drawn & (share > 0.5))
    return bool(blends >= 2 and 2 * blends >= drawn.sum())


def harden(pixels: np.ndarray, lossy: bool) -> np.ndarray | None:
    """Move each pixel of a (height, width, channels) uint8 mask to one of its solid colours.

    Returns None if the picture is not made of solid colours that can be told apart.
    """
    image = _as_ycrcb(pixels)
    contrast = _local_range(image, _RINGING_PX).astype(np.float32)
    flat = _local_range(image, 3) <= 2.5 + (0.15 if lossy else 0.05) * contrast
    colours = _solid_colours(pixels, flat, contrast)
    if colours is None:
        return None
    targets = _as_ycrcb(colours[None])[0]
    labels = _nearest(image, targets)
    if len(colours) > 2:
        # Choose again among the colours nearby, or the blend of two becomes a ring of a third.
        square = np.ones((7, 7), np.uint8)
        solid = ((flat & (labels == label)).view(np.uint8) for label in range(len(colours)))
        nearby = np.array([cv2.dilate(area, square) for area in solid])
        labels = _nearest(image, targets, (nearby > 0) | (nearby.sum(axis=0, dtype=np.uint8) < 2))
    if not _explains(targets.take(labels, axis=0), image, contrast, lossy):
        return None
    margin = 16 if lossy else 3  # So that black, white and pure colours agree between files.
    colours[colours <= margin], colours[colours >= _WHITE - margin] = 0, _WHITE
    return colours.take(labels, axis=0)


def _solid_colours(pixels: np.ndarray, flat: np.ndarray, contrast: np.ndarray) -> np.ndarray | None:
    """The colours that fill flat areas, commonest first. None if two of them are too alike."""
    bins = np.ravel_multi_index(tuple(np.moveaxis(pixels // 8, 2, 0)), (32,) * pixels.shape[2])
    # A colour that mostly lines edges is a blend, even where it is flat.
    flat = flat & (np.bincount(bins.ravel(), flat.ravel()) >= 0.2 * np.bincount(bins.ravel()))[bins]
    left, bins, ringing = pixels[flat], bins[flat], 8 + 0.16 * contrast[flat]
    found = np.empty((0, pixels.shape[2]), np.uint8)
    while (counts := np.bincount(bins, minlength=1)).max() >= 4:
        colour = np.median(left[bins == counts.argmax()], axis=0).astype(np.uint8)
        if len(found) and _distances(found, colour).min() <= _MIN_SEPARATION:
            return None
        found = np.vstack([found, colour])
        is_other = _distances(left, colour) > ringing
        left, bins, ringing = left[is_other], bins[is_other], ringing[is_other]
    if len(found) == 1:  # Thin lines have no flat inside, so take their strongest pixels.
        every = pixels.reshape(-1, pixels.shape[2])
        distances = _distances(every, found[0])
        if distances.max() > _MIN_SEPARATION:
            colour = np.median(every[distances >= 0.9 * distances.max()], axis=0)
            # Blending dulls a line, and differently in each file, so a bright one is made pure.
            is_pure = np.abs(colour - found[0]).max() > 180
            found = np.vstack([found, (colour > 127) * _WHITE if is_pure else colour])
    return found.astype(np.uint8) if len(found) else None


def _nearest(
    image: np.ndarray, colours: np.ndarray, allowed: np.ndarray | None = None
) -> np.ndarray:
    """The number of each pixel's nearest colour, among those that are `allowed[number]` there."""
    labels = np.zeros(image.shape[:2], np.uint16)
    least = np.full(image.shape[:2], np.inf, np.float32)
    planes = cv2.split(image)
    for label, colour in enumerate(colours.astype(np.float32)):
        distance = sum((plane - value) ** 2 for plane, value in zip(planes, colour, strict=True))
        is_nearer = (distance < least) & (True if allowed is None else allowed[label])
        labels[is_nearer] = label
        least = np.where(is_nearer, distance, least)
    return labels


def _explains(hard: np.ndarray, image: np.ndarray, contrast: np.ndarray, lossy: bool) -> bool:
    """Whether `image` differs from `hard` only as soft edges and JPEG make it differ.

    They leave errors that change from pixel to pixel, while a lost label leaves a steady one.
    """
    error = image.astype(np.float32) - hard
    mean, mean_square = (cv2.GaussianBlur(each, (9, 9), 1.5) for each in (error, error**2))
    excess = np.atleast_3d(np.abs(mean) - 0.95 * np.sqrt(np.abs(mean_square - mean**2)))
    # A blurred black and white mask is cut at half, even if its faintest parts are lost.
    is_binary = not lossy and hard.shape[2] == 1 and ((hard <= 3) | (hard >= _WHITE - 3)).all()
    leeway = 4.5 + (0.4 if is_binary else 0.01) * contrast
    steady = np.count_nonzero(excess > leeway[..., None])
    if lossy:  # Ringing scatters a rim over both its neighbours, and those errors cancel out.
        slope = _local_range(image[..., 0], 2)
        steady += np.count_nonzero(np.abs(error[..., 0]) > 8 + 0.23 * contrast + 0.7 * slope) // 3
    return bool(steady <= 8 + 0.018 * np.count_nonzero(_local_range(hard, 3)))


def _as_ycrcb(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb) if pixels.shape[2] == 3 else pixels


def _distances(colours: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """The largest difference in Y, Cr or Cb between each of `colours` and `colour`."""
    differences = _as_ycrcb(colours[None])[0] - _as_ycrcb(colour[None, None])[0].astype(np.int16)
    return reduce(np.maximum, np.abs(differences).T)


def _local_range(image: np.ndarray, side_px: int) -> np.ndarray:
    """Maximum less minimum in the square around each pixel, in the channel where that is most."""
    ranges = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((side_px, side_px), np.uint8))
    return reduce(np.maximum, cv2.split(ranges))
