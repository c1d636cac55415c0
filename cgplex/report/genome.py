"""A run's whole genomes, inactive nodes included, from its genome.json."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.messages import printable
from cgplex.report.canvas import Canvas, Style
from cgplex.report.diagram import (
    FAINT_INK,
    FILL_AND_BORDER,
    INK,
    SOFT_INK,
    Card,
    CardKind,
    Diagram,
    format_of,
    render,
    save,
)
from cgplex.report.graph import parameter_lines, wrapped
from cgplex.run_folder import GENOME_FILE

_RESULT = "result"
_MOST_NODES_WITH_ARROWS = 50
_CELLS_ACROSS, _CELL, _GAP = 9, 112, 4


class StoredNode(BaseModel, frozen=True):
    name: str
    operator: str
    inputs: list[str]
    parameters: dict[str, Any]
    active: bool
    genes: list[int]


class StoredGenome(BaseModel, frozen=True):
    inputs: list[str]
    nodes: list[StoredNode]
    outputs: list[str]
    endpoint: str

    @model_validator(mode="after")
    def _refers_backwards(self) -> Self:
        known = set(self.inputs)
        for name, sources in (*((n.name, n.inputs) for n in self.nodes), (_RESULT, self.outputs)):
            if name in known or not known.issuperset(sources):
                raise ValueError(f"{name!r} must have a new name, and earlier inputs")
            known.add(name)
        return self


class _GenomeFile(BaseModel):
    version: Literal[1]
    genomes: list[StoredGenome] = Field(min_length=1)


def read_genomes(run: PathLike) -> list[StoredGenome]:
    """The genomes in a run's folder, or beside its model: one, or one for each member."""
    folder = Path(run).parent if Path(run).is_file() else Path(run)
    path = folder / GENOME_FILE
    try:
        return _GenomeFile.model_validate_json(path.read_bytes()).genomes
    except OSError as error:
        raise CgplexError(
            f"{path}: cannot be read: {error.strerror}. A genome needs the folder that "
            "`cgplex train` wrote."
        ) from error
    except ValidationError as error:
        raise CgplexError(
            f"{path}: is not as `cgplex train` wrote it: {error.errors()[0]['msg']}. Show the "
            "model's active graph instead."
        ) from error


def draw_genomes(genomes: Sequence[StoredGenome], path: PathLike) -> None:
    """Draw every node with its genes, the inactive ones in grey."""
    file_format = format_of(path)
    if file_format != "dot" and any(len(g.nodes) > _MOST_NODES_WITH_ARROWS for g in genomes):
        save(_as_table(genomes).render(file_format), path)
    else:
        diagrams = [
            Diagram(list(_cards(g)), text, most_columns=10) for text, g in _captioned(genomes)
        ]
        save(render(diagrams, file_format), path)


def genomes_as_text(genomes: Sequence[StoredGenome]) -> str:
    """A line for each node. Those of inactive nodes are comments."""
    blocks = []
    for caption, genome in _captioned(genomes):
        lines = [f"# {caption}"]
        for names, node in _without_repeats(genome):
            arguments = [*node.inputs, *(f"{k}={v!r}" for k, v in node.parameters.items())]
            call = f"{names} = {node.operator}({', '.join(arguments)})"
            lines.append(call if node.active else f"#   {call}")
        lines.append(f"{_RESULT} = {genome.endpoint}({', '.join(genome.outputs)})")
        blocks.append("\n".join(map(printable, lines)))
    return "\n\n".join(blocks)


def _without_repeats(genome: StoredGenome) -> Iterator[tuple[str, StoredNode]]:
    """Equal inactive nodes in a run, such as those that fill the row, come as one."""
    for _, run in groupby(
        genome.nodes, lambda n: n.name if n.active else n.model_dump(exclude={"name"})
    ):
        first, *rest = run
        yield first.name + (f" to {rest[-1].name}" if rest else ""), first


def _as_table(genomes: Sequence[StoredGenome]) -> Canvas:
    """The nodes in their order, in lines as of a text. Each names its inputs."""
    canvas = Canvas(_CELLS_ACROSS * (_CELL + _GAP))
    for caption, genome in _captioned(genomes):
        canvas.paragraph(0, canvas.height + _GAP, caption, Style(11, SOFT_INK))
        cells = [_cell("input", name, []) for name in genome.inputs]
        for names, node in _without_repeats(genome):
            lines = [f"from {', '.join(node.inputs)}", *parameter_lines(node.parameters)]
            kind: CardKind = "node" if node.active else "inactive"
            cells.append(_cell(kind, f"{names}: {node.operator}", [*lines, str(node.genes)]))
        ending = f"{_RESULT}: {genome.endpoint}"
        cells.append(_cell("endpoint", ending, [f"from {', '.join(genome.outputs)}"]))
        for start in range(0, len(cells), _CELLS_ACROSS):
            line, top = cells[start : start + _CELLS_ACROSS], canvas.height + _GAP
            height = max(content.height for _, content in line) + _GAP
            for number, (kind, content) in enumerate(line):
                left, (fill, border) = number * (_CELL + _GAP), FILL_AND_BORDER[kind]
                canvas.box(left, top, _CELL, height, fill, color=border)
                canvas.place(content, left, top)
    return canvas


def _cell(kind: CardKind, title: str, lines: Sequence[str]) -> tuple[CardKind, Canvas]:
    ink, content = FAINT_INK if kind == "inactive" else INK, Canvas(_CELL)
    content.paragraph(_GAP, _GAP, title, Style(8, ink, bold=True))
    for line in lines:
        content.paragraph(_GAP, content.height, line, Style(8, ink), _GAP)
    return kind, content


def _captioned(genomes: Sequence[StoredGenome]) -> Iterator[tuple[str, StoredGenome]]:
    for number, genome in enumerate(genomes, 1):
        which = f"Genome {number} of {len(genomes)}: " * (len(genomes) > 1)
        active = sum(node.active for node in genome.nodes)
        yield f"{which}{active} of {len(genome.nodes)} nodes are active.", genome


def _cards(genome: StoredGenome) -> Iterator[Card]:
    used = {*genome.outputs, *(name for n in genome.nodes if n.active for name in n.inputs)}
    for name in genome.inputs:
        yield Card(name, "input" if name in used else "inactive", name)
    for node in genome.nodes:
        kind: CardKind = "node" if node.active else "inactive"
        lines = [*parameter_lines(node.parameters), *wrapped(str(node.genes))]
        yield Card(node.name, kind, node.operator, lines, node.inputs)
    yield Card(_RESULT, "endpoint", genome.endpoint, sources=genome.outputs)
