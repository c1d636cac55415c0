"""Fitting what comes before the graph: the working size and the input planes."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.dataset.model import IGNORE
from cgplex.pipeline.planes import Input

THICKNESS = 8
"""Images are shrunk until a typical object pixel is about this far from its object's edge."""

_OPPONENTS = {"red_green": (1, -1, 0), "blue_yellow": (-0.5, -0.5, 1)}


def thickness(labels: np.ndarray) -> float | None:
    """The mean distance to the edge over the pixels of the thinnest label, or a typical object."""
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


def colour_inputs(colours: np.ndarray, layers: Sequence[np.ndarray]) -> list[Input]:
    """Further planes, fitted on sampled pixels (n, channels) and each layer's labels for them."""
    inputs = []
    if colours.shape[1] == 3:
        inputs += [Input("grey", "grey", {}), Input("saturation", "saturation", {})]
        inputs += [_spread(name, np.array(way), colours) for name, way in _OPPONENTS.items()]
    if colours.shape[1] > 1:
        for number, labels in enumerate(layers, 1):
            inside, outside = colours[labels > 0], colours[labels == 0]
            if min(len(inside), len(outside)) > 1:
                name = f"fitted{number}" if len(layers) > 1 else "fitted"
                inputs.append(_spread(name, _discriminant(inside, outside), colours))
    return inputs


def _discriminant(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Fisher's direction, along which the two sets of colours lie furthest apart."""
    scatter = np.cov(inside.T) + np.cov(outside.T) + 4 * np.eye(inside.shape[1])
    return np.linalg.solve(scatter, inside.mean(axis=0) - outside.mean(axis=0))


def _spread(name: str, direction: np.ndarray, colours: np.ndarray) -> Input:
    """A mix of the channels, scaled so that the training colours fill most of a byte."""
    direction = direction / (np.abs(direction).max() or 1)
    low, high = np.percentile(colours @ direction, (0.2, 99.8))
    weights = np.rint(direction * min(208 / max(high - low, 1), 4) * 32) / 32
    middle = np.percentile(colours @ weights, (0.2, 99.8)).mean()
    return Input(name, "mix", {"weights": (weights + 0.0).tolist(), "offset": round(128 - middle)})
