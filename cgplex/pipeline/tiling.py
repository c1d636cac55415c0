"""Running a pipeline on a large image, with exactly the whole-image result.

Stretches of local steps run tile by tile, with a margin as wide as their reaches together. A step
that needs the whole plane gets it, while the other planes wait in memory or on disk.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import cv2
import numpy as np

from cgplex.io.rasters import Raster, spans, widened
from cgplex.io.tiles import Tiling
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.plan import IMAGE, RESULT, Node, plan, schedule

_WIDEST_MARGIN_PX = 96
"""Beyond this, storing a plane costs less than computing the margins twice."""


def run_array(pipeline: Pipeline, array: np.ndarray, tiling: Tiling | None = None) -> np.ndarray:
    """`pipeline.run`, in tiles if the array is large, on as many threads as OpenCV may use."""
    tiling = tiling or Tiling(jobs=max(cv2.getNumThreads(), 1))
    image = pipeline.scaling.arrange(array)
    if not tiling.divides(image.shape):
        return pipeline.run(image)
    return run_nodes(plan(pipeline, image), image, [RESULT], tiling)[RESULT][:]


def run_nodes(
    nodes: Sequence[Node], image: Raster, wanted: Collection[str], tiling: Tiling
) -> Mapping[str, Raster]:
    """The wanted values of a plan, by name."""
    nodes, size = schedule(nodes, wanted), image.shape[:2]
    if not tiling.divides(size):
        return _compute(nodes, {IMAGE: image[:]}, size, wanted)
    grids = {IMAGE: 1} | {node.name: node.grid for node in nodes}
    stored = {IMAGE: image}
    pending = list(_stretches(nodes))
    while pending:
        stretch = pending.pop(0)
        needed = {*wanted, *(name for later in pending for name in _inputs(later))}
        first = stretch[0]
        if first.reach is None:
            stored[first.name] = tiling.keep(first.function(*(stored[n][:] for n in first.inputs)))
        else:
            stored |= _Stretch(stretch, needed, size, grids, tiling).run(stored)
        stored = {name: value for name, value in stored.items() if name in needed}
    return stored


def _stretches(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Local nodes that share their tiles, as many as can, and each other node alone."""
    while nodes:
        first, *rest = nodes
        stretch, later = [first], dict[str, Node]()
        widest = max(_reach(stretch), _WIDEST_MARGIN_PX * first.finest)
        for node in rest:
            is_alike = None not in (first.reach, node.reach) and node.finest == first.finest
            is_ready = later.keys().isdisjoint(node.inputs)
            if is_alike and is_ready and _reach([*stretch, node]) <= widest:
                stretch.append(node)
            else:
                later[node.name] = node
        yield stretch
        nodes = list(later.values())


def _reach(nodes: Iterable[Node]) -> int:
    """The reaches along the longest path. A shrunk pixel is spoilt by any spoilt pixel in it."""
    total: dict[str, int] = {}
    for node in nodes:
        spoilt = (node.reach or 0) + max(total.get(name, 0) for name in node.inputs)
        total[node.name] = _round_up(spoilt, node.grid)
    return max(total.values())


@dataclass(frozen=True)
class _Stretch:
    """Local nodes on one image. Rows and columns count pixels of the full-sized image."""

    nodes: Sequence[Node]
    needed: Collection[str]
    size: tuple[int, ...]
    grids: Mapping[str, int]
    tiling: Tiling

    @cached_property
    def margin(self) -> int:
        return _round_up(_reach(self.nodes), max(self.grids.values()))

    @property
    def side(self) -> int:
        return _round_up(self.tiling.side_px * self.nodes[0].finest, max(self.grids.values()))

    def run(self, stored: Mapping[str, Raster]) -> dict[str, Raster]:
        made: dict[str, Any] = {}
        for rows in spans(self.size[0], self.side):
            for name, band in self._bands(stored, rows).items():
                grid = self.grids[name]
                if name not in made:
                    shape = _count_cells(self.size[0], grid), *band.shape[1:]
                    made[name] = self.tiling.empty(shape, band.dtype)
                made[name][_on_grid(rows, grid)] = band
        return made

    def _bands(self, stored: Mapping[str, Raster], rows: slice) -> dict[str, np.ndarray]:
        """These rows of each needed value. A tile is dropped as soon as it is in place."""
        around, width = widened(rows, self.margin, self.size[0]), self.size[1]
        sources = _inputs(self.nodes) & stored.keys()
        given = {name: stored[name][_on_grid(around, self.grids[name])] for name in sources}
        places, bands = spans(width, self.side), {}
        tiles = self.tiling.map(partial(self._tile, given, rows), places)
        for columns, tile in zip(places, tiles, strict=True):
            for name, part in tile.items():
                grid = self.grids[name]
                if name not in bands:
                    shape = len(part), _count_cells(width, grid), *part.shape[2:]
                    bands[name] = np.empty(shape, part.dtype)
                bands[name][:, _on_grid(columns, grid)] = part
        return bands

    def _tile(
        self, bands: Mapping[str, np.ndarray], rows: slice, columns: slice
    ) -> dict[str, np.ndarray]:
        down = widened(rows, self.margin, self.size[0])
        across = widened(columns, self.margin, self.size[1])
        given = {
            name: np.ascontiguousarray(band[:, _on_grid(across, self.grids[name])])
            for name, band in bands.items()
        }
        size = down.stop - down.start, across.stop - across.start
        return {
            name: value[
                _on_grid(rows, self.grids[name], down.start),
                _on_grid(columns, self.grids[name], across.start),
            ]
            for name, value in _compute(self.nodes, given, size, self.needed).items()
        }


def _compute(
    nodes: Sequence[Node],
    given: Mapping[str, np.ndarray],
    size: tuple[int, ...],
    needed: Collection[str],
) -> dict[str, np.ndarray]:
    """Run nodes on one window, and return those of their values that are needed afterwards."""
    live = dict(given)
    last_use = {name: node for node in nodes for name in node.inputs}
    for node in nodes:
        window = tuple(slice(_count_cells(length, node.grid)) for length in size)
        live[node.name] = node.function(*(live[name] for name in node.inputs))[window]
        for name in set(node.inputs):
            if last_use[name] is node and name not in needed:
                del live[name]
    return {node.name: live[node.name] for node in nodes if node.name in needed}


def _inputs(nodes: Iterable[Node]) -> set[str]:
    return {name for node in nodes for name in node.inputs}


def _on_grid(span: slice, grid: int, origin: int = 0) -> slice:
    """The shrunk pixels that cover a span, counted from `origin`."""
    return slice((span.start - origin) // grid, _count_cells(span.stop - origin, grid))


def _count_cells(length: int, grid: int) -> int:
    return -(-length // grid)


def _round_up(length: int, multiple: int) -> int:
    return _count_cells(length, multiple) * multiple
