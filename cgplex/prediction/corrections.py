"""The tables, overlay and outlines of a mask that the user has corrected."""

from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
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
from cgplex.prediction.drafts import Drafter, _describe, _outlines
from cgplex.prediction.pool import Slot
from cgplex.prediction.prediction import Prediction
from cgplex.prediction.tables import Table

_WAY_OUT = "Save the corrected mask again, or delete it to have the image predicted."


@dataclass(frozen=True)
class _Corrected(Prediction):
    labels: np.ndarray | None
    """The user's label of each object. `mask` numbers them without the gaps that edits leave."""

    def object_rows(self) -> Table:
        return super().object_rows() | ({} if self.labels is None else {"object": self.labels})


@dataclass(frozen=True)
class CorrectionDrafter(Drafter):
    """Writes all that a mask gives, and leaves the mask itself alone."""

    mask: Path

    def _write(self, path: Path, name: str, files: dict[str, Path], slot: Slot) -> None:
        with ExitStack() as open_files:
            for frame in open_files.enter_context(closing(slot.frames(self.pipeline, path))):
                if frame.index == 0:
                    writers = self._outline_writers(files, frame, open_files)
                mask, labels = self._plane(frame.header, frame.index)
                pixel = self.options.pixel_size or frame.pixel_size
                corrected = _Corrected(self.pipeline, frame, mask, pixel, slot.tiling, labels)
                if not self.options.masks_only:
                    _describe(corrected, path, name, files)
                for outline in _outlines(corrected) if writers else ():
                    if labels is not None:
                        outline = replace(outline, number=int(labels[outline.number - 1]))
                    for write in writers:
                        write(outline)

    def _plane(self, image: Header, index: int) -> tuple[np.ndarray, np.ndarray | None]:
        """One plane in the values that the model would give it, and any labels of objects."""
        with open_image(self.mask, "ZYX" if image.planes > 1 else None) as source:
            if source.header.shape[:3] != image.shape[:3]:
                raise CgplexError(
                    f"{self.mask} has the planes, height and width {source.header.shape[:3]}, "
                    f"but the image has {image.shape[:3]}. {_WAY_OUT}"
                )
            marks = read_marks(source, index, Counter())
        known, stock = self.pipeline.values, marks.inventory
        reading = ReadOptions(background=str(known[0] if known else 0), ignore=("none",))
        legend = make_legend([stock], reading, {}, [])
        values, is_drawn = legend.values(stock), legend.roles(stock) > 0
        if self.pipeline.task == "instance":
            labels = np.unique(values[is_drawn])
            numbers = np.where(is_drawn, labels.searchsorted(values) + 1, 0)
            return marks.expand(numbers.astype(np.int32)), labels
        if self.pipeline.task == "semantic":
            return marks.expand(is_drawn.astype(np.uint8) * 255), None
        if unknown := sorted({*values[is_drawn].tolist()} - {*known}):
            raise CgplexError(
                f"{self.mask} holds {some(map(spell_value, unknown))}, but the model's values are "
                f"{some(known)}. {_WAY_OUT}"
            )
        dtype = np.min_scalar_type(max(known))
        return marks.expand(np.where(is_drawn, values, known[0]).astype(dtype)), None
