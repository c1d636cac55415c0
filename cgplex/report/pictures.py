"""Small pictures of planes, results and mistakes."""

import base64
import math

import cv2
import numpy as np

from cgplex.io.rasters import Raster
from cgplex.io.tiles import Tiling
from cgplex.labels import IGNORE
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.planes import shrink
from cgplex.pipeline.scaling import Scaling

# Okabe and Ito's colours, which stay apart under every kind of colour blindness.
BLUE, SKY, GREEN = (0, 114, 178), (86, 180, 233), (0, 158, 115)
YELLOW, ORANGE, RED, PURPLE = (240, 228, 66), (230, 159, 0), (213, 94, 0), (204, 121, 167)
WHITE = (255, 255, 255)

_MOST_UNREDUCED_PX = 2048
_OUTLINES = np.array([YELLOW, SKY, RED, GREEN, PURPLE, ORANGE], np.uint8)


def fitted(image: np.ndarray, side_px: int) -> np.ndarray:
    """Resized so that the longer side has this length."""
    height, width = _fitted_shape(image, side_px)
    # OpenCV averages blocks of 2 by 2 many times faster than others. Halving an odd side shifts
    # the picture a little, so it stops well above the final size.
    while image.shape[0] >= 16 * height and image.shape[1] >= 16 * width:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    way = cv2.INTER_AREA if side_px < max(image.shape[:2]) else cv2.INTER_NEAREST_EXACT
    return cv2.resize(image, (width, height), interpolation=way)


def sampled(labels: np.ndarray, side_px: int) -> np.ndarray:
    """The same for labels, which must not be averaged and may be of any dtype."""
    sizes = zip(labels.shape, _fitted_shape(labels, side_px), strict=True)
    rows, columns = ((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sizes)
    return labels.take(rows, axis=0).take(columns, axis=1)


def stretched(plane: np.ndarray) -> np.ndarray:
    """From black to white, since many nodes use only a few grey levels."""
    if plane.min() == plane.max():
        return plane
    return cv2.normalize(plane, None, 0, 255, cv2.NORM_MINMAX)


def reduced(scaling: Scaling, image: Raster, factor: int, tiling: Tiling) -> np.ndarray:
    """Up to three channels of an (H, W, C) image, scaled and shrunk a band of rows at a time."""
    scale = scaling.converter(image)

    def band(rows: slice) -> np.ndarray:
        scaled = np.ascontiguousarray(scale(image[rows])[..., :3])
        if min(image.shape[:2]) >= factor:
            return shrink(scaled, factor)
        # Padding to whole blocks would multiply a thin image.
        size = [math.ceil(side / factor) for side in scaled.shape[1::-1]]
        return cv2.resize(scaled, size, interpolation=cv2.INTER_AREA)

    bands = tiling.map(band, tiling.bands(image.shape, multiple=factor))
    return np.atleast_3d(np.concatenate(list(bands)))


def as_seen(scaling: Scaling, image: Raster, side_px: int) -> np.ndarray:
    """A small RGB picture of an (H, W, C) image as a pipeline sees it, with no full-sized copy."""
    factor = math.ceil(max(image.shape[:2]) / _MOST_UNREDUCED_PX)
    return as_rgb(reduced(scaling, image, factor, Tiling()), side_px)


def as_rgb(scaled: np.ndarray, side_px: int) -> np.ndarray:
    """The first three channels of a scaled image. Two are shown as magenta and green."""
    small = np.atleast_3d(fitted(scaled[..., :3], side_px))
    return np.take(small, {1: [0, 0, 0], 2: [0, 1, 0]}.get(small.shape[2], [0, 1, 2]), axis=2)


def found_labels(pipeline: Pipeline, result: np.ndarray, side_px: int) -> np.ndarray:
    """A prediction, made small and numbered as a sample's labels are."""
    small = sampled(result, side_px)
    if pipeline.task != "multiclass":
        return small if pipeline.task == "instance" else (small > 0).view(np.uint8)
    labels = np.zeros(small.shape, np.int32)
    for position, value in enumerate([c.value for c in pipeline.classes] or pipeline.values[1:]):
        labels[small == value] = position + 1
    return labels


def edges(labels: np.ndarray) -> np.ndarray:
    """The labelled pixels that lie beside another value."""
    values, cross = labels.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return (labels > 0) & (cv2.morphologyEx(values, cv2.MORPH_GRADIENT, cross) > 0)


def outlined(rgb: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The image with a line around each label, on a shadow that sets it off from bright images."""
    picture, edge = rgb.copy(), edges(labels)
    cv2.copyTo(rgb // 3, cv2.dilate(edge.view(np.uint8), None), picture)
    at = np.flatnonzero(edge)
    picture.reshape(-1, 3)[at] = _OUTLINES[(labels.ravel()[at] - 1) % len(_OUTLINES)]
    return picture


def outcomes(task: str) -> dict[str, tuple[int, int, int]]:
    """What can become of a pixel, and its colour."""
    usual = {"hit": BLUE, "miss": YELLOW, "false alarm": RED}
    return usual | {"wrong class": WHITE} if task == "multiclass" else usual


def mistakes(rgb: np.ndarray, truth: np.ndarray, found: np.ndarray, task: str) -> np.ndarray:
    """The image in grey, tinted with `outcomes`. Found objects also get a white outline."""
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    picture = cv2.convertScaleAbs(grey, alpha=0.7)
    true, positive = truth > 0, (found > 0) & (truth != IGNORE)
    confused = true & positive & (truth != found) & (task == "multiclass")
    places = (true & positive & ~confused, true & ~positive, positive & ~true, confused)
    for place, colour in zip(places, outcomes(task).values(), strict=False):
        tint = np.column_stack([0.25 * np.eye(3), 0.8 * np.array(colour)])
        cv2.copyTo(cv2.transform(grey, tint), place.view(np.uint8), picture)
    if task == "instance":
        picture[edges(found)] = WHITE
    return picture


def encode(picture: np.ndarray, suffix: str, quality: int = 88) -> bytes:
    """A grey or RGB picture as ".png" or ".jpg". The latter keeps thin coloured lines."""
    if picture.ndim == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    jpeg = [cv2.IMWRITE_JPEG_QUALITY, quality]
    jpeg += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(suffix, picture, jpeg if suffix == ".jpg" else [])[1].tobytes()


def data_uri(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _fitted_shape(image: np.ndarray, side_px: int) -> list[int]:
    return [max(round(side * side_px / max(image.shape[:2])), 1) for side in image.shape[:2]]
