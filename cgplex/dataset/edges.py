"""Restoring hard edges to masks that were anti-aliased, resized or saved as JPEG."""

import cv2
import numpy as np

_WHITE = 255
_SQUARE = np.ones((3, 3), np.uint8)
_MAX_LEVELS = 256
_REACH_PX = 3
_TINT = 72
"""How far, in any channel, JPEG's bleeding moves a colour."""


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
    colours, codes = _distinct(pixels)
    gradient = cv2.morphologyEx(np.ascontiguousarray(pixels), cv2.MORPH_GRADIENT, _SQUARE)
    gradient = np.atleast_3d(gradient).max(axis=2)
    is_colour, flat = pixels.shape[2] == 3, gradient <= 2
    ripples = lossy or flat.sum() < 0.95 * (gradient <= 32).sum()
    tolerance = 2 if is_colour and not ripples else 16
    # JPEG keeps colour at half the resolution, so it ripples further than grey does.
    calm = gradient <= tolerance * (2 if is_colour else 1)
    counts = np.bincount(codes.ravel())
    levels = _levels(colours, counts, np.bincount(codes[calm], minlength=len(counts)), tolerance)
    if not 0 < len(levels) < _MAX_LEVELS:
        return None
    if is_colour and ripples:
        levels = _without_fringes(levels, _nearest(colours, levels)[0][codes])
    nearest, distance = _nearest(colours, levels)
    solid = distance <= tolerance
    is_photograph = counts[solid].sum() < 0.5 * codes.size or (
        len(levels) > 3 and calm.mean() < 0.5
    )
    # Flat areas that lie between the levels are labels of their own, not edges.
    merged = (distance > (24 if is_colour else 10))[codes[flat]].sum()
    if is_photograph or merged > 0.02 * counts[nearest > 0].sum():
        return None
    if is_colour and _misses_a_colour(colours, counts, levels):
        return None
    if ripples and _misses_a_grey(pixels, levels):
        return None
    chosen = nearest[codes]
    if len(levels) > 2:
        _choose_nearby(chosen, solid[codes] & calm, pixels, levels)
        if lossy and _misses_an_object(chosen > 0, solid[codes]):
            return None
    if _hides_a_shade(pixels, chosen, lossy):
        return None
    return levels.astype(np.uint8)[chosen]


