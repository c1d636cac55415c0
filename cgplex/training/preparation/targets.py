"""From a crop to a case: its input planes, and what each sum should find in it."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.cgp.cases import Case
from cgplex.endpoints import Radii
from cgplex.operators.regions import label_regions
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.planes import shrink
from cgplex.training.preparation.sampling import Crop

CORE_SHARE, CORE_PIXELS = 0.35, 1.5
"""A core starts at this share of its object's depth, or this deep at the working size if less."""


def make_case(crop: Crop, template: Pipeline, order: Sequence[int], with_cores: bool) -> Case:
    """`order` has the label of each class in turn, if there are classes."""
    factor, labels = template.shrink, crop.labels.astype(np.int32)
    if order:
        labels = np.array([0, *(np.argsort(order) + 1), -1], np.int32)[labels]
        masks = [labels == target + 1 for target in range(len(order))]
    else:
        masks = [labels > 0] + ([_cores(labels, CORE_PIXELS * factor)] if with_cores else [])
    known = shrink((labels >= 0) * np.uint8(255), factor)
    targets = (cv2.divide(shrink(m * np.uint8(255), factor), known, scale=255) for m in masks)
    rows, columns = (np.minimum(np.arange(0, n, factor) + factor // 2, n - 1) for n in labels.shape)
    planes = tuple(plane.make(crop.image, factor) for plane in template.inputs)
    return Case(planes, labels[np.ix_(rows, columns)], tuple(targets), crop.source)


def _cores(labels: np.ndarray, most_depth: float) -> np.ndarray:
    labels, cross = labels.clip(0), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    flat = cv2.morphologyEx(labels.astype(np.float32), cv2.MORPH_GRADIENT, cross) == 0
    depth = cv2.distanceTransform((flat & (labels > 0)).view(np.uint8), cv2.DIST_L2, 3)
    deepest = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(deepest, labels.ravel(), depth.ravel())
    return depth > np.minimum(CORE_SHARE * deepest, most_depth)[labels]


def object_radii(cases: Sequence[Case], factor: int) -> Radii:
    areas = []
    for case in cases:
        labels = case.labels if case.labels.max() > 1 else label_regions(case.labels > 0)[1]
        areas.append(np.unique(labels[labels > 0], return_counts=True)[1])
    found = np.concatenate(areas)
    usual = np.percentile(found if found.size else [1], (5, 50, 98))
    return Radii(*(factor * np.sqrt(usual / np.pi)).tolist())
