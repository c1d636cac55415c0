"""A model's active graph as a picture."""

import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.model import ImageLike, Model
from cgplex.pipeline.graph import Step
from cgplex.pipeline.planes import Input
from cgplex.report import pictures
from cgplex.report.diagram import PICTURE_PT, Card, Diagram, format_of, render, write

_PICTURE_PX = 2 * PICTURE_PT
_LINE_LETTERS = 22


def draw(model: Model, path: PathLike, image: ImageLike | None = None) -> None:
    """Write the graph as .svg, .png, .pdf or .dot. All but the last can show the image."""
    format_of(path)
    write([diagram(model, image)], path)


def to_svg(model: Model, image: ImageLike | None = None) -> str:
    """The graph as an `<svg>` element."""
    return render([diagram(model, image)], "svg").decode()


def diagram(model: Model, image: ImageLike | None = None) -> Diagram:
    pipeline = model.pipeline
    shown = {} if image is None else _thumbnails(model, image)
    cards = [_input_card(plane, shown.get(plane.name)) for plane in pipeline.inputs]
    for step in (*pipeline.steps, *pipeline.endpoints):
        lines = [*_input_lines(model, step), *parameter_lines(step.parameters)]
        kind: Any = "endpoint" if step.operator.is_endpoint else "node"
        picture = shown.get(step.name)
        cards.append(Card(step.name, kind, step.operator.name, lines, step.inputs, picture))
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


def _input_lines(model: Model, step: Step) -> Iterator[str]:
    """Which arrow is which, where there are several."""
    roles: Sequence[str] = step.operator.inputs if len(step.inputs) > 1 else ()
    if step.operator.name == "first_match":
        names = {each.value: each.name for each in model.classes}
        roles = [f"class {names.get(value, value)}" for value in model.pipeline.values[1:]]
    for role, name in zip(roles, step.inputs, strict=False):
        yield from _wrapped(f"{role}: {name}")


def _thumbnails(model: Model, image: ImageLike) -> dict[str, np.ndarray]:
    """Each value is made small as it appears, so that a large image is not held many times."""
    pipeline, pixels = model.pipeline, model.plane(image)
    try:
        scaled = pipeline.scaling.apply(pixels)
    except CgplexError as error:
        if isinstance(image, str | os.PathLike):
            raise CgplexError(f"{image}: {error}") from error
        raise
    shown, results = {}, {step.name for step in pipeline.endpoints}
    for name, value in pipeline.walk(scaled):
        plane = (value > 0) * np.uint8(255) if name in results else value
        shown[name] = pictures.stretched(pictures.fitted(plane, _PICTURE_PX))
    labels = pictures.found_labels(model, pipeline.finish(value), _PICTURE_PX)
    return shown | {name: pictures.outlined(pictures.as_rgb(scaled, _PICTURE_PX), labels)}
