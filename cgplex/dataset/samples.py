"""Making samples of surveyed pairs."""

import hashlib
import zlib
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np

from cgplex.dataset.annotations import open_annotation
from cgplex.dataset.coding import Coding
from cgplex.dataset.dataset import Sample
from cgplex.dataset.labkit import read_labkit_legend
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.pairs import Pair
from cgplex.dataset.survey import Plane, Surveyed, read_pixels
from cgplex.io.source import Header, Source
from cgplex.labels import Task


@dataclass(frozen=True)
class _Loader:
    """Reads one plane. It is small, so that it can be sent to workers."""

    pair: Pair
    header: Header
    options: ReadOptions
    coding: Coding
    channels: int
    index: int
    source: Source | None
    packed_labels: bytes | None
    """Kept for the planes of a stack, whose annotation would have to be searched each time."""

    def __call__(self) -> tuple[np.ndarray, np.ndarray]:
        pixels = read_pixels(self.pair, self.index, self.source, self.options)
        if pixels.shape[2] != self.channels:  # Grey, stored once or three times.
            pixels = np.repeat(pixels[..., :1], self.channels, axis=2)
        return pixels, self._labels()

    def _labels(self) -> np.ndarray:
        if self.packed_labels:
            labels = np.frombuffer(bytearray(zlib.decompress(self.packed_labels)), np.int32)
            return labels.reshape(self.header.height, self.header.width)
        with open_annotation(self.pair, self.header, self.options) as annotation:
            marks = annotation.marks(self.index)
        if legend := read_labkit_legend(self.pair.annotation):
            marks = legend.apply(marks, self.options, Counter())
        return self.coding.labels(marks)


def make_samples(
    options: ReadOptions, channels: int, codings: dict[str, Coding], surveyed: Surveyed
) -> list[Sample]:
    """A sample for each annotated plane."""
    pair, header, coding = surveyed.pair, surveyed.header, codings[surveyed.pair.split]

    def sample(plane: Plane) -> Sample:
        marks = plane.marks()
        labels, lengths = coding.label_runs(marks)
        where = "" if options.project else _plane_name(header, plane.index)
        packed = zlib.compress(labels.repeat(lengths).data, 1) if where else None
        return Sample(
            pair.name + where,
            pair.split,
            header.height,
            header.width,
            channels,
            foreground_pixels=int(lengths[labels > 0].sum()),
            objects=_count_objects(labels, lengths, marks.size, coding.task),
            digest=_digest(plane.digest, labels, lengths, coding.task),
            load=_Loader(
                pair, header, options, coding, channels, plane.index, plane.source, packed
            ),
            dtype=plane.dtype,
            value_range=plane.value_range,
            image=str(pair.image),
            plane=where,
            annotation=pair.annotation_name,
            classes=_classes(labels) if coding.task == "multiclass" else (),
            has_background=bool((labels == 0).any()),
        )

    return list(map(sample, surveyed.planes))


def _plane_name(header: Header, index: int) -> str:
    """Such as "[t0,z07]", padded so that names sort in the order of the planes."""
    if not header.stack_shape:
        return ""
    where = np.unravel_index(index, header.stack_shape)
    steps = zip(header.stack_axes.lower(), where, header.stack_shape, strict=True)
    return "[" + ",".join(f"{axis}{at:0{len(str(n - 1))}}" for axis, at, n in steps) + "]"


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
