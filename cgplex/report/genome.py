"""A run's whole genomes, inactive nodes included, from its genome.json."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.messages import printable
from cgplex.report.diagram import Card, CardKind, Diagram, write
from cgplex.report.graph import parameter_lines
from cgplex.run_folder import GENOME_FILE

_RESULT = "result"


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
    """The genomes in a run's folder, or beside its model: one for each class and each voter."""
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
    captioned = _captioned(genomes)
    write([Diagram(list(_cards(g)), caption, most_columns=10) for caption, g in captioned], path)


def genomes_as_text(genomes: Sequence[StoredGenome]) -> str:
    """A line for each node. Those of inactive nodes are comments."""
    blocks = []
    for caption, genome in _captioned(genomes):
        lines = [f"# {caption}"]
        for node in genome.nodes:
            arguments = [*node.inputs, *(f"{k}={v!r}" for k, v in node.parameters.items())]
            call = f"{node.name} = {node.operator}({', '.join(arguments)})"
            lines.append(call if node.active else f"#   {call}")
        lines.append(f"{_RESULT} = {genome.endpoint}({', '.join(genome.outputs)})")
        blocks.append("\n".join(map(printable, lines)))
    return "\n\n".join(blocks)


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
        lines = [*parameter_lines(node.parameters), str(node.genes)]
        yield Card(node.name, kind, node.operator, lines, node.inputs)
    yield Card(_RESULT, "endpoint", genome.endpoint, sources=genome.outputs)
