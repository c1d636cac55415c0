"""Files and arrays to calibrated planes. Every image is read through `open`."""

from cgplex.io.formats import IMAGE_EXTENSIONS, is_image
from cgplex.io.images import Array, open
from cgplex.io.series import Series

__all__ = ["IMAGE_EXTENSIONS", "Array", "Series", "is_image", "open"]
