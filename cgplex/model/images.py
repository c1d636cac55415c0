"""Reading new images as a model's training images were read."""

import os
from typing import TYPE_CHECKING

import numpy as np

from cgplex.dataset.images import Image, read_image, select_channels
from cgplex.errors import CgplexError
from cgplex.files import PathLike

if TYPE_CHECKING:
    from cgplex.model.trained import Model

ImageLike = np.ndarray | PathLike


def is_many(given: object) -> bool:
    """Whether this is a list of images, and not one image as nested lists of numbers."""
    if not isinstance(given, list | tuple):
        return False
    return all(
        isinstance(item, str | os.PathLike) or getattr(item, "ndim", 0) > 1 for item in given
    )


def only_one(image: ImageLike) -> ImageLike:
    if is_many(image):
        raise CgplexError("This takes one image, not a list. Call it for each.")
    return image


def read_stack(model: "Model", path: PathLike) -> Image:
    """All the planes of a file, with the model's channels."""
    reading = model.reading
    image = read_image(path, channels=reading.channels, project=reading.project, axes=reading.axes)
    check_channels(model, path, image.pixels.shape[-1])
    return image


def one_plane(model: "Model", image: ImageLike) -> np.ndarray:
    """One plane with the model's channels. Of a stack, the middle one."""
    image = only_one(image)
    if isinstance(image, str | os.PathLike):
        pixels = read_stack(model, image).pixels
        return pixels[len(pixels) // 2]
    return select_channels(image, model.reading.channels) if model.reading.channels else image


def check_channels(model: "Model", path: PathLike, found: int) -> None:
    wanted = model.pipeline.scaling.channels
    if found != wanted and {found, wanted} != {1, 3}:  # A file says itself what is alpha.
        raise CgplexError(f"{path}: has {found} channel(s), and the model was trained on {wanted}.")
