"""A pipeline's graph as a picture."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cgplex.files import PathLike
from cgplex.pipeline.finish import as_mask
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.lowering import lower
from cgplex.pipeline.planes import Input
from cgplex.pipeline.running import trace
from cgplex.report import pictures
from cgplex.report.diagram import PICTURE_PT, Card, CardKind, Diagram, format_of, render, write

_PICTURE_PX = 2 * PICTURE_PT
_LINE_LETTERS = 22


def draw(pipeline: Pipeline, path: PathLike, image: np.ndarray | None = None) -> None:
    """Write the graph as .svg, .png, .pdf or .dot. All but the last can show the image."""
    write([_diagram(pipeline, None if format_of(path) == "dot" else image)], path)


def to_svg(pipeline: Pipeline, image: np.ndarray | None = None) -> str:
    """The graph as an `<svg>` element."""
    return render([_diagram(pipeline, image)], "svg").decode()


def to_html(pipeline: Pipeline) -> str:
    """The graph for a notebook, which would let a plain SVG run past the edge of the cell."""
    uri = pictures.data_uri(to_svg(pipeline).encode(), "svg+xml")
    return f'<img src="{uri}" alt="The graph of the pipeline" style="max-width: 100%">'


def _diagram(pipeline: Pipeline, image: np.ndarray | None = None) -> Diagram:
    shown = {} if image is None else _thumbnails(pipeline, image)
    cards = []
    for call in lower(pipeline):
        if isinstance(call.origin, Input):
            cards.append(_input_card(call.origin, shown.get(call.name)))
        elif call.origin:
            cards.append(_step_card(pipeline, call.origin, shown.get(call.name)))
    note = f"Inputs and nodes work at 1/{pipeline.shrink} of the image's size."
    return Diagram(cards, note if pipeline.shrink > 1 else "")


def parameter_lines(parameters: Mapping[str, Any]) -> list[str]:
    return [line for key, value in parameters.items() for line in _wrapped(f"{key} = {value}")]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _LINE_LETTERS, max_lines=6, placeholder="…")


def _input_card(plane: Input, picture: np.ndarray | None) -> Card:
    """An input is known by its name; the lines say how it is made."""
    lines = [] if plane.source == plane.name else [plane.source]
    if plane.source == "channel":
        lines = [f"channel {plane.parameters['index']}"]
    elif plane.source == "mix":
        weights = ", ".join(f"{weight:.2g}" for weight in plane.parameters["weights"])
        lines = [*_wrapped(f"mix {weights}"), f"offset = {plane.parameters['offset']}"]
    return Card(plane.name, "input", plane.name, lines, picture=picture)


def _step_card(pipeline: Pipeline, step: Step, picture: np.ndarray | None) -> Card:
    fitted = {key: f"{array.dtype} {list(array.shape)}" for key, array in step.state.items()}
    lines = [*_input_lines(pipeline, step), *parameter_lines({**step.parameters, **fitted})]
    kind: CardKind = "endpoint" if step.operator.is_endpoint else "node"
    return Card(step.name, kind, step.operator.name, lines, step.inputs, picture)


def _input_lines(pipeline: Pipeline, step: Step) -> Iterator[str]:
    """Which arrow is which, where there are several."""
    roles: Sequence[str] = step.operator.inputs if len(step.inputs) > 1 else ()
    if step.joins_classes:
        names = {each.value: each.name for each in pipeline.classes}
        roles = [f"class {names.get(value, value)}" for value in pipeline.values[1:]]
    for role, name in zip(roles, step.inputs, strict=False):
        yield from _wrapped(f"{role}: {name}")


def _thumbnails(pipeline: Pipeline, image: np.ndarray) -> dict[str, np.ndarray]:
    """Each value is made small as it appears, so that a large image is not held many times."""
    shown, results = {}, {step.name for step in pipeline.endpoints}
    for name, value in trace(pipeline, image):
        plane = as_mask(value) if name in results else value
        shown[name] = pictures.stretched(pictures.fitted(plane, _PICTURE_PX))
    labels = pictures.found_labels(pipeline, value, _PICTURE_PX)
    rgb = pictures.as_seen(pipeline.scaling, pipeline.scaling.arrange(image), _PICTURE_PX)
    return shown | {name: pictures.outlined(rgb, labels)}
