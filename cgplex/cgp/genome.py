"""The genome: one row of a fixed number of nodes, each of which reads only earlier ones.

The active nodes come first. The inactive ones are spare branches, which came nearest to being
terms and are tried again in every turn. Mutation works on the decoded nodes.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from cgplex.cgp import paper
from cgplex.cgp.functions import INVERT
from cgplex.cgp.graph import Computed, Graph, InputNode, Node, OperatorNode, active
from cgplex.cgp.problem import Problem

ROW_PER_NODE = 10
"""The row's length, in units of the most active nodes that a mask or a class may have."""


def row_length(problem: Problem) -> int:
    return problem.max_nodes + (ROW_PER_NODE - 1) * problem.settings.max_nodes


def spare_branches(branches: Iterable[Node], used: Sequence[Computed], length: int) -> list[Node]:
    """The first of the branches that fit into the row beside the nodes in use."""
    held, kept = set(used), []
    for branch in branches:
        added = active([branch], held)
        if len(held) + len(added) > length:
            break
        held.update(added)
        kept += [branch] if added else []
    return kept


def describe(graph: Graph, spare: Sequence[Node], problem: Problem) -> dict[str, Any]:
    """The whole row, with names and real parameters beside the genes."""
    inputs = [InputNode(index) for index in range(len(problem.template.inputs))]
    row = _paper_row(graph, problem) if graph.genes else _row(graph, spare, problem)
    names = [plane.name for plane in problem.template.inputs] + [f"g{i}" for i in range(len(row))]
    if graph.genes:
        outputs = graph.genes[paper.NODE_GENES * len(row) :][: len(graph.outputs)]
    else:
        outputs = tuple([*inputs, *(node for node, _ in row)].index(n) for n in graph.outputs)
    used = set(outputs)
    for address, (node, genes) in reversed(list(enumerate(row, len(inputs)))):
        used.update(genes[1 : 1 + len(node.inputs)] if address in used else ())
    nodes = [
        {
            "name": names[address],
            "operator": node.operator.name,
            "inputs": [names[source] for source in genes[1 : 1 + len(node.inputs)]],
            "parameters": _parameters(node),
            "active": address in used,
            "genes": genes,
        }
        for address, (node, genes) in enumerate(row, len(inputs))
    ]
    return {
        "inputs": names[: len(inputs)],
        "nodes": nodes,
        "outputs": [names[address] for address in outputs],
        "endpoint": problem.endpoint.operator.name,
    }


def _parameters(node: Computed) -> dict[str, Any]:
    """Without a sum's curves, which are solved and so have no genes."""
    own = node.arguments if isinstance(node, OperatorNode) else {}
    return own | ({"scale": node.scale} if node.scale > 1 else {})


def _row(graph: Graph, spare: Sequence[Node], problem: Problem) -> list[tuple[Computed, list[int]]]:
    """A node's genes: its function, its inputs' addresses, each parameter's place, its scale."""
    length, operators = row_length(problem), list(problem.functions)
    nodes = graph.nodes + active(spare_branches(spare, graph.nodes, length), graph.nodes)
    inputs = len(problem.template.inputs)
    addresses = {n: at for at, n in enumerate([*map(InputNode, range(inputs)), *nodes])}
    row = []
    for node in nodes + [OperatorNode(INVERT, (InputNode(0),), ())] * (length - len(nodes)):
        genes = [len(operators), *(addresses[each] for each in node.inputs)]
        if isinstance(node, OperatorNode):
            function, genes[0] = problem.functions[node.operator], operators.index(node.operator)
            genes += [*(function.place(*each) for each in enumerate(node.parameters)), node.scale]
        row.append((node, genes))
    return row


def _paper_row(graph: Graph, problem: Problem) -> list[tuple[Computed, list[int]]]:
    first, size = len(problem.template.inputs), paper.NODE_GENES
    nodes = paper.nodes_at(range(first, first + problem.max_nodes), graph.genes, problem)
    return [
        (node, list(graph.genes[size * number : size * (number + 1)]))
        for number, node in enumerate(nodes)
        if isinstance(node, OperatorNode)
    ]
