"""Opening a file of any format, or an array."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.io.channels import channels_last
from cgplex.io.decoding import decoding
from cgplex.io.formats import FORMATS, find_format
from cgplex.io.series import Series
from cgplex.io.source import UNSURE_AXES, Format, Header, Source
from cgplex.io.unread import PREVIEWED, is_store


@dataclass(frozen=True)
class Array:
    """An array that stands where a file would."""

    name: str
    pixels: Any
    channels: int = 0
    """How many it should have, if that is known. It tells which end holds them."""
    keeps_channels: bool = False
    """If it has that many, the last is a channel even where it looks like opaque alpha."""

    def __str__(self) -> str:
        return self.name


class ImageFile(tuple[Series, ...]):
    """The series in a file, of which there is at least one."""

    @property
    def only(self) -> Series:
        """For callers that take a file for one image."""
        if len(self) > 1:
            raise CgplexError(
                f"{self[0].file}: holds {len(self)} images. Save each in a file of its own."
            )
        return self[0]


@contextmanager
def open(
    image: PathLike | np.ndarray | Array,
    *,
    channels: Sequence[int] = (),
    project: str | None = None,
    axes: str | None = None,
) -> Iterator[ImageFile]:
    """Read the headers of a file or an array. Planes can be read until the block ends.

    They hold only `channels`, and `project` flattens each stack by its "max", "mean" or "min".
    `axes` serves where a file does not name its own.
    """
    image = Array("The image", image) if isinstance(image, np.ndarray) else image
    if not axes and bool(project) != bool(channels):  # The options tell what is expected.
        axes = "ZYX" if project else UNSURE_AXES
    with ExitStack() as opened:
        if isinstance(image, Array):
            sources: Sequence[Source] = [_array_source(image)]
        else:
            image = Path(image)
            with decoding(image, "an image"):
                sources = opened.enter_context(_format(image).open(image, axes))
                if not sources:
                    raise ValueError("it holds no image")
        how = tuple(channels), project, isinstance(image, Array)
        try:
            yield ImageFile(Series(str(image), source, *how) for source in sources)
        except MemoryError as error:
            raise CgplexError(f"{image}: is too large for this computer's memory.") from error


@dataclass(frozen=True)
class Image(Header):
    """A decoded file."""

    pixels: np.ndarray = field(kw_only=True)
    """(planes, height, width, channels)."""


def read_image(path: PathLike, **options: Any) -> Image:
    """All the planes of a file at once. The options are those of `open`."""
    with open(path, **options) as file:
        header = file.only.header
        return Image(**vars(header), pixels=np.stack([*map(file.only.plane, range(header.planes))]))


def _format(path: Path) -> Format:
    start, is_folder = b"", path.is_dir()
    if not is_folder:
        with path.open("rb") as file:
            start = file.read(512)
    is_previewed = path.suffix.lower() in PREVIEWED
    if not is_previewed and (found := find_format(path, start)):
        return found
    if is_previewed or is_store(path):
        raise CgplexError(f"{path}: is in no format that cgplex reads. Export it as TIFF or PNG.")
    if is_folder:
        raise CgplexError(f"{path}: is a folder. Give one image file.")
    *names, last = (name for known in FORMATS for name in known.names)
    cause = f"is not a {', '.join(names)} or {last} image" if start else "is empty"
    raise CgplexError(f"{path}: {cause}. Export it again, as TIFF or PNG.")


def _array_source(array: Array) -> Source:
    try:
        pixels = channels_last(array.pixels, array.channels)
    except ValueError as error:
        raise CgplexError(f"{array}: {error}.") from error
    height, width, channels = pixels.shape
    alpha = False if array.keeps_channels and channels == array.channels else None
    return Source(Header(height, width, channels, pixels.dtype), lambda _: pixels, alpha=alpha)
