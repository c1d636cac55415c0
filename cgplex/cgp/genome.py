"""The fixed-length integer genome, and the graph of active nodes that it stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cgplex.endpoints import Endpoint
from cgplex.operators.declaration import Operator
from cgplex.operators.parameters import GENE_VALUES, Level

Genes = tuple[int, int, int, int, int]
"""A node: its function, the addresses of two inputs, and two parameters in 0..255."""


@dataclass(frozen=True)
class Genome:
    """One row of nodes, the addresses of the outputs, and a gene per endpoint parameter.

    Addresses count the input planes first and then the nodes. A node reads only earlier ones.
    """

    nodes: tuple[Genes, ...]
    outputs: tuple[int, ...]
    tuning: tuple[int, ...] = ()


class BoundOperator(NamedTuple):
    """An operator with real values for its parameters."""

    operator: Operator
    parameters: Mapping[str, Any]
    cost: float
    key: int


@dataclass(frozen=True)
class Function:
    """An operator or endpoint, with the values that the genes of each parameter pick from."""

    operator: Operator
    values: tuple[tuple[Any, ...], ...]
    weight: float = 1.0
    _calls: dict[tuple[int, ...], BoundOperator] = field(
        default_factory=dict, repr=False, compare=False
    )

    @property
    def endpoint(self) -> Endpoint:
        assert isinstance(self.operator, Endpoint)
        return self.operator

    @cached_property
    def levels(self) -> tuple[int, ...]:
        """The positions of the parameters that are grey levels."""
        declared = self.operator.parameters.values()
        return tuple(i for i, parameter in enumerate(declared) if isinstance(parameter, Level))

    def call(self, genes: Sequence[int]) -> BoundOperator:
        """Genes that pick the same values give the same key."""
        picks = tuple([g * len(v) // GENE_VALUES for g, v in zip(genes, self.values, strict=False)])
        if picks not in self._calls:
            chosen = [values[pick] for values, pick in zip(self.values, picks, strict=True)]
            parameters = dict(zip(self.operator.parameters, chosen, strict=True))
            cost = self.operator.cost_of(parameters)
            self._calls[picks] = BoundOperator(self.operator, parameters, cost, hash(picks))
        return self._calls[picks]

    def gene(self, position: int, value: Any) -> int:
        """A gene that gives a parameter this value, or the nearest that it can take."""
        values = self.values[position]
        if value in values:
            return gene_for(values.index(value), len(values))
        return gene_for(int(np.abs(np.subtract(values, value)).argmin()), len(values))


def gene_for(pick: int, choices: int) -> int:
    return -(-pick * GENE_VALUES // choices)


@dataclass(frozen=True)
class Space:
    """What genes mean. With no `endpoint`, the one output's threshold is solved, not evolved."""

    n_inputs: int
    functions: tuple[Function, ...]
    endpoint: Function | None = None

    def index(self, name: str) -> int | None:
        names = [function.operator.name for function in self.functions]
        return names.index(name) if name in names else None


class Graph(NamedTuple):
    """A genome's active nodes, inputs before their readers, each under a key for what it computes.

    An input plane's key is its address. Nodes that compute the same thing appear once.
    """

    nodes: dict[int, tuple[BoundOperator, tuple[int, ...]]]
    outputs: tuple[int, ...]
    endpoint: BoundOperator | None
    key: int
    active: dict[int, int]
    """The key at each active address."""

    @property
    def size(self) -> int:
        return len(self.nodes)

    @property
    def cost(self) -> float:
        """The operators' nominal milliseconds per megapixel."""
        return sum([call.cost for call, _ in self.nodes.values()])


def decode(genome: Genome, space: Space) -> Graph:
    """Follow the outputs back to the inputs. Hashes of integers are the same in every process."""
    nodes: dict[int, tuple[BoundOperator, tuple[int, ...]]] = {}
    active: dict[int, int] = {}

    def visit(address: int) -> int:
        if address in active:
            return active[address]
        key = address
        if address >= space.n_inputs:
            index, first, second, *genes = genome.nodes[address - space.n_inputs]
            call = space.functions[index].call(genes)
            unary = len(call.operator.inputs) == 1
            inputs = (visit(first),) if unary else (visit(first), visit(second))
            key = hash((index, call.key, inputs))
            nodes[key] = call, inputs
        active[address] = key
        return key

    outputs = tuple([visit(address) for address in genome.outputs])
    endpoint = space.endpoint.call(genome.tuning) if space.endpoint else None
    return Graph(nodes, outputs, endpoint, hash((outputs, endpoint.key if endpoint else 0)), active)


def gene_limits(space: Space, length: int) -> np.ndarray:
    """For each of `length` nodes, one more than the largest value of each gene."""
    limits = np.tile([len(space.functions), 0, 0, GENE_VALUES, GENE_VALUES], (length, 1))
    limits[:, 1:3] = space.n_inputs + np.arange(length)[:, None]
    return limits


def random_genome(space: Space, length: int, rng: np.random.Generator) -> Genome:
    n_outputs = len(space.endpoint.operator.inputs) if space.endpoint else 1
    n_tuning = len(space.endpoint.values) if space.endpoint else 0
    return Genome(
        tuple(map(tuple, rng.integers(gene_limits(space, length)).tolist())),
        tuple(rng.integers(space.n_inputs + length, size=n_outputs).tolist()),
        tuple(rng.integers(GENE_VALUES, size=n_tuning).tolist()),
    )
