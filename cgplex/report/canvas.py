"""Boxes, text, lines and pictures at given places, which Graphviz writes in each of its formats."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pygraphviz
from PIL import ImageFont

from cgplex.messages import printable
from cgplex.report.diagram import INK, markup, paint
from cgplex.report.fonts import FONT, font_folder

Point = tuple[float, float]
"""In points, from the top left."""

Align = Literal["left", "center", "right"]

_SHIFTS = {"left": 0.5, "center": 0, "right": -0.5}
_HINTING = 1.04
"""Graphviz rounds letters to whole pixels, which can make a line this much wider."""
_LEADING = 1.24
_MEASURED_PT = 100
_PT_PER_INCH = 72


class Style(NamedTuple):
    size: int
    colour: str = INK
    bold: bool = False

    @property
    def line_height(self) -> float:
        return self.size * _LEADING

    def width(self, text: str) -> float:
        return _width(text, self.bold) * _HINTING * self.size / _MEASURED_PT

    def wrap(self, text: str, width: float) -> list[str]:
        """Lines that fit, broken between words where that is enough."""
        lines: list[str] = []
        for word in printable(text).split():
            if lines and self.width(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
                continue
            while self.width(word) > width and len(word) > 1:
                cut = max(int(len(word) * width / self.width(word)), 1)
                lines.append(word[:cut])
                word = word[cut:]
            lines.append(word)
        return lines


@lru_cache(maxsize=4096)
def _width(text: str, bold: bool) -> float:
    return _font(bold).getlength(text)


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    file = font_folder() / f"DejaVuSans{'-Bold' * bold}.ttf"
    return ImageFont.truetype(file, _MEASURED_PT, layout_engine=ImageFont.Layout.BASIC)


class _Mark(NamedTuple):
    """A node at one point, or an edge through several."""

    points: Sequence[Point]
    attributes: Mapping[str, Any]
    picture: np.ndarray | None = None


@dataclass
class Canvas:
    """Later marks cover earlier ones, and lines cover all. Most marks add to the `height`."""

    width: float
    height: float = 0
    marks: list[_Mark] = field(default_factory=list)

    def box(self, x: float, y: float, width: float, height: float, fill: str, **more: Any) -> None:
        sizes = {"width": width / _PT_PER_INCH, "height": height / _PT_PER_INCH}
        look = {"shape": "box", "fixedsize": True, "style": "filled", "color": "none"}
        centre = x + width / 2, y + height / 2
        self.marks.append(_Mark([centre], look | sizes | {"fillcolor": fill} | more))
        self.height = max(self.height, y + height)

    def picture(self, x: float, y: float, side: float, picture: np.ndarray, frame: str) -> None:
        """With its longer side this long, and centred across that width."""
        height, width = (max(n * side / max(picture.shape[:2]), 3) for n in picture.shape[:2])
        self.box(x + (side - width) / 2, y, width, height, "none", color=frame, imagescale="both")
        self.marks[-1] = self.marks[-1]._replace(picture=picture)

    def text(self, x: float, y: float, text: str, style: Style, align: Align = "left") -> None:
        """One line, in a cell that Graphviz aligns it in."""
        words, width = markup(text, style.colour, style.size), math.ceil(style.width(text)) + 1
        cell = (
            f'<td align="{align}" width="{width}">{f"<b>{words}</b>" if style.bold else words}</td>'
        )
        label = f'<<table border="0" cellspacing="0" cellpadding="0"><tr>{cell}</tr></table>>'
        centre = x + _SHIFTS[align] * width, y + style.line_height / 2
        self.marks.append(_Mark([centre], {"label": label}))
        self.height = max(self.height, y + style.line_height)

    def paragraph(self, x: float, y: float, text: str, style: Style, margin: float = 0) -> float:
        """Lines from x to this margin before the right edge. Returns the y below them."""
        for line in style.wrap(text, self.width - x - margin):
            self.text(x, y, line, style)
            y += style.line_height
        return y

    def line(self, points: Sequence[Point], colour: str, thickness: float) -> None:
        """Straight from point to point, which Graphviz takes only as cubic curves."""
        controls = [points[0], *(each for a, b in pairwise(points) for each in (a, b, b))]
        self.marks.append(_Mark(controls, {"color": colour, "penwidth": thickness}))

    def place(self, other: "Canvas", x: float, y: float) -> None:
        for points, attributes, picture in other.marks:
            self.marks.append(_Mark([(x + a, y + b) for a, b in points], attributes, picture))
        self.height = max(self.height, y + other.height)

    def render(self, file_format: str) -> bytes:
        """As "svg", "png" or "pdf"."""
        return paint(self._graph, dict(self._pictures()), file_format)

    def _pictures(self) -> Iterator[tuple[str, np.ndarray]]:
        for number, mark in enumerate(self.marks):
            if mark.picture is not None:
                yield str(number), mark.picture

    def _graph(self, files: Mapping[str, Path]) -> pygraphviz.AGraph:
        graph = pygraphviz.AGraph(name="pipeline", directed=False, strict=False)
        graph.graph_attr.update(pad=0.08, margin=0, outputorder="nodesfirst", overlap=True)
        graph.node_attr.update(shape="plain", label="", fontname=FONT, penwidth=0.7, margin=0)
        for number, (points, attributes, _) in enumerate(self.marks):
            name, where = str(number), " ".join(f"{x:.2f},{-y:.2f}" for x, y in points)
            if len(points) > 1:
                graph.add_edge("0", "0", key=name, pos=where, **attributes)
            else:
                image = {"image": str(files[name])} if name in files else {}
                graph.add_node(name, pos=where, **attributes, **image)
        graph.has_layout = True
        return graph
