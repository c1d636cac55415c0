"""The paper's genome of integers, and its mutation: uniform redraws until the graph changes.

A node has five genes: its function, the addresses of two inputs, and two parameters in 0..255.
After the nodes come the outputs' addresses, and a gene for each parameter of the endpoint.
Addresses count the input planes first and then the nodes. A node reads only earlier ones.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cgplex.cgp.functions import Function
from cgplex.cgp.graph import Graph, InputNode, Node, OperatorNode
from cgplex.cgp.mutation import ATTEMPTS
from cgplex.cgp.problem import Problem
from cgplex.errors import CgplexError
from cgplex.operators.parameters import GENE_VALUES

CHILDREN, NODE_GENES = 5, 5
NODE_RATE, OUTPUT_RATE = 0.15, 0.2


def random_graph(problem: Problem, rng: np.random.Generator) -> Graph:
    return decode(rng.integers(_limits(problem)).tolist(), problem)


def mutated(parent: Graph, problem: Problem, rng: np.random.Generator) -> Graph:
    """Redraw 15% of the node genes and 20% of the others, again and again."""
    genes, limits, count = np.array(parent.genes), _limits(problem), NODE_GENES * problem.max_nodes
    for _ in range(ATTEMPTS):
        others = count + np.flatnonzero(rng.random(len(genes) - count) < OUTPUT_RATE)
        where = np.append(rng.permutation(count)[: int(NODE_RATE * count)], others)
        genes[where] = rng.random(where.size) * limits[where]
        child = decode(genes.tolist(), problem)
        if child.outputs != parent.outputs or not (problem.is_solved or child == parent):
            break
    return child


def decode(genes: Sequence[int], problem: Problem) -> Graph:
    first, width = NODE_GENES * problem.max_nodes, len(problem.endpoint.values)
    last = first + len(problem.output_targets)
    tuning = [
        value
        for at in range(last, len(genes), width or 1)
        for value in _values(problem.endpoint, genes[at : at + width])
    ]
    return Graph(tuple(nodes_at(genes[first:last], genes, problem)), tuple(tuning), tuple(genes))


def nodes_at(addresses: Sequence[int], genes: Sequence[int], problem: Problem) -> list[Node]:
    inputs, functions = len(problem.template.inputs), list(problem.functions.values())
    made: dict[int, Node] = {index: InputNode(index) for index in range(inputs)}

    def visit(address: int) -> Node:
        if address not in made:
            at = NODE_GENES * (address - inputs)
            function = functions[genes[at]]
            read = genes[at + 1 : at + 1 + len(function.operator.inputs)]
            values = _values(function, genes[at + 3 : at + NODE_GENES])
            made[address] = OperatorNode(function.operator, tuple(map(visit, read)), values)
        return made[address]

    return list(map(visit, addresses))


def encode(graph: Graph, problem: Problem, rng: np.random.Generator) -> Graph:
    """The graph with genes, of which the inactive ones are random."""
    genes, operators = rng.integers(_limits(problem)).tolist(), list(problem.functions)
    addresses: dict[Node, int] = {InputNode(i): i for i in range(len(problem.template.inputs))}
    for number, node in enumerate(graph.nodes):
        if not isinstance(node, OperatorNode) or node.scale > 1:
            raise CgplexError("`start`: the paper's genome holds no sums. Leave out `preset`.")
        own = _genes(problem.functions[node.operator], node.parameters)
        read = addresses[node.inputs[0]], addresses[node.inputs[-1]]
        at = NODE_GENES * number
        genes[at : at + 3 + len(own)] = operators.index(node.operator), *read, *own
        addresses[node] = len(addresses)
    last = [addresses[node] for node in graph.outputs] + _genes(problem.endpoint, graph.tuning)
    return decode(genes[: NODE_GENES * problem.max_nodes] + last, problem)


def _limits(problem: Problem) -> np.ndarray:
    """One more than the largest value of each gene."""
    inputs, length = len(problem.template.inputs), problem.max_nodes
    limits = np.tile([len(problem.functions), 0, 0, GENE_VALUES, GENE_VALUES], (length, 1))
    limits[:, 1:3] = inputs + np.arange(length)[:, None]
    tuning = [GENE_VALUES] * len(problem.endpoint.values) * problem.classes
    return np.append(limits, [inputs + length] * len(problem.output_targets) + tuning)


def _values(function: Function, genes: Sequence[int]) -> tuple[Any, ...]:
    pairs = zip(genes, function.values, strict=False)
    return tuple(values[gene * len(values) // GENE_VALUES] for gene, values in pairs)


def _genes(function: Function, values: Sequence[Any]) -> list[int]:
    positions = [number % len(function.values) for number in range(len(values))]
    return [
        -(-function.place(at, value) * GENE_VALUES // len(function.values[at]))
        for at, value in zip(positions, values, strict=True)
    ]
