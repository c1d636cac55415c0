"""A pipeline's graph as a picture: a chain of cards, or a page of panels if it has sums."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cgplex.files import PathLike
from cgplex.operators.evidence import Curve, curve_table
from cgplex.pipeline.graph import Pipeline, Step
from cgplex.pipeline.losses import Losses, spell_loss
from cgplex.pipeline.planes import Input
from cgplex.pipeline.wording import Wording
from cgplex.report import pictures
from cgplex.report.diagram import Card, CardKind, Diagram, format_of, render, save
from cgplex.report.sums import draw_sums
from cgplex.report.thumbnails import Thumbnails, make_thumbnails

_LINE_LETTERS, _WORDS_LETTERS = 22, 18
_BARS = "▁▂▃▄▅▆▇█"


def draw(
    pipeline: Pipeline,
    path: PathLike,
    image: np.ndarray | None = None,
    losses: Losses | None = None,
) -> None:
    """Write the graph as .svg, .png, .pdf or .dot. All but the last can show the image."""
    save(_render(pipeline, format_of(path), image, losses), path)


def to_svg(
    pipeline: Pipeline, image: np.ndarray | None = None, losses: Losses | None = None
) -> str:
    """The graph as an `<svg>` element."""
    return _render(pipeline, "svg", image, losses).decode()


def to_html(pipeline: Pipeline, losses: Losses | None = None) -> str:
    """The graph for a notebook, which would let a plain SVG run past the edge of the cell."""
    uri = pictures.data_uri(to_svg(pipeline, None, losses).encode(), "svg+xml")
    return f'<img src="{uri}" alt="The graph of the pipeline" style="max-width: 100%">'


def _render(
    pipeline: Pipeline, file_format: str, image: np.ndarray | None, losses: Losses | None
) -> bytes:
    is_plain = file_format == "dot"
    shown = Thumbnails() if image is None or is_plain else make_thumbnails(pipeline, image)
    if not is_plain and any(step.is_sum for step in pipeline.steps):
        return draw_sums(pipeline, shown, losses).render(file_format)
    wording = Wording(pipeline)
    cards = [_input_card(plane, shown.values.get(plane.name)) for plane in pipeline.inputs]
    for step in (*pipeline.steps, *pipeline.endpoints):
        cards.append(_step_card(wording, step, shown.values.get(step.name), losses))
    note = f"Inputs and nodes work at 1/{pipeline.shrink} of the image's size. "
    return render(
        [Diagram(cards, (note * (pipeline.shrink > 1) + shown.note).strip())], file_format
    )


def parameter_lines(parameters: Mapping[str, Any]) -> list[str]:
    return [line for key, value in parameters.items() for line in wrapped(f"{key} = {value}")]


def wrapped(text: str, most_lines: int = 6) -> list[str]:
    return textwrap.wrap(text, _LINE_LETTERS, max_lines=most_lines, placeholder="…")


def _input_card(plane: Input, picture: np.ndarray | None) -> Card:
    """An input is known by its name; the lines say how it is made."""
    lines = [] if plane.source == plane.name else [plane.source]
    if plane.source == "channel":
        lines = [f"channel {plane.parameters['index']}"]
    elif plane.source == "mix":
        weights = ", ".join(f"{weight:.2g}" for weight in plane.parameters["weights"])
        lines = [*wrapped(f"mix {weights}"), f"offset = {plane.parameters['offset']}"]
    return Card(plane.name, "input", plane.name, lines, picture=picture)


def _step_card(
    wording: Wording, step: Step, picture: np.ndarray | None, losses: Losses | None
) -> Card:
    fitted = {key: f"{array.dtype} {list(array.shape)}" for key, array in step.state.items()}
    shown = {
        key: value for key, value in step.parameters.items() if not step.is_sum or key == "bias"
    }
    lines = [*_input_lines(wording, step), *parameter_lines(shown | fitted)]
    lines += [f"at 1/{step.scale} size"] * (step.scale > 1)
    kind: CardKind = "endpoint" if step.operator.is_endpoint else "node"
    terms = list(_terms(wording, step, losses)) if step.is_sum else []
    words = textwrap.wrap(wording.phrase(step), _WORDS_LETTERS, max_lines=8, placeholder="…")
    return Card(step.name, kind, step.operator.name, lines, step.inputs, picture, words, terms)


def _terms(wording: Wording, step: Step, losses: Losses | None) -> Iterator[list[str]]:
    for index, sentence in enumerate(wording.sentences(step)):
        lines = [
            step.inputs[index],
            _bars(step.parameters["curves"][index]),
            *wrapped(str(sentence), 12),
        ]
        if losses:
            lines.append(f"worth {spell_loss(losses.terms[step.name][index])} {losses.metric_name}")
        yield lines


def _bars(curve: Curve) -> str:
    """The curve in letters, from its lowest to its highest, for a file that holds no picture."""
    heights = curve_table(curve)[np.linspace(curve[0][0], curve[-1][0], 12).astype(int)]
    shares = (heights - heights.min()) / max(np.ptp(heights), 1)
    return "".join(_BARS[round(share * (len(_BARS) - 1))] for share in shares)


def _input_lines(wording: Wording, step: Step) -> Iterator[str]:
    """Which arrow is which, where there are several."""
    roles: Sequence[str] = step.operator.inputs if len(step.inputs) > 1 else ()
    if step.joins_classes:
        roles = wording.class_names()
    for role, name in zip(roles, step.inputs, strict=False):
        yield from wrapped(f"{role}: {name}")
