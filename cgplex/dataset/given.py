"""The data as a caller gives them: a folder, or images and masks."""

import os
from collections.abc import Sequence
from typing import Any

from cgplex.dataset.load import from_arrays, load_dataset
from cgplex.dataset.model import Class, Dataset
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError


def take_arrays(data: Any, masks: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """`images=` and `masks=` name folders, but may hold arrays too. Move those out of `options`."""
    if data is None and not isinstance(options.get("images", ""), str | os.PathLike | None):
        data = options.pop("images")
    if masks is None and not isinstance(options.get("masks", ""), str | os.PathLike | None):
        masks = options.pop("masks")
    return data, masks


def read_dataset(
    data: Any,
    masks: Any,
    options: ReadOptions,
    *,
    classes: Sequence[Class] | None = None,
    jobs: int | None = None,
) -> Dataset:
    if masks is not None:
        return from_arrays(data, masks, options, classes=classes)
    if not isinstance(data, str | os.PathLike | None):
        raise CgplexError("Images need their masks: give a folder, or both images and masks.")
    return load_dataset(data, options, classes=classes, jobs=jobs)
