"""Reading new images as a model's training images were read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.io.images import Image, read_image, select_channels
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.tiling import run_array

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


def predict_image(pipeline: Pipeline, image: Any) -> Any:
    """The result for an array or a file, or a list of results for a list of those."""
    if is_many(image):
        return [predict_image(pipeline, each) for each in image]
    if not isinstance(image, str | os.PathLike):
        return run_array(pipeline, one_plane(pipeline, image))
    stack = read_stack(pipeline, image)
    with blaming(image):
        results = [run_array(pipeline, plane) for plane in stack.pixels]
    if not stack.stack_shape:
        return results[0]
    return np.stack(results).reshape(*stack.stack_shape, *results[0].shape)


@contextmanager
def blaming(image: ImageLike) -> Iterator[None]:
    """Make errors name the image, if it is a file."""
    try:
        yield
    except CgplexError as error:
        if not isinstance(image, str | os.PathLike) or str(error).startswith(os.fspath(image)):
            raise
        raise CgplexError(f"{image}: {error}") from error


def read_stack(pipeline: Pipeline, path: PathLike) -> Image:
    """All the planes of a file, with the model's channels."""
    reading = pipeline.reading
    image = read_image(path, channels=reading.channels, project=reading.project, axes=reading.axes)
    check_channels(pipeline, path, image.pixels.shape[-1])
    return image


def one_plane(pipeline: Pipeline, image: ImageLike) -> np.ndarray:
    """One plane with the model's channels. Of a stack, the middle one."""
    image = only_one(image)
    if isinstance(image, str | os.PathLike):
        pixels = read_stack(pipeline, image).pixels
        return pixels[len(pixels) // 2]
    return select_channels(image, pipeline.reading.channels) if pipeline.reading.channels else image


def check_channels(pipeline: Pipeline, path: PathLike, found: int) -> None:
    wanted = pipeline.scaling.channels
    if found != wanted and {found, wanted} != {1, 3}:  # A file says itself what is alpha.
        raise CgplexError(f"{path}: has {found} channel(s), and the model was trained on {wanted}.")
