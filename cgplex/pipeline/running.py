"""Running a lowered pipeline; on a large image in tiles, with exactly the whole-image result.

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
from cgplex.pipeline.lowering import RESULT, SCALED, Call, lower, walk
from cgplex.pipeline.scaling import Scaling

_WIDEST_MARGIN_PX = 96
"""Beyond this, storing a plane costs less than computing the margins twice."""


IMAGE = ":image"


def run_array(pipeline: Pipeline, array: np.ndarray, tiling: Tiling | None = None) -> np.ndarray:
    """Segment an (H, W) or (H, W, C) array; a large one on as many threads as OpenCV may use."""
    tiling = tiling or Tiling(jobs=max(cv2.getNumThreads(), 1))
    image = pipeline.scaling.arrange(array)
    return run_calls(lower(pipeline), pipeline.scaling, image, [RESULT], tiling)[RESULT][:]


def trace(pipeline: Pipeline, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The whole image at every input, step and endpoint, by name. The last is the result."""
    scaled, last = pipeline.scaling.apply(array), pipeline.endpoints[-1].name
    for call, value in walk(lower(pipeline), {SCALED: scaled}, scaled.shape[:2]):
        if call.name == RESULT or (call.origin and call.name != last):
            yield (call.name if call.origin else last), value


def run_calls(
    calls: Sequence[Call], scaling: Scaling, image: Raster, wanted: Collection[str], tiling: Tiling
) -> Mapping[str, Raster]:
    """Scale an (H, W, C) image, and give the wanted values of a lowered pipeline, by name."""
    scale, size = Call(SCALED, scaling.converter(image), (IMAGE,), 0), image.shape[:2]
    reserve_memory(size)
    calls = _schedule([scale, *calls], wanted)
    if not tiling.divides(size):
        return _compute(calls, {IMAGE: image[:]}, size, wanted)
    grids = {IMAGE: 1} | {call.name: call.grid for call in calls}
    stored = {IMAGE: image}
    pending = list(_stretches(calls))
    while pending:
        stretch = pending.pop(0)
        needed = {*wanted, *(name for later in pending for name in _inputs(later))}
        first = stretch[0]
        if first.reach is None:
            stored[first.name] = tiling.keep(first.run([stored[n][:] for n in first.inputs], size))
        else:
            stored |= _Stretch(stretch, needed, size, grids, tiling).run(stored)
        stored = {name: value for name, value in stored.items() if name in needed}
    return stored


def reserve_memory(shape: tuple[int, ...]) -> None:
    """Ask for a run's working memory in one block, and give it back untouched.

    Otherwise glibc returns each freed plane to the kernel, and faulting its pages in again can
    triple the time. It heeds no block above 32 MB.
    """
    np.empty(min(16 * shape[0] * shape[1], 30_000_000), np.uint8)


def _stretches(calls: Sequence[Call]) -> Iterator[list[Call]]:
    """Local calls that share their tiles, as many as can, and each other call alone."""
    while calls:
        first, *rest = calls
        stretch, later = [first], dict[str, Call]()
        widest = max(_reach(stretch), _WIDEST_MARGIN_PX * first.finest)
        for call in rest:
            is_alike = None not in (first.reach, call.reach) and call.finest == first.finest
            is_ready = later.keys().isdisjoint(call.inputs)
            if is_alike and is_ready and _reach([*stretch, call]) <= widest:
                stretch.append(call)
            else:
                later[call.name] = call
        yield stretch
        calls = list(later.values())


def _reach(calls: Iterable[Call]) -> int:
    """The reaches along the longest path. A shrunk pixel is spoilt by any spoilt pixel in it."""
    total: dict[str, int] = {}
    for call in calls:
        spoilt = (call.reach or 0) + max(total.get(name, 0) for name in call.inputs)
        total[call.name] = _round_up(spoilt, call.grid)
    return max(total.values())


@dataclass(frozen=True)
class _Stretch:
    """Local calls on one image. Rows and columns count pixels of the full-sized image."""

    calls: Sequence[Call]
    needed: Collection[str]
    size: tuple[int, ...]
    grids: Mapping[str, int]
    tiling: Tiling

    @cached_property
    def margin(self) -> int:
        return _round_up(_reach(self.calls), max(self.grids.values()))

    @property
    def side(self) -> int:
        return _round_up(self.tiling.side_px * self.calls[0].finest, max(self.grids.values()))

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
        sources = _inputs(self.calls) & stored.keys()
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
            for name, value in _compute(self.calls, given, size, self.needed).items()
        }


def _compute(
    calls: Sequence[Call],
    given: Mapping[str, np.ndarray],
    size: tuple[int, ...],
    needed: Collection[str],
) -> dict[str, np.ndarray]:
    """Run calls on one window, and return those of their values that are needed afterwards."""
    return {call.name: value for call, value in walk(calls, given, size) if call.name in needed}


def _schedule(calls: Sequence[Call], wanted: Collection[str]) -> list[Call]:
    """Once each, the calls that the wanted values depend on.

    A local call runs as early as it can, so that few planes wait during a whole-plane step.
    """
    needed = set(wanted)
    for call in reversed(calls):
        if call.name in needed:
            needed.update(call.inputs)
    kept = {call.name: call for call in calls if call.name in needed}.values()
    turn = {IMAGE: 0}
    for at, call in enumerate(kept, 1):
        turn[call.name] = at if call.reach is None else max(turn[name] for name in call.inputs)
    return sorted(kept, key=lambda call: turn[call.name])


def _inputs(calls: Iterable[Call]) -> set[str]:
    return {name for call in calls for name in call.inputs}


def _on_grid(span: slice, grid: int, origin: int = 0) -> slice:
    """The shrunk pixels that cover a span, counted from `origin`."""
    return slice((span.start - origin) // grid, _count_cells(span.stop - origin, grid))


def _count_cells(length: int, grid: int) -> int:
    return -(-length // grid)


def _round_up(length: int, multiple: int) -> int:
    return _count_cells(length, multiple) * multiple