def _distinct(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours in use, and each pixel's position among them."""
    shifts = 8 * np.arange(pixels.shape[2], dtype=np.int32)
    packed = (pixels << shifts).sum(axis=2, dtype=np.int32)
    used = np.unique(packed)
    return (used[:, None] >> shifts) & 255, np.searchsorted(used, packed)


def _levels(
    colours: np.ndarray, counts: np.ndarray, calm: np.ndarray, tolerance: int
) -> np.ndarray:
    """The colours that fill areas instead of lining edges."""
    levels, open_ = [], calm.copy()
    for _ in range(4 * _MAX_LEVELS):
        best = open_.argmax()
        if open_[best] < 4:
            break
        distance = np.abs(colours - colours[best]).max(axis=1)
        near = distance <= tolerance
        if calm[near].sum() >= 0.25 * counts[near].sum():
            levels.append(_round_extremes(colours[best], tolerance))
        open_[distance <= 2 * tolerance] = 0
    if len(levels) == 1:  # Thin lines have no calm inside.
        distance = np.abs(colours - levels[0]).max(axis=1)
        if distance.max() > 64:
            levels.append(_round_extremes(colours[distance.argmax()], 127))
    return np.array(levels)


def _without_fringes(levels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Leave out tints of a commoner level that only line edges: JPEG's colour bleeds there."""
    kept = [levels[0]]
    for number, level in enumerate(levels[1:], 1):
        is_tint = np.abs(np.array(kept) - level).max(axis=1).min() <= _TINT
        if not is_tint or cv2.erode((chosen == number).view(np.uint8), _SQUARE, iterations=4).any():
            kept.append(level)
    return np.array(kept)


def _round_extremes(colour: np.ndarray, margin: int) -> np.ndarray:
    return np.where(colour <= margin, 0, np.where(colour >= _WHITE - margin, _WHITE, colour))


def _nearest(colours: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nearest, least = np.zeros(len(colours), np.uint8), np.full(len(colours), np.inf)
    for number, level in enumerate(levels):
        distance = np.sqrt(((colours - level) ** 2).mean(axis=1))
        nearest[distance < least] = number
        least = np.minimum(least, distance)
    return nearest, least


def _misses_a_colour(colours: np.ndarray, counts: np.ndarray, levels: np.ndarray) -> bool:
    """Whether much of the drawing is no blend of the levels, as where a class is too thin."""
    # JPEG blurs colour more than brightness, so a bright edge pixel is paler than its level.
    highest = np.maximum(levels.max(axis=0), _brightness(colours.astype(np.uint8)[None]).T // 2)
    beyond = np.maximum(colours - highest, levels.min(axis=0) - colours).max(axis=1)
    drawn = np.abs(colours - levels[0]).max(axis=1) > 64
    return bool(counts[beyond > 96].sum() > 0.05 * counts[drawn].sum())


def _misses_a_grey(pixels: np.ndarray, levels: np.ndarray) -> bool:
    """Whether a brightness away from the levels is common and fills bands, as in a thin rim.

    Ringing only grows rarer away from a level, and a blurred edge keeps no grey for two pixels.
    """
    grey, known = _brightness(pixels), _brightness(levels.astype(np.uint8)[None]).ravel()
    counts = np.convolve(np.bincount(grey.ravel(), minlength=_WHITE + 1), np.ones(25), "same")
    drawn = np.count_nonzero(cv2.absdiff(grey, np.full_like(grey, known[0])) > 16)
    known = known.astype(int)
    for peak in range(0, _WHITE + 1, 5):
        sides = [
            counts[min(peak, level) : max(peak, level) + 1].min()
            for level in (*np.sort(known[known < peak])[-1:], *np.sort(known[known > peak])[:1])
        ]
        if np.abs(known - peak).min() > 24 and counts[peak] > 1.5 * max(sides) + 20:
            band = cv2.inRange(grey, np.array(peak - 20), np.array(peak + 20))
            thick = np.count_nonzero(cv2.erode(band, _SQUARE[:2, :2]))
            if thick > max(0.1 * np.count_nonzero(band), 0.005 * drawn):
                return True
    return False


def _brightness(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]


def _misses_an_object(drawn: np.ndarray, solid: np.ndarray) -> bool:
    """Whether some object's core has none of the levels: it was too small to give its own."""
    _, cores = cv2.connectedComponents(cv2.erode(drawn.view(np.uint8), _SQUARE, iterations=2))
    areas, matching = np.bincount(cores.ravel()), np.bincount(cores.ravel(), solid.ravel())
    return bool(((areas >= 16) & (matching < 0.25 * areas))[1:].any())


def _hides_a_shade(pixels: np.ndarray, chosen: np.ndarray, lossy: bool) -> bool:
    """Whether, away from its edges, one level has areas that differ by more than artefacts do."""
    if pixels.shape[2] == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    means = np.atleast_3d(cv2.boxFilter(pixels, cv2.CV_32F, (5, 5)))
    squares = cv2.sqrBoxFilter(pixels[..., 0], cv2.CV_32F, (5, 5))
    ripples = np.sqrt(np.abs(squares - means[..., 0] ** 2))
    inner, deep = (
        cv2.morphologyEx(chosen, cv2.MORPH_GRADIENT, np.ones((side_px, side_px), np.uint8)) == 0
        for side_px in (7, 11)
    )
    for level in np.flatnonzero(np.bincount(chosen[inner])):
        own, is_background = inner & (chosen == level), level == 0
        mean, ripple = means[own], ripples[own]
        usual = np.median(mean, axis=0)
        offsets = np.abs(mean - usual)
        tint = offsets[:, 1:].max(axis=1, initial=0)
        # JPEG's colour bleeds far into the background, where clipping turns it into brightness.
        dragged = 3 * tint if is_background else 0
        strays = ripple < 0.5  # Only what is flat cannot be the slope of an edge.
        if strays.any():
            strays &= np.abs(mean[:, 0] - np.median(mean[strays, 0])) - dragged > 4
        if lossy:
            strays |= offsets[:, 0] - dragged > 3 + 1.5 * np.maximum(ripple, ripple.mean())
        if lossy and not is_background:
            strays |= deep[own] & (tint > 10 + 0.3 * np.abs(usual[1:] - 128).max(initial=0))
        if np.count_nonzero(strays) >= 4:
            return True
    return False


def _choose_nearby(
    chosen: np.ndarray, sure: np.ndarray, pixels: np.ndarray, levels: np.ndarray
) -> None:
    """Let edge pixels choose only among the levels around them, where there are two.

    Otherwise the blend of two classes would become a thin ring of a third.
    """
    rows, columns = np.nonzero(~sure)
    around = np.pad(np.where(sure, chosen.astype(np.int16), -1), _REACH_PX, constant_values=-1)
    colours = pixels[rows, columns].astype(np.int32)
    best, least = np.full(len(rows), -1), np.full(len(rows), np.inf)
    has_choice = np.zeros(len(rows), bool)
    for down, right in np.ndindex(2 * _REACH_PX + 1, 2 * _REACH_PX + 1):
        level = around[rows + down, columns + right]
        has_choice |= (level >= 0) & (best >= 0) & (level != best)
        distance = np.where(level < 0, np.inf, ((colours - levels[level]) ** 2).sum(axis=1))
        best, least = np.where(distance < least, level, best), np.minimum(distance, least)
    chosen[rows[has_choice], columns[has_choice]] = best[has_choice]
