"""Everything that one image gives, written where users do not see it until it is complete."""

import os
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cgplex.dataset.orientation import stored_ring
from cgplex.dataset.records import digest
from cgplex.errors import CgplexError
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.lowering import RESULT, lower
from cgplex.pipeline.running import run_calls
from cgplex.prediction.layout import (
    DISAGREEMENT,
    GEOJSON,
    IMAGES,
    MASK,
    OBJECTS,
    OVERLAY,
    ROI_SET,
    TABLES,
)
from cgplex.prediction.masks import SUFFIXES, MaskStack
from cgplex.prediction.options import PredictOptions
from cgplex.prediction.outline_files import Outline, Writer, geojson_writer, roi_writer
from cgplex.prediction.outlines import trace
from cgplex.prediction.pool import Slot
from cgplex.prediction.prediction import Prediction
from cgplex.prediction.reading import Frame
from cgplex.prediction.tables import append_rows, repeated
from cgplex.prediction.uncertainty import DISSENT, lower_with_dissent
from cgplex.report.overlay import overlay

_Files = dict[str, Path]
"""For a name in `layout`, the file that is being written."""


class Draft(NamedTuple):
    """An image's finished files."""

    files: dict[str, Path]
    """By the paths that they are to take within the output folder."""
    digests: dict[str, str]
    """Of the same."""
    tables: dict[str, Path]
    """Its rows, by the name of their table."""
    source_digest: str


@dataclass(frozen=True)
class Drafter:
    """The work that is sent to workers. It writes only below `folder`."""

    pipeline: Pipeline
    options: PredictOptions
    folder: Path
    names: Mapping[str, str]
    """The name of each input's results, by its absolute path."""

    def __call__(self, path: Path, slot: Slot) -> Draft:
        if not self.folder.is_dir():
            raise CgplexError(
                f"a worker cannot see {self.folder.parents[1]}. The images and the output folder "
                "must be on storage that all workers share, under the same paths."
            )
        name = self.names[os.fspath(path.absolute())]
        # All images share one folder: removing a folder can take longer than predicting an image.
        written: _Files = defaultdict(lambda: self.folder / uuid.uuid4().hex)
        self._write(path, name, written, slot)
        tables = {table: written.pop(table) for table in TABLES if table in written}
        files = {pattern.format(name): file for pattern, file in written.items()}
        digests = {place: digest(file) for place, file in files.items()}
        return Draft(files, digests, tables, digest(path))

    def _write(self, path: Path, name: str, files: _Files, slot: Slot) -> None:
        pipeline, tiling, masks = self.pipeline, slot.tiling, _masks(self.pipeline, self.options)
        calls = lower_with_dissent(pipeline) if DISSENT in masks else lower(pipeline)
        with ExitStack() as open_files:
            for frame in open_files.enter_context(closing(slot.frames(pipeline, path))):
                pixel = self.options.pixel_size or frame.pixel_size
                if frame.index == 0:
                    stacks = {node: MaskStack(frame.header, tiling) for node in masks}
                    writers = self._outline_writers(files, frame, open_files)
                made = run_calls(calls, pipeline.scaling, frame.image, masks, tiling)
                for node, stack in stacks.items():
                    stack.put(frame.index, made[node])
                prediction = Prediction(pipeline, frame, made[RESULT], pixel, tiling)
                if not self.options.masks_only:
                    _describe(prediction, path, name, files)
                for outline in _outlines(prediction) if writers else ():
                    for write in writers:
                        write(outline)
                del prediction  # Its runs would lie in memory beside the mask as it is written.
        for node, pattern in masks.items():
            suffix = stacks[node].write(files[pattern], pixel)
            files[pattern + suffix] = files.pop(pattern)

    def _outline_writers(self, files: _Files, frame: Frame, open_files: ExitStack) -> list[Writer]:
        is_hyperstack = frame.header.is_hyperstack
        writers = [roi_writer(files[ROI_SET], is_hyperstack)] if self.options.roi else []
        writers += [geojson_writer(files[GEOJSON])] if self.options.geojson else []
        return [open_files.enter_context(writer) for writer in writers]


def destinations(pipeline: Pipeline, options: PredictOptions, name: str) -> list[str]:
    """Every path within the output folder that an image's results may take."""
    patterns = [mask + suffix for mask in _masks(pipeline, options).values() for suffix in SUFFIXES]
    others = {OVERLAY: not options.masks_only, ROI_SET: options.roi, GEOJSON: options.geojson}
    patterns += [pattern for pattern, is_wanted in others.items() if is_wanted]
    return [pattern.format(name) for pattern in patterns]


def _masks(pipeline: Pipeline, options: PredictOptions) -> dict[str, str]:
    """The nodes of the plan that are saved as images, and where."""
    if pipeline.is_ensemble and not options.masks_only:
        return {RESULT: MASK, DISSENT: DISAGREEMENT}
    return {RESULT: MASK}


def _describe(prediction: Prediction, path: Path, name: str, files: _Files) -> None:
    """Write a plane's rows in the tables and, of the middle plane, the overlay."""
    frame = prediction.frame
    if frame.index == frame.header.planes // 2:
        picture = overlay(prediction.pipeline, frame.image, prediction.mask, prediction.tiling)
        files[OVERLAY].write_bytes(picture)
    image, source = {"image": name + path.suffix}, {"source": os.fspath(path.absolute())}
    rows = prediction.image_rows()
    count = len(rows["count"])
    append_rows(files[IMAGES], repeated(image, count) | rows | repeated(source, count))
    rows = prediction.object_rows()
    append_rows(files[OBJECTS], repeated(image, len(rows["object"])) | rows)


def _outlines(prediction: Prediction) -> Iterator[Outline]:
    frame, objects = prediction.frame, prediction.objects
    classes = {c.value: (c.name, n) for n, c in enumerate(prediction.pipeline.classes, 1)}
    header, place = frame.header, frame.place
    plane, page = frame.index if place else None, header.first_page(frame.index)
    size = header.height, header.width
    for index, polygons in enumerate(trace(objects)):
        name, number = classes.get(objects.values[index], ("", 0))
        # Neither ImageJ nor QuPath turns an image by its tag.
        stored = [[stored_ring(ring, size, header.orientation) for ring in it] for it in polygons]
        yield Outline(index + 1, stored, name, number, plane, page, **place)
