"""Making a sample of a plane, once the meaning of its mask's values is decided."""

import hashlib
import zlib
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from cgplex.dataset.annotations import open_annotation
from cgplex.dataset.coding import Coding
from cgplex.dataset.dataset import Sample
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.pairs import Pair
from cgplex.dataset.summary import Summary, open_image
from cgplex.labels import Task


def make_sample(
    options: ReadOptions, channels: int, codings: dict[str, Coding], summary: Summary
) -> Sample:
    """Its `load` is small, so that it can be sent to workers."""
    pair, coding, mask = summary.pair, codings[summary.pair.split], summary.mask()
    labels, lengths = coding.label_runs(mask)
    load = partial(_load_pair, pair, options, coding, channels)
    if summary.place:  # A stack's annotation would have to be searched for every plane.
        packed = zlib.compress(labels.repeat(lengths).data, 1)
        load = partial(_load_plane, summary.image, packed, channels)
    return Sample(
        pair.name + summary.place,
        pair.split,
        *mask.size,
        channels,
        foreground_pixels=int(lengths[labels > 0].sum()),
        objects=_count_objects(labels, lengths, mask.size, coding.task),
        digest=_digest(summary.digest, labels, lengths, coding.task),
        load=load,
        dtype=summary.dtype,
        value_range=summary.value_range,
        image=str(pair.image),
        plane=summary.place,
        annotation=pair.annotation_name,
        classes=_classes(labels) if coding.task == "multiclass" else (),
        has_background=bool((labels == 0).any()),
    )


def _load_pair(
    pair: Pair, options: ReadOptions, coding: Coding, channels: int
) -> tuple[np.ndarray, np.ndarray]:
    with open_image(pair, options) as file, open_annotation(pair, file.only, options) as annotation:
        return _with_channels(file.only.plane(0), channels), coding.labels(annotation.mask(0))


def _load_plane(
    image: Callable[[], np.ndarray], packed_labels: bytes, channels: int
) -> tuple[np.ndarray, np.ndarray]:
    pixels = _with_channels(image(), channels)
    labels = np.frombuffer(bytearray(zlib.decompress(packed_labels)), np.int32)
    return pixels, labels.reshape(pixels.shape[:2])


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Grey may be stored once or three times."""
    is_right = pixels.shape[2] == channels
    return np.ascontiguousarray(pixels) if is_right else pixels[..., :1].repeat(channels, axis=2)


def _classes(labels: np.ndarray) -> tuple[int, ...]:
    return tuple(label for label in np.unique(labels).tolist() if label > 0)


def _count_objects(
    labels: np.ndarray, lengths: np.ndarray, size: tuple[int, int], task: Task
) -> int:
    if task == "instance":
        return max(int(labels.max()), 0)
    foreground = (labels > 0).repeat(lengths).reshape(size)
    return int(cv2.connectedComponents(foreground.view(np.uint8))[0]) - 1


def _digest(image_digest: bytes, values: np.ndarray, lengths: np.ndarray, task: Task) -> str:
    if task == "instance":  # How objects are numbered does not matter.
        _, first, codes = np.unique(values, return_index=True, return_inverse=True)
        values = np.where(values > 0, first[codes] + 1, values)
    return hashlib.sha256(image_digest + np.array([values, lengths], "<i8").tobytes()).hexdigest()
