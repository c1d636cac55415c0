"""A result's outlines over its image, reduced if the image is large."""

import math

import cv2
import numpy as np

from cgplex.io.rasters import Raster
from cgplex.io.tiles import Tiling
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.planes import shrink
from cgplex.report.pictures import as_rgb, encode, found_labels, outlined

MAX_SIDE_PX = 4096


def overlay(pipeline: Pipeline, image: Raster, result: Raster, tiling: Tiling) -> bytes:
    """A JPEG of an (H, W, C) image with the model's channels, as the model sees it."""
    factor = math.ceil(max(result.shape) / MAX_SIDE_PX)
    scale = pipeline.scaling.converter(image)

    def reduced(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        labels = result[rows]
        middles = [
            np.minimum(np.arange(0, length, factor) + factor // 2, length - 1)
            for length in labels.shape
        ]
        picture = np.ascontiguousarray(scale(image[rows])[..., :3])
        if min(result.shape) < factor:  # Padding to whole blocks would multiply a thin image.
            picture = cv2.resize(
                picture, [len(m) for m in middles[::-1]], None, 0, 0, cv2.INTER_AREA
            )
        else:
            picture = shrink(picture, factor)
        return np.atleast_3d(picture), labels[middles[0]].take(middles[1], axis=1)

    bands = tiling.map(reduced, tiling.bands(result.shape, multiple=factor))
    picture, labels = map(np.concatenate, zip(*bands, strict=True))
    side_px = max(labels.shape)
    return encode(
        outlined(as_rgb(picture, side_px), found_labels(pipeline, labels, side_px)), ".jpg"
    )
