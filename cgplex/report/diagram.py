"""Cards joined by arrows, laid out by Graphviz and folded to the width of a page."""

import html
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import pygraphviz

from cgplex.errors import CgplexError
from cgplex.files import PathLike, atomic
from cgplex.messages import printable
from cgplex.report.fonts import FONT, load_fonts
from cgplex.report.pictures import data_uri, encode

FORMATS = ("svg", "png", "pdf", "dot")
PICTURE_PT = 96

INK, SOFT_INK, FAINT_INK = "#1b1f24", "#505a66", "#8d949c"
PALE, _TAG_FILL = "#cfd3d8", "#e9ebee"
_PNG_DPI = 192
_MOST_PNG_INCHES = 60

CardKind = Literal["input", "node", "endpoint", "inactive"]
FILL_AND_BORDER: Mapping[CardKind, tuple[str, str]] = {
    "input": ("#e3f0fa", "#0072b2"),
    "node": ("#ffffff", SOFT_INK),
    "endpoint": ("#fdf1dc", "#b87500"),
    "inactive": ("#f3f4f5", PALE),
}


@dataclass(frozen=True)
class Card:
    """One box. `sources` names the earlier cards that have an arrow to it."""

    name: str
    kind: CardKind
    title: str
    lines: Sequence[str] = ()
    sources: Sequence[str] = ()
    picture: np.ndarray | None = field(default=None, compare=False)
    words: Sequence[str] = ()
    """The lines that say plainly what it does."""
    terms: Sequence[Sequence[str]] = ()
    """For a sum, the lines of each term."""


@dataclass(frozen=True)
class Diagram:
    """Cards in an order in which each follows its sources, and a line of text above them."""

    cards: Sequence[Card]
    caption: str = ""
    most_columns: int = 7


def format_of(path: PathLike) -> str:
    """The format that a file's name asks for."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise CgplexError(f"{path}: a graph is a .svg, .png, .pdf or .dot file. Name one.")
    return suffix


def save(content: bytes, path: PathLike) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def render(diagrams: Sequence[Diagram], file_format: str) -> bytes:
    """The diagrams, one below the other. DOT is not folded, and cannot hold pictures."""
    if file_format == "dot":
        return _graph(diagrams, {}, fold=False).to_string().encode()
    pictures = {
        prefix + card.name: card.picture
        for prefix, diagram in _prefixed(diagrams)
        for card in diagram.cards
        if card.picture is not None
    }
    return paint(lambda files: _graph(diagrams, files, fold=True), pictures, file_format)


def paint(
    build: Callable[[Mapping[str, Path]], pygraphviz.AGraph],
    pictures: Mapping[str, np.ndarray],
    file_format: str,
) -> bytes:
    """The content of a file that needs no other, of the graph built on the pictures' files."""
    load_fonts()
    suffix = ".jpg" if file_format == "svg" else ".png"
    with tempfile.TemporaryDirectory() as folder:  # Graphviz takes pictures only as files.
        files = {key: Path(folder, f"picture{n}{suffix}") for n, key in enumerate(pictures)}
        for key, file in files.items():
            file.write_bytes(encode(pictures[key], suffix))
        graph = build(files)
        if file_format == "png":
            graph.graph_attr.update(dpi=_PNG_DPI, size=_MOST_PNG_INCHES)
        content = graph.draw(format=file_format, prog=None if graph.has_layout else "dot")
        return _standalone(content.decode(), files).encode() if file_format == "svg" else content


def _columns(cards: Sequence[Card]) -> dict[str, int]:
    """Each card's column: as far right as the cards that use it allow, for short arrows."""
    column: dict[str, int] = {}
    for card in cards:
        column[card.name] = max((column[source] + 1 for source in card.sources), default=0)
    latest: dict[str, int] = {}
    for card in reversed(cards):
        column[card.name] = latest.get(card.name, column[card.name])
        for source in card.sources:
            latest[source] = min(latest.get(source, len(cards)), column[card.name] - 1)
    return column


def _graph(diagrams: Sequence[Diagram], files: Mapping[str, Path], fold: bool) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(name="pipeline", directed=True, strict=False)
    graph.graph_attr.update(rankdir="LR", nodesep=0.16, pad=0.08, margin=0, fontname=FONT)
    is_genome = any(card.kind == "inactive" for diagram in diagrams for card in diagram.cards)
    graph.graph_attr.update(ranksep=0.6 if is_genome else 0.27)  # It has many crossing arrows.
    graph.node_attr.update(shape="box", style="filled,rounded", fontname=FONT, fontsize=11)
    graph.node_attr.update(margin="0.075,0.06", penwidth=0.9, width=0, height=0)
    graph.edge_attr.update(color=SOFT_INK, arrowsize=0.65)
    rows = [
        (prefix, diagram, row)
        for prefix, diagram in _prefixed(diagrams)
        for row in _rows(diagram, fold)
    ]
    for prefix, diagram, row in reversed(rows):  # Graphviz stacks them from the bottom up.
        _FoldedRow(graph, prefix, diagram, row, files).add()
    return graph


def _prefixed(diagrams: Sequence[Diagram]) -> Iterator[tuple[str, Diagram]]:
    """Diagrams in one file may use the same names."""
    for number, diagram in enumerate(diagrams, 1):
        yield f"{number}." * (len(diagrams) > 1), diagram


