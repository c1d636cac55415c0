"""Fitting what comes before the graph: the working size and the input planes."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.labels import IGNORE
from cgplex.operators.evidence import GREYS_PER_LOGIT
from cgplex.pipeline.planes import Input

THICKNESS = 6
"""Images are shrunk until a typical object pixel is about this far from its object's edge."""

RIDGE = 3e-4
_OPPONENTS = {"red_green": (1, -1, 0), "blue_yellow": (-0.5, -0.5, 1)}


def thickness(labels: np.ndarray) -> float | None:
    """The mean distance to the edge within one of the thinner labels. Strokes say nothing of it."""
    if np.count_nonzero(labels == IGNORE) > labels.size / 2 or not (labels > 0).any():
        return None
    inside = labels > 0
    inside[1:] &= labels[1:] == labels[:-1]
    inside[:, 1:] &= labels[:, 1:] == labels[:, :-1]
    inside[[0, -1]] = inside[:, [0, -1]] = False
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)[inside]
    areas = np.bincount(labels[inside])
    means = np.bincount(labels[inside], depth)[areas > 0] / areas[areas > 0]
    return float(np.percentile(means, 25)) if means.size else 1.0


def fit_shrink(thicknesses: Sequence[float | None]) -> int:
    known = [value for value in thicknesses if value is not None]
    return min(max(int(np.percentile(known, 25) / THICKNESS), 1), 32) if known else 1


def plain_inputs(channels: int) -> list[Input]:
    """Each channel as it is."""
    names = {1: ["grey"], 3: ["red", "green", "blue"]}.get(channels)
    names = names or [f"channel{index}" for index in range(channels)]
    return [Input(name, "channel", {"index": index}) for index, name in enumerate(names)]


def colour_inputs(colours: np.ndarray, targets: Sequence[np.ndarray]) -> list[Input]:
    """Further planes, fitted on sampled pixels (n, channels) and each target's labels for them."""
    inputs = []
    if colours.shape[1] == 3:
        inputs += [Input("grey", "grey", {}), Input("saturation", "saturation", {})]
        inputs += [_spread(name, np.array(way), colours) for name, way in _OPPONENTS.items()]
    if colours.shape[1] > 1:
        for number, labels in enumerate(targets, 1):
            if (labels > 0).any() and (labels == 0).any():
                name = f"fitted{number}" if len(targets) > 1 else "fitted"
                inputs.append(_logistic(name, colours[labels >= 0], labels[labels >= 0] > 0))
    return inputs


def _logistic(name: str, colours: np.ndarray, inside: np.ndarray) -> Input:
    """The mix of channels that is the log odds of the foreground, with even odds at mid-grey."""
    mean = colours.mean(axis=0)
    terms = np.column_stack([(colours - mean) / 32, np.ones(len(colours))])
    weights = np.where(inside, 0.5 / inside.sum(), 0.5 / (~inside).sum())
    slopes = np.zeros(terms.shape[1])
    for _ in range(8):  # Newton's method
        chance = 0.5 + 0.5 * np.tanh(terms @ slopes / 2)
        pull = terms.T @ (weights * (inside - chance)) - RIDGE * slopes
        bend = (terms.T * (weights * chance * (1 - chance))) @ terms + RIDGE * np.eye(len(slopes))
        slopes += np.linalg.solve(bend, pull)
    gain = min(GREYS_PER_LOGIT, 4 * 32 / max(np.abs(slopes[:-1]).max(), 1e-9))
    mixed = np.rint(slopes[:-1] * gain) / 32 + 0.0
    offset = round(128 + gain * slopes[-1] - mixed @ mean)
    return Input(name, "mix", {"weights": mixed.tolist(), "offset": offset})


def _spread(name: str, direction: np.ndarray, colours: np.ndarray) -> Input:
    """A mix of the channels, scaled so that the training colours fill most of a byte."""
    direction = direction / (np.abs(direction).max() or 1)
    low, high = np.percentile(colours @ direction, (0.2, 99.8))
    weights = np.rint(direction * min(208 / max(high - low, 1), 4) * 32) / 32
    middle = np.percentile(colours @ weights, (0.2, 99.8)).mean()
    return Input(name, "mix", {"weights": (weights + 0.0).tolist(), "offset": round(128 - middle)})
