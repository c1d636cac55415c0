"""Telling brush strokes from full masks: a full mask's outlines follow edges in the image."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.dataset.summary import Summary

_MOST_BRUSHES = 8
_MASKS_TO_LOOK_AT = 8
_AROUND_PX = 9
_FAINTEST_EDGE = 0.35
"""In standard deviations. Faint vessels and cracks have about twice as much."""
_LEAST_ELONGATION = 5


def look_like_strokes(planes: Sequence[Summary]) -> bool:
    """Whether the masks hold 1, 2 and so on among unlabelled 0, laid across even areas."""
    marked = [plane for plane in planes if plane.histogram.values[-1] > 0]
    histograms = [plane.histogram for plane in marked]
    if any(histogram.names or histogram.values[-1] > _MOST_BRUSHES for histogram in histograms):
        return False
    values = {
        value for histogram in histograms for value in histogram.values.tolist() if value >= 0
    }
    labelled = sum(histogram.counts[histogram.values > 0].sum() for histogram in histograms)
    if len(values) < 3 or 2 * labelled > sum(histogram.counts.sum() for histogram in histograms):
        return False
    marked.sort(key=lambda plane: len(plane.histogram.values) < 3)
    votes: list[bool] = []
    for plane in marked[:_MASKS_TO_LOOK_AT]:
        mask = plane.mask().expand(plane.histogram.values.clip(-1).astype(np.int8))
        if len(plane.histogram.values) > 2 or not votes:
            votes.append(_is_brushed(plane.image(), mask))
    return 2 * sum(votes) > len(votes)


def _is_brushed(image: np.ndarray, mask: np.ndarray) -> bool:
    """Whether a lone line follows no edge, or strokes follow none yet lie on unlike things."""
    edgeless, samples, has_line = [], [], False
    for value in range(1, mask.max() + 1):
        x, y, width, height = cv2.boundingRect((mask == value).view(np.uint8))
        if not width:
            continue
        box = np.s_[
            max(y - _AROUND_PX, 0) : y + height + _AROUND_PX,
            max(x - _AROUND_PX, 0) : x + width + _AROUND_PX,
        ]
        inside = mask[box] == value
        edgeless.append(not _has_edge(image[box], inside, mask[box] == 0))
        if edgeless[-1] and _elongation(inside) >= _LEAST_ELONGATION:
            if _stands_alone(inside, mask[box]):
                return True
            has_line = True
        samples.append(np.nan_to_num(image[box][inside].astype(np.float32), posinf=0, neginf=0))
    spread = np.ptp([sample.mean(axis=0) for sample in samples], axis=0)
    noise = np.mean([sample.std(axis=0) for sample in samples], axis=0)
    return (has_line or all(edgeless)) and bool((spread > 2 * noise).any())


def _has_edge(image: np.ndarray, inside: np.ndarray, unlabelled: np.ndarray) -> bool:
    """Whether, in some channel, the marked pixels differ from the unlabelled ones next to them."""
    window = (_AROUND_PX, _AROUND_PX)
    neighbours = cv2.boxFilter(unlabelled.view(np.uint8), cv2.CV_32F, window)
    rim = inside & (neighbours > 0.1)
    if not rim.any():  # It lies within other labels, as a nucleus does in its cell.
        return True
    for channel in np.moveaxis(image, 2, 0):
        plane = np.nan_to_num(channel.astype(np.float32), posinf=0, neginf=0)
        steps = plane[rim] - cv2.blur(plane * unlabelled, window)[rim] / neighbours[rim]
        rounding = 1e-5 * np.abs(plane[rim]).max()
        chance = 2.5 / len(steps) ** 0.5
        if abs(np.median(steps)) > (_FAINTEST_EDGE + chance) * steps.std() + rounding:
            return True
    return False


def _stands_alone(inside: np.ndarray, mask: np.ndarray) -> bool:
    """Whether strokes hardly touch other labels, unlike a rim around one."""
    around = cv2.dilate(inside.view(np.uint8), np.ones((3, 3), np.uint8)) > inside
    return bool(np.mean(mask[around] == 0) > 0.8)


def _elongation(inside: np.ndarray) -> float:
    """About how many times longer than wide the strokes are."""
    strokes = np.pad(inside, 1).view(np.uint8)
    width_px = 2 * float(cv2.distanceTransform(strokes, cv2.DIST_L2, 3).max())
    return float(strokes.sum() / (cv2.connectedComponents(strokes)[0] - 1) / width_px**2)
