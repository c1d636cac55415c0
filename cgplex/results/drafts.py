"""Everything that one image gives, written where users do not see it until it is complete."""

import hashlib
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cgplex.dataset.source import Header
from cgplex.errors import CgplexError
from cgplex.model import Model
from cgplex.pipeline.plan import RESULT, plan
from cgplex.pipeline.tiling import run_nodes
from cgplex.report.overlay import overlay
from cgplex.results.inputs import DISAGREEMENT, MASKS, OUTLINES, OVERLAYS
from cgplex.results.masks import SUFFIXES, MaskStack
from cgplex.results.options import PredictOptions
from cgplex.results.outline_files import Outline, Writer, geojson_writer, roi_writer
from cgplex.results.outlines import trace
from cgplex.results.pool import Slot
from cgplex.results.prediction import Prediction, pixel_size_of, repeated
from cgplex.results.tables import IMAGES, OBJECTS, append_rows
from cgplex.results.uncertainty import DISSENT, ensemble_plan, is_ensemble

_OVERLAY, _ROI, _GEOJSON = f"{OVERLAYS}.jpg", f"{OUTLINES}_RoiSet.zip", f"{OUTLINES}.geojson"


class Draft(NamedTuple):
    """A folder of finished files, and of the image's rows in the tables."""

    folder: Path
    files: dict[str, tuple[str, str]]
    """For each path within the output folder, the name here and the digest."""
    source_digest: str


@dataclass(frozen=True)
class Drafter:
    """The work that is sent to workers. It writes only below `folder`."""

    model: Model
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
        folder, name = self.folder / uuid.uuid4().hex, self.names[os.fspath(path.absolute())]
        folder.mkdir()
        self._write(path, name, folder, slot)
        files = {
            _destination(file.name, name): (file.name, digest(file))
            for file in folder.iterdir()
            if file.name not in (IMAGES, OBJECTS)
        }
        return Draft(folder, files, digest(path))

    def _write(self, path: Path, name: str, folder: Path, slot: Slot) -> None:
        model, options, tiling = self.model, self.options, slot.tiling
        kinds = {RESULT: MASKS} | ({DISSENT: DISAGREEMENT} if _maps(model, options) else {})
        make_plan = ensemble_plan if DISSENT in kinds else plan
        with ExitStack() as open_files:
            for frame in open_files.enter_context(closing(slot.frames(model, path))):
                header, pixel = frame.header, pixel_size_of(frame, options.pixel_size)
                if frame.index == 0:
                    stacks = {kind: MaskStack(header, tiling) for kind in kinds}
                    writers = self._outline_writers(folder, header, open_files)
                made = run_nodes(make_plan(model.pipeline, frame.image), frame.image, kinds, tiling)
                for kind, stack in stacks.items():
                    stack.put(frame.index, made[kind])
                prediction = Prediction(model, frame, made[RESULT], pixel, tiling)
                self._describe(prediction, path, name, folder, writers)
                del prediction  # Its runs would lie in memory beside the mask as it is written.
        for kind, stack in stacks.items():
            stack.write(folder, kinds[kind], pixel)

    def _describe(
        self, prediction: Prediction, path: Path, name: str, folder: Path, writers: list[Writer]
    ) -> None:
        frame = prediction.frame
        if not self.options.masks_only:
            if frame.index == frame.header.planes // 2:
                picture = overlay(self.model, frame.image, prediction.mask, prediction.tiling)
                (folder / _OVERLAY).write_bytes(picture)
            image = {"image": name + path.suffix}
            rows = prediction.image_rows()
            count = len(rows["count"])
            source = repeated({"source": os.fspath(path.absolute())}, count)
            append_rows(folder / IMAGES, repeated(image, count) | rows | source)
            rows = prediction.object_rows()
            append_rows(folder / OBJECTS, repeated(image, len(rows["object"])) | rows)
        for outline in _outlines(prediction) if writers else ():
            for write in writers:
                write(outline)

    def _outline_writers(self, folder: Path, header: Header, open_files: ExitStack) -> list[Writer]:
        is_hyperstack = set(header.stack_axes) == {"Z", "T"}
        writers = [roi_writer(folder / _ROI, is_hyperstack)] if self.options.roi else []
        writers += [geojson_writer(folder / _GEOJSON)] if self.options.geojson else []
        return [open_files.enter_context(writer) for writer in writers]


def destinations(model: Model, options: PredictOptions, name: str) -> list[str]:
    """Every path within the output folder that an image's results may take."""
    files = [MASKS + suffix for suffix in SUFFIXES]
    files += [DISAGREEMENT + suffix for suffix in SUFFIXES] * _maps(model, options)
    files += [_OVERLAY] * (not options.masks_only) + [_ROI] * options.roi
    return [_destination(file, name) for file in files + [_GEOJSON] * options.geojson]


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _destination(file: str, name: str) -> str:
    """A draft is named after its folder: masks.png becomes masks/NAME.png."""
    folder = file.replace("_", ".").partition(".")[0]
    return f"{folder}/{name}{file.removeprefix(folder)}"


def _maps(model: Model, options: PredictOptions) -> bool:
    return is_ensemble(model.pipeline) and not options.masks_only


def _outlines(prediction: Prediction) -> Iterator[Outline]:
    frame, objects = prediction.frame, prediction.objects
    classes = {c.value: (c.name, n) for n, c in enumerate(prediction.model.classes, 1)}
    place = frame.place
    plane = frame.index if place else None
    for index, polygons in enumerate(trace(objects)):
        name, number = classes.get(objects.values[index], ("", 0))
        yield Outline(index + 1, polygons, name, number, plane, **place)
