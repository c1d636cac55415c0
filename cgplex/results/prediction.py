"""One plane's result, and its rows in the two tables."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cgplex.model import ImageLike, Model
from cgplex.pipeline.plan import RESULT, plan
from cgplex.pipeline.rasters import Raster
from cgplex.pipeline.tiling import Tiling, run_nodes
from cgplex.results.measure import measure, with_unit
from cgplex.results.objects import Objects, find_objects
from cgplex.results.options import PixelSize, as_pixel_size
from cgplex.results.reading import Frame, frames
from cgplex.results.tables import Table, repeated


@dataclass(frozen=True)
class Prediction:
    model: Model
    frame: Frame
    mask: Raster
    pixel: PixelSize | None
    tiling: Tiling

    @cached_property
    def objects(self) -> Objects:
        values = self.model.pipeline.values
        labelled, background = self.model.task == "instance", values[0] if values else 0
        return find_objects(self.mask, labelled, background, self.tiling)

    def object_rows(self) -> Table:
        objects = self.objects
        table = {"object": np.arange(1, len(objects) + 1)} | self._class_columns(objects.values)
        table |= measure(objects, self.mask, self.frame.raw, self.pixel, self.tiling)
        return repeated(self.frame.place, len(objects)) | table

    def image_rows(self) -> Table:
        """One row, or one for each class."""
        objects, (height, width) = self.objects, self.mask.shape
        areas = np.bincount(objects.runs.owner, objects.runs.stop - objects.runs.start)
        values = np.array([each.value for each in self.model.classes])
        groups = [areas[objects.values == value] for value in values] or [areas]
        area = np.array([group.sum() for group in groups], np.int64)
        table = repeated(self.frame.place, len(groups)) | self._class_columns(values)
        table |= {"count": np.array([len(group) for group in groups]), "area": area}
        table["area_fraction"] = area / (height * width)
        if self.pixel:
            table[with_unit("area", self.pixel)] = area * (self.pixel.width * self.pixel.height)
        return table | repeated({"width": width, "height": height}, len(groups))

    def _class_columns(self, values: np.ndarray) -> Table:
        if not self.model.classes:
            return {}
        names = np.empty(len(values), object)
        for each in self.model.classes:
            names[values == each.value] = each.name
        return {"class_value": values, "class_name": names}


def measure_image(model: Model, image: ImageLike, pixel_size: Any) -> Table:
    given, tiling, tables = as_pixel_size(pixel_size), Tiling(), []
    with closing(frames(model, image, tiling)) as planes:
        for frame in planes:
            nodes = plan(model.pipeline, frame.image)
            mask = run_nodes(nodes, frame.image, [RESULT], tiling)[RESULT]
            prediction = Prediction(model, frame, mask, given or frame.pixel_size, tiling)
            tables.append(prediction.object_rows())
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
