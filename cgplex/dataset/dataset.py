"""What a folder of annotated images is once it has been read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cgplex.dataset.options import ReadOptions
from cgplex.labels import Class, Task

Split = Literal["train", "val", "test"]


@dataclass(frozen=True)
class Sample:
    """One annotated plane. Pixels stay on disk until `load` is called.

    `load()` returns the image, (height, width, channels) in its own dtype, and int32 labels,
    (height, width): IGNORE, 0 for background, and from 1 up the foreground (semantic), the
    objects (instance) or the positions in `Dataset.classes` (multiclass).
    """

    name: str
    split: Split
    height: int
    width: int
    channels: int
    foreground_pixels: int
    objects: int
    digest: str
    """A hash of the pixels and labels, whatever files they came from."""
    load: Callable[[], tuple[np.ndarray, np.ndarray]] = field(repr=False, compare=False)
    dtype: str = field(default="", compare=False)
    value_range: tuple[float, float] = field(default=(0, 0), compare=False)
    """The image's lowest and highest finite values."""
    image: str = field(default="", compare=False)
    """Where the image came from."""
    plane: str = field(default="", compare=False)
    """Where it lies in a stack, as in "[t0,z07]". Its name ends with this."""
    annotation: str = field(default="", compare=False)
    classes: tuple[int, ...] = field(default=(), compare=False)
    """In a multiclass task, the labels that it holds."""
    has_background: bool = field(default=True, compare=False)


@dataclass(frozen=True)
class Dataset:
    """Samples that agree in channels and task, sorted by split and name."""

    task: Task
    samples: tuple[Sample, ...]
    classes: tuple[Class, ...] = ()
    """The foreground classes of a multiclass task."""
    background: int = 0
    """The value that a multiclass prediction gives to background."""
    mixes_grey: bool = False
    """Grey images lie among colour ones, and were repeated to three channels."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the data were read, a sentence each."""
    options: ReadOptions = field(default_factory=ReadOptions)
    """The options as given, with what was worked out filled in: task, axes and scribbles."""

    def split(self, name: Split) -> tuple[Sample, ...]:
        return tuple(sample for sample in self.samples if sample.split == name)

    def scored(self, name: Split) -> tuple[Sample, ...]:
        """A split without copies of training images, which would flatter a held-out score."""
        seen = set() if name == "train" else {sample.digest for sample in self.split("train")}
        return tuple(sample for sample in self.split(name) if sample.digest not in seen)


def spread(samples: Sequence[Sample], most: int) -> list[Sample]:
    """At most `most` samples, evenly spaced."""
    count = min(most, len(samples))
    return [samples[i * len(samples) // count] for i in range(count)]
