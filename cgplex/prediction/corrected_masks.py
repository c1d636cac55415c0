"""Reading a predicted mask that the user has corrected."""

from collections import Counter
from pathlib import Path

import numpy as np

from cgplex import io
from cgplex.dataset.legend import make_legend
from cgplex.dataset.masks import read_mask
from cgplex.dataset.options import ReadOptions
from cgplex.dataset.rle import spell_value
from cgplex.errors import CgplexError
from cgplex.io.source import Header
from cgplex.messages import some
from cgplex.pipeline.graph import Pipeline

_WAY_OUT = "Save the corrected mask again, or delete it to have the image predicted."


def read_corrected(
    path: Path, pipeline: Pipeline, image: Header, index: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """One plane in the values that the model would give it, and any labels of objects."""
    with io.open(path, axes="ZYX" if image.planes > 1 else None) as file:
        if (shape := file.only.header.shape[:3]) != image.shape[:3]:
            raise CgplexError(
                f"{path} has the planes, height and width {shape}, "
                f"but the image has {image.shape[:3]}. {_WAY_OUT}"
            )
        mask = read_mask(file.only, index, Counter())
    known, histogram = pipeline.values, mask.histogram
    reading = ReadOptions(background=str(known[0] if known else 0), ignore=("none",))
    legend = make_legend([histogram], reading, {}, [])
    values, is_drawn = legend.values(histogram), legend.roles(histogram) > 0
    if pipeline.task == "instance":
        labels = np.unique(values[is_drawn])
        numbers = np.where(is_drawn, labels.searchsorted(values) + 1, 0)
        return mask.expand(numbers.astype(np.int32)), labels
    if pipeline.task == "semantic":
        return mask.expand(is_drawn.astype(np.uint8) * 255), None
    if unknown := sorted({*values[is_drawn].tolist()} - {*known}):
        raise CgplexError(
            f"{path} holds {some(map(spell_value, unknown))}, but the model's values are "
            f"{some(known)}. {_WAY_OUT}"
        )
    dtype = np.min_scalar_type(max(known))
    return mask.expand(np.where(is_drawn, values, known[0]).astype(dtype)), None
