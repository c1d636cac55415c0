"""Making samples of surveyed pairs."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from cgplex.dataset.annotations import open_annotation
from cgplex.dataset.coding import Coding
from cgplex.dataset.images import image_axes, open_image, read_plane
from cgplex.dataset.marks import runs
from cgplex.dataset.model import Sample, Task
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.pairs import Pair
from cgplex.dataset.source import Header
from cgplex.dataset.survey import Surveyed


@dataclass(frozen=True)
class _Loader:
    """Reads one plane from disk. It is small, so that it can be sent to workers."""

    pair: Pair
    index: int
    channels: int
    options: ReadOptions
    coding: Coding

    def __call__(self) -> tuple[np.ndarray, np.ndarray]:
        with open_image(self.pair.image, image_axes(self.options)) as source:
            pixels = read_plane(source, self.index, self.options)
        with open_annotation(self.pair, source.header, self.options) as annotation:
            labels = self.coding.labels(annotation.marks(self.index))
        if pixels.shape[2] != self.channels:  # Grey, stored once or three times.
            pixels = np.repeat(pixels[..., :1], self.channels, axis=2)
        return pixels, labels


def make_samples(
    options: ReadOptions, channels: int, codings: dict[str, Coding], surveyed: Surveyed
) -> list[Sample]:
    """A sample for each annotated plane. Only the annotation is read again."""
    pair, header, coding = surveyed.pair, surveyed.header, codings[surveyed.pair.split]
    samples = []
    with open_annotation(pair, header, options) as annotation:
        for plane in surveyed.planes:
            labels = coding.labels(annotation.marks(plane.index))
            where = "" if options.project else _plane_name(header, plane.index)
            samples.append(
                Sample(
                    pair.name + where,
                    pair.split,
                    header.height,
                    header.width,
                    channels,
                    foreground_pixels=int(np.count_nonzero(labels > 0)),
                    objects=_count_objects(labels, coding.task),
                    digest=_digest(plane.digest, labels, coding.task),
                    load=_Loader(pair, plane.index, channels, options, coding),
                    dtype=plane.dtype,
                    value_range=plane.value_range,
                    image=str(pair.image),
                    plane=where,
                    annotation=pair.annotation_name,
                )
            )
    return samples


def _plane_name(header: Header, index: int) -> str:
    """Such as "[t0,z07]", padded so that names sort in the order of the planes."""
    if not header.stack_shape:
        return ""
    where = np.unravel_index(index, header.stack_shape)
    steps = zip(header.stack_axes.lower(), where, header.stack_shape, strict=True)
    return "[" + ",".join(f"{axis}{at:0{len(str(n - 1))}}" for axis, at, n in steps) + "]"


def _count_objects(labels: np.ndarray, task: Task) -> int:
    if task == "instance":
        return max(int(labels.max()), 0)
    return int(cv2.connectedComponents((labels > 0).view(np.uint8))[0]) - 1


def _digest(image_digest: bytes, labels: np.ndarray, task: Task) -> str:
    values, lengths = runs(labels)
    if task == "instance":  # How objects are numbered does not matter.
        _, first, codes = np.unique(values, return_index=True, return_inverse=True)
        values = np.where(values > 0, first[codes] + 1, values)
    return hashlib.sha256(image_digest + np.array([values, lengths], "<i8").tobytes()).hexdigest()
