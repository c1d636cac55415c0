"""The tables, overlay and outlines of a mask that the user has corrected."""

from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cgplex.prediction.corrected_masks import read_corrected
from cgplex.prediction.drafts import Drafter, _describe, _outlines
from cgplex.prediction.pool import Slot
from cgplex.prediction.prediction import Prediction
from cgplex.prediction.tables import Table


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
                mask, labels = read_corrected(self.mask, self.pipeline, frame.header, frame.index)
                pixel = self.options.pixel_size or frame.pixel_size
                corrected = _Corrected(self.pipeline, frame, mask, pixel, slot.tiling, labels)
                if not self.options.masks_only:
                    _describe(corrected, path, name, files)
                for outline in _outlines(corrected) if writers else ():
                    if labels is not None:
                        outline = replace(outline, number=int(labels[outline.number - 1]))
                    for write in writers:
                        write(outline)
