"""An open image of any format: its header, and its planes one at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cgplex.dataset.orientation import upright
from cgplex.errors import CgplexError
from cgplex.io.decoding import MAX_IMAGE_BYTES, MAX_PIXELS

UNSURE_AXES = "?YX"
"""In place of a TIFF's axes: channels are wanted, so many unnamed pages may be those or planes."""


@dataclass(frozen=True)
class Header:
    """What a file says about itself. Sizes are those of the upright image."""

    height: int
    width: int
    channels: int
    """As stored: alpha counts, and a palette image has one."""
    dtype: np.dtype
    stack_shape: tuple[int, ...] = ()
    stack_axes: str = ""
    pixel_size: tuple[float, float] | None = None
    unit: str | None = None
    page_axes: str = ""
    """The axes that a TIFF's pages run through: `stack_axes`, and "C" if channels are pages."""
    page_shape: tuple[int, ...] = ()
    is_hyperstack: bool = False
    """ImageJ shows the pages along several axes, and not as one pile."""
    orientation: int = 1
    """The EXIF code; 1 is upright as stored."""
    unnamed_axis: int = 0
    """The length of a third axis that may be channels or planes, or 0."""

    @property
    def planes(self) -> int:
        return math.prod(self.stack_shape)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.planes, self.height, self.width, self.channels

    def first_page(self, plane: int) -> int:
        """The page of a plane's first channel. Both count from 0."""
        if "C" not in self.page_axes:
            return plane
        channels, run = self._channel_pages()
        return plane // run * run * channels + plane % run

    def plane_on(self, page: int) -> int:
        if "C" not in self.page_axes:
            return page
        channels, run = self._channel_pages()
        return page // (run * channels) * run + page % run

    def _channel_pages(self) -> tuple[int, int]:
        """How many channels the pages run through, and how many pages of each lie in a row."""
        axis = self.page_axes.index("C")
        return self.page_shape[axis], math.prod(self.page_shape[axis + 1 :])


@dataclass(frozen=True)
class Source:
    """The stored samples of an image, before they are taken as intensities or as labels."""

    name: str
    header: Header
    decode: Callable[[int], np.ndarray]
    """A plane's number -> (height, width, channels), as stored."""
    locate: Callable[[int], Callable[[], np.ndarray]] | None = None
    """The same in two steps. The second can be pickled, and needs no open file."""
    palette: np.ndarray | None = None
    """(entries, 3) uint8 colours, where the samples are indices."""
    alpha: bool | None = False
    """Whether the last channel is alpha. None: only if it is opaque everywhere."""
    imagej: bool = False
    """Written by ImageJ, whose palettes only ever tint the display."""
    white_is_zero: bool = False
    lossy: bool = False

    def plane(self, index: int) -> np.ndarray:
        """One plane, upright and in native byte order."""
        self.check_size(planes=1)
        pixels = self.decode(index)
        if pixels.dtype == bool:
            pixels = np.where(pixels, np.uint8(255), np.uint8(0))
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        pixels = upright(pixels, self.header.orientation)
        if pixels.shape[:2] != (self.header.height, self.header.width):
            raise ValueError("its pixels do not have the size that its header states")
        return pixels

    def detached(self, index: int) -> "Source | None":
        """A source of this plane alone, which reads it without searching the stack again."""
        if self.locate is None:
            return None
        return replace(self, decode=partial(_only_plane, self.locate(index)), locate=None)

    def check_size(self, planes: int) -> None:
        """Refuse, from the header alone, to decode more than the limits allow."""
        _, height, width, channels = self.header.shape
        if height * width > MAX_PIXELS:
            raise CgplexError(
                f"{self.name}: is {width:,} × {height:,} pixels; the limit is {MAX_PIXELS:,} "
                "pixels in a plane. Cut it into smaller images."
            )
        size = planes * height * width * channels * self.header.dtype.itemsize
        if size > MAX_IMAGE_BYTES:
            raise CgplexError(
                f"{self.name}: would take {size >> 30:,} GB of memory; the limit is "
                f"{MAX_IMAGE_BYTES >> 30} GB. Split it into smaller files."
            )


def _only_plane(read: Callable[[], np.ndarray], _: int) -> np.ndarray:
    return read()
