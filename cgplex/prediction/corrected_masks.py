"""Reading a predicted mask that the user has corrected."""

from collections import Counter
from pathlib import Path

import numpy as np

from cgplex.dataset.legend import make_legend
from cgplex.dataset.marks import spell_value
from cgplex.dataset.masks import read_marks
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.io.images import open_image
from cgplex.io.source import Header
from cgplex.messages import some
from cgplex.pipeline.graph import Pipeline

_WAY_OUT = "Save the corrected mask again, or delete it to have the image predicted."


def read_corrected(
    path: Path, pipeline: Pipeline, image: Header, index: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """One plane in the values that the model would give it, and any labels of objects."""
    with open_image(path, "ZYX" if image.planes > 1 else None) as source:
        if source.header.shape[:3] != image.shape[:3]:
            raise CgplexError(
                f"{path} has the planes, height and width {source.header.shape[:3]}, "
                f"but the image has {image.shape[:3]}. {_WAY_OUT}"
            )
        marks = read_marks(source, index, Counter())
    known, stock = pipeline.values, marks.inventory
    reading = ReadOptions(background=str(known[0] if known else 0), ignore=("none",))
    legend = make_legend([stock], reading, {}, [])
    values, is_drawn = legend.values(stock), legend.roles(stock) > 0
    if pipeline.task == "instance":
        labels = np.unique(values[is_drawn])
        numbers = np.where(is_drawn, labels.searchsorted(values) + 1, 0)
        return marks.expand(numbers.astype(np.int32)), labels
    if pipeline.task == "semantic":
        return marks.expand(is_drawn.astype(np.uint8) * 255), None
    if unknown := sorted({*values[is_drawn].tolist()} - {*known}):
        raise CgplexError(
            f"{path} holds {some(map(spell_value, unknown))}, but the model's values are "
            f"{some(known)}. {_WAY_OUT}"
        )
    dtype = np.min_scalar_type(max(known))
    return marks.expand(np.where(is_drawn, values, known[0]).astype(dtype)), None