def _rows(diagram: Diagram, fold: bool) -> list[range]:
    """The columns in each row, spread evenly. The first has one more, where the rest have tags."""
    last = max(_columns(diagram.cards).values())
    rows = math.ceil(last / (diagram.most_columns - 1)) if fold else 1
    breaks = [0, *(1 + math.ceil(last * row / rows) for row in range(1, rows + 1))]
    return [range(start, stop) for start, stop in pairwise(breaks)]


@dataclass(frozen=True)
class _FoldedRow:
    """Some columns of a diagram. An arrow to a later row ends in a tag, and goes on from one."""

    graph: pygraphviz.AGraph
    prefix: str
    diagram: Diagram
    span: range
    files: Mapping[str, Path]

    def add(self) -> None:
        cards, column = self.diagram.cards, _columns(self.diagram.cards)
        caption = markup(self.diagram.caption, SOFT_INK, 11) if self.span.start == 0 else ""
        cluster = self.graph.add_subgraph(name=f"cluster {self._id('')}", peripheries=0, margin=5)
        cluster.graph_attr.update(label=f"<{caption}>" if caption else "", labeljust="l")
        here = [card for card in cards if column[card.name] in self.span]
        for card in here:
            self._add_card(cluster, card)
        for card in here:
            self._add_arrows(cluster, card, column)
        later = {s for card in cards if column[card.name] >= self.span.stop for s in card.sources}
        for card in here:
            if card.name in later:
                tag = self._add_tag(cluster, card.name, "to")
                cluster.add_edge(self.prefix + card.name, tag, color=_arrow_colour(card))

    def _id(self, name: str) -> str:
        return f"{self.prefix}{self.span.start} {name}".strip()

    def _add_card(self, cluster: pygraphviz.AGraph, card: Card) -> None:
        fill, border = FILL_AND_BORDER[card.kind]
        name = self.prefix + card.name
        cluster.add_node(
            name, label=_label(card, self.files.get(name)), fillcolor=fill, color=border
        )

    def _add_arrows(self, cluster: pygraphviz.AGraph, card: Card, column: dict[str, int]) -> None:
        for source in card.sources:
            if column[source] in self.span:
                tail, length = self.prefix + source, column[card.name] - column[source]
            else:
                tail = self._add_tag(cluster, source, "from")
                length = 1
            cluster.add_edge(
                tail, self.prefix + card.name, minlen=length, color=_arrow_colour(card)
            )

    def _add_tag(self, cluster: pygraphviz.AGraph, name: str, way: str) -> str:
        tag = self._id(f"{way} {name}")
        label = f"<{markup(name, SOFT_INK, 10)}>"
        cluster.add_node(tag, label=label, fillcolor=_TAG_FILL, color=_TAG_FILL, margin=0.05)
        return tag


def _arrow_colour(head: Card) -> str:
    return PALE if head.kind == "inactive" else SOFT_INK


def _label(card: Card, picture: Path | None) -> str:
    ink, soft = (FAINT_INK, FAINT_INK) if card.kind == "inactive" else (INK, SOFT_INK)
    title = f"<b>{markup(card.title, ink, 11)}</b>"
    cells = [f"<td>{markup(card.name, soft, 9)}</td>"] * (card.name != card.title)
    cells.append(f"<td>{title}</td>")
    if picture and card.picture is not None:
        cells.append(f"<td>{_framed(picture, card.picture.shape[:2])}</td>")
    cells += [f"<td>{markup(line, ink, 10)}</td>" for line in card.words]
    if card.terms:
        terms = ("<br/>".join(markup(line, ink, 10) for line in term) for term in card.terms)
        row = "".join(f'<td valign="top">{term}</td>' for term in terms)
        cells.append(f'<td><table border="0" cellborder="1"><tr>{row}</tr></table></td>')
    cells += [f"<td>{markup(line, soft, 10)}</td>" for line in card.lines]
    rows = "".join(f"<tr>{cell}</tr>" for cell in cells)
    return f'<<table border="0" cellspacing="1" cellpadding="0">{rows}</table>>'


def _framed(file: Path, shape: Sequence[int]) -> str:
    """A table of its own keeps a picture from being stretched to the width of a long title."""
    height, width = (max(round(side * PICTURE_PT / max(shape)), 4) + 2 for side in shape)
    size = f'fixedsize="true" width="{width}" height="{height}"'
    return (
        f'<table {size} border="1" color="{PALE}" cellborder="0" cellspacing="0" cellpadding="0">'
        f'<tr><td fixedsize="true" width="{width - 2}" height="{height - 2}">'
        f'<img scale="both" src="{html.escape(str(file))}"/></td></tr></table>'
    )


def markup(text: str, colour: str, size: int) -> str:
    """Text that stays text. Graphviz reads a backslash as an escape even in its HTML."""
    escaped = html.escape(printable(text)).replace("\\", "\\\\")
    return escaped and f'<font color="{colour}" point-size="{size}">{escaped}</font>'


def _standalone(svg: str, files: Mapping[str, Path]) -> str:
    """Put the pictures inside, and leave out the prologue, so that a page can hold it too."""
    by_name = {file.name: file for file in files.values()}
    svg = re.sub(r"<!--.*?-->\n?|<title>.*?</title>\n?", "", svg[svg.index("<svg") :], flags=re.S)
    svg = re.sub(r'<g id="\w+"', "<g", svg)  # A page holds many graphs, and ids must not repeat.
    return re.sub(
        r'(?<=<image xlink:href=")[^"]*(picture\d+\.jpg)',
        lambda found: data_uri(by_name[found[1]].read_bytes()),
        svg,
    )
