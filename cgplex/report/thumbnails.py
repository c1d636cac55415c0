"""An image at every value of a pipeline, cropped so that small objects can be seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from cgplex.operators.evidence import EVEN_ODDS, GREYS_PER_LOGIT, add_curves
from cgplex.pipeline.finish import as_mask
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.lowering import lower
from cgplex.pipeline.running import run_array, trace
from cgplex.report import pictures
from cgplex.report.excerpt import around

SIDE_PX = 192
FOR, AGAINST = pictures.BLUE, (238, 160, 92)
"""The second is the paler, since it covers most of a picture."""

_THICKNESSES_ACROSS = 24
"""A disc's thickness is its radius, so a window is 12 discs or 24 lines wide."""
_LEAST_WINDOW_PX = 96
_MOST_CROPPED_SHARE = 0.6
_SEARCHED_PX = 256

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Thumbnails:
    """Empty where there is no image to show."""

    values: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By name: evidence in colour, other planes stretched, and the result as outlines."""
    terms: Mapping[tuple[str, int], np.ndarray] = field(default_factory=dict)
    """By sum and position: what the term adds, in the colours of evidence."""
    whole: np.ndarray | None = None
    """The image, with a frame around any window."""
    note: str = ""


def make_thumbnails(pipeline: Pipeline, image: np.ndarray) -> Thumbnails:
    """Each value is made small as it appears, so that a large image is not held many times."""
    result, arranged = run_array(pipeline, image), pipeline.scaling.arrange(image)
    window = find_window(result != pipeline.values[0] if pipeline.values else result)
    grids = {call.name: call.grid for call in lower(pipeline)}
    sums = {step.name: step for step in pipeline.steps if step.is_sum}
    results = {step.name for step in pipeline.endpoints}
    values, terms = {}, {}
    for name, value in trace(pipeline, image):
        part = _cropped(value, grids[name], window)
        small = pictures.fitted(as_mask(part) if name in results else part, SIDE_PX)
        values[name] = coloured(small) if name in sums else pictures.stretched(small)
        for step in sums.values():
            for index in (i for i, source in enumerate(step.inputs) if source == name):
                alone = add_curves(part, curves=[step.parameters["curves"][index]], bias=0)
                terms[step.name, index] = coloured(pictures.fitted(alone, SIDE_PX))
    rgb = whole = pictures.as_seen(pipeline.scaling, arranged, SIDE_PX)
    note = ""
    if window:
        rgb = pictures.as_rgb(pipeline.scaling.converter(arranged)(arranged[window]), SIDE_PX)
        whole = _framed(whole, window, max(whole.shape[:2]) / max(result.shape))
        height, width = result[window].shape
        note = f"Thumbnails show {width} × {height} pixels of the image."
    labels = pictures.found_labels(pipeline, _cropped(result, 1, window), SIDE_PX)
    return Thumbnails(values | {name: pictures.outlined(rgb, labels)}, terms, whole, note)


def find_window(labels: np.ndarray) -> Window | None:
    """Where outlines lie densest, if the objects are too thin to be seen in the whole image."""
    outline = np.zeros(labels.shape, bool)
    np.not_equal(labels[1:], labels[:-1], out=outline[1:])
    outline[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    if not (perimeter := np.count_nonzero(outline)):
        return None
    perimeter += np.count_nonzero(labels[[0, -1]]) + np.count_nonzero(labels[:, [0, -1]])
    thickness = 2 * np.count_nonzero(labels) / perimeter
    side = max(round(_THICKNESSES_ACROSS * thickness), _LEAST_WINDOW_PX)
    if side > _MOST_CROPPED_SHARE * max(labels.shape):
        return None
    # Blocks take the maximum, since in a mean one speck of a huge image would round to nothing.
    block = -(-max(labels.shape) // _SEARCHED_PX)
    for axis, length in enumerate(labels.shape):
        outline = np.logical_or.reduceat(outline, np.arange(0, length, block), axis)
    density = cv2.GaussianBlur(
        outline.astype(np.float32), (0, 0), side / block / 4, borderType=cv2.BORDER_CONSTANT
    )
    row, column = (int((at + 0.5) * block) for at in divmod(density.argmax(), density.shape[1]))
    return around(row, side, labels.shape[0]), around(column, side, labels.shape[1])


def coloured(evidence: np.ndarray) -> np.ndarray:
    """White at even odds, and towards FOR or AGAINST as the chance nears 1 or 0."""
    lean = np.tanh((np.arange(256) - EVEN_ODDS) / GREYS_PER_LOGIT / 2)[:, None]
    table = 255 - np.abs(lean) * (255 - np.where(lean > 0, FOR, AGAINST))
    return np.rint(table).astype(np.uint8).take(evidence, axis=0)


def _cropped(plane: np.ndarray, grid: int, window: Window | None) -> np.ndarray:
    """The window, counted in pixels of the full image, of a plane whose own are `grid` wide."""
    for axis, span in enumerate(window or ()):
        plane = plane.take(np.arange(span.start, span.stop) // grid, axis)
    return plane


def _framed(rgb: np.ndarray, window: Window, scale: float) -> np.ndarray:
    (top, bottom), (left, right) = ((int(s.start * scale), int(s.stop * scale)) for s in window)
    return cv2.rectangle(rgb.copy(), (left, top), (right, bottom), pictures.YELLOW, 2)
