"""How much each pixel counts in the logistic loss."""

import cv2
import numpy as np

from cgplex.cgp.problem import Problem

BALANCE = 0.2
"""Foreground weighs this power of its rarity."""
EMPTY_FRAME_WEIGHT = GAP_WEIGHT = 3.0
_NEAR = np.ones((7, 7), np.uint8)


def pixel_weights(problem: Problem, target: int) -> list[np.ndarray]:
    """For each case, such that the target's pixels weigh 1 in all."""
    cases = problem.cases
    known = np.array([np.count_nonzero(case.labels >= 0) for case in cases])
    found = np.array([case.targets[target].sum() / 255 for case in cases])
    share = max(found.sum(), 1) / max(known.sum(), 1)
    boost = max((1 - share) / share, 1) ** BALANCE
    images, weights = np.array([case.image for case in cases]), []
    for case in cases:
        # As in mean IoU, an image with little foreground counts nearly as much as one with a lot.
        same = images == case.image
        own = found[same].sum() / max(known[same].sum(), 1) or share
        table = (1 + (boost - 1) * np.arange(256) / 255) * 1.5 * share / (own + share / 2)
        weight = table.astype(np.float32)[case.targets[target]] * (case.labels >= 0)
        if case.image >= problem.images:
            weight *= EMPTY_FRAME_WEIGHT
        elif problem.template.task == "instance":
            weight *= _by_object(case.labels)
            if target == problem.targets - 1:
                weight[_between_objects(case.labels) & (case.targets[target] == 0)] *= GAP_WEIGHT
        weights.append(weight)
    total = sum(float((w * c.targets[target]).sum()) for w, c in zip(weights, cases, strict=True))
    return [weight * np.float32(255 / max(total, 255)) for weight in weights]


def _by_object(labels: np.ndarray) -> np.ndarray:
    """AP counts objects and not pixels, so the pixels in and near small objects weigh more."""
    labels = labels.clip(0)
    areas = np.bincount(labels.ravel())
    if not areas[1:].any():
        return np.ones(labels.shape, np.float32)
    usual = np.median(areas[1:][areas[1:] > 0])
    table = np.sqrt(usual / np.maximum(areas, usual / 3)).astype(np.float32)
    table[0] = 0
    near = cv2.dilate(table[labels], _NEAR)
    return np.where(near > 0, near, np.float32(1))


def _between_objects(labels: np.ndarray) -> np.ndarray:
    """Where two objects come close, and a few wrong pixels would join them."""
    numbers = labels.astype(np.float32)
    lowest = cv2.erode(np.where(labels > 0, numbers, np.float32(2**30)), _NEAR)
    return cv2.dilate(numbers, _NEAR) > lowest
