"""A result's outlines over its image, reduced if the image is large."""

import math

import numpy as np

from cgplex.io.rasters import Raster
from cgplex.io.tiles import Tiling
from cgplex.pipeline.graph import Pipeline
from cgplex.report.pictures import as_rgb, encode, found_labels, outlined, reduced

MAX_SIDE_PX = 4096


def overlay(pipeline: Pipeline, image: Raster, result: Raster, tiling: Tiling) -> bytes:
    """A JPEG of an (H, W, C) image with the pipeline's channels, as the pipeline sees it."""
    factor = math.ceil(max(result.shape) / MAX_SIDE_PX)

    def middles(length: int) -> np.ndarray:
        return np.minimum(np.arange(0, length, factor) + factor // 2, length - 1)

    def band(rows: slice) -> np.ndarray:
        labels = result[rows]
        return labels[middles(len(labels))].take(middles(labels.shape[1]), axis=1)

    labels = np.concatenate(list(tiling.map(band, tiling.bands(result.shape, multiple=factor))))
    side_px = max(labels.shape)
    rgb = as_rgb(reduced(pipeline.scaling, image, factor, tiling), side_px)
    return encode(outlined(rgb, found_labels(pipeline, labels, side_px)), ".jpg")
