"""Mutation, the paper's genes, and the row that `show --genome` prints."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from searches import TASKS, problem_of, searched

from cgplex.cgp import paper
from cgplex.cgp.curves import IDENTITY
from cgplex.cgp.function_set import FunctionSet, load_function_set
from cgplex.cgp.functions import functions_for
from cgplex.cgp.genome import describe, row_length
from cgplex.cgp.graph import InputNode, SumNode, active
from cgplex.cgp.mutation import BRANCH_NODES, Mutation
from cgplex.cgp.planes import Planes
from cgplex.operators import OPERATORS, Level

SEEDS = st.integers(0, 10_000)
LEVELLED = tuple(
    name
    for name, operator in OPERATORS.items()
    if any(isinstance(each, Level) for each in operator.parameters.values())
)
SETS = ["default", "paper", ("erode",), ("sqrt",), ("add", "sqrt", "invert"), LEVELLED]


@pytest.mark.parametrize("names", SETS)
@given(seed=SEEDS, has_evidence=st.booleans())
def test_branches_stay_sound_and_within_the_function_set(names, seed, has_evidence):
    allowed = FunctionSet(load_function_set(names).weights, {"erode.radius": [2, 4]})
    problem = replace(problem_of(), functions=functions_for(allowed, False, None))
    given = [SumNode((InputNode(0),), (IDENTITY,), 0, 0)] * has_evidence
    mutate = Mutation(problem, given, np.random.default_rng(seed))
    branch = mutate.random_branch()
    for _ in range(5):
        added = active([branch], given)
        assert len(added) <= BRANCH_NODES
        for node in added:
            assert node.operator in allowed.weights
            assert len(node.inputs) == len(node.operator.inputs)
            assert all(v in allowed.values(node.operator, k) for k, v in node.arguments.items())
            assert node.operator.name not in LEVELLED or set(given) & set(active([node]))
        (plane,) = Planes(problem.screen[:1])(branch)
        assert (plane.shape, plane.dtype) == (problem.screen[0].labels.shape, np.uint8)
        before, branch = branch, mutate(branch)
        assert branch != before or names != "default"


def run_every_node(genes, problem, planes):
    """The textbook reading of a genome: compute all nodes in order, active or not."""
    values, functions, end = list(planes), list(problem.functions.values()), 5 * problem.max_nodes
    for index, first, second, *own in np.reshape(genes[:end], (-1, 5)).tolist():
        function = functions[index]
        arguments = [v[g * len(v) // 256] for g, v in zip(own, function.values, strict=False)]
        inputs = [values[first], values[second]][: len(function.operator.inputs)]
        values.append(function.operator.function(*inputs, *arguments))
    return [values[address] for address in genes[end : end + len(problem.output_targets)]]


@pytest.mark.parametrize("task", TASKS)
@given(seed=SEEDS)
def test_the_papers_genes_decode_to_what_the_whole_row_computes_and_encode_again(task, seed):
    problem, rng = problem_of(task, preset="paper"), np.random.default_rng(seed)
    parent, planes = paper.random_graph(problem, rng), Planes(problem.screen[:1])
    child = paper.mutated(parent, problem, rng)
    assert child != parent and len(child.genes) == len(parent.genes)
    expected = run_every_node(child.genes, problem, problem.screen[0].planes)
    assert np.array_equal([planes(node)[0] for node in child.outputs], expected)
    encoded = paper.encode(child, problem, rng)
    assert paper.decode(encoded.genes, problem) == child


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("task", TASKS)
def test_the_row_has_a_fixed_length_reads_backwards_and_marks_what_is_active(task, preset):
    problem, search = searched(task, preset=preset)
    for graph in (each.graph for each in search.front.values()):
        row = json.loads(json.dumps(describe(graph, search.spare, problem)))
        assert len(row["nodes"]) == (problem.max_nodes if graph.genes else row_length(problem))
        needs = {name: set() for name in row["inputs"]}
        for node in row["nodes"]:
            assert set(node["inputs"]) <= needs.keys() and node["name"] not in needs
            needs[node["name"]] = {node["name"]}.union(*map(needs.get, node["inputs"]))
        marked = [node for node in row["nodes"] if node["active"]]
        assert {node["name"] for node in marked} == set().union(*map(needs.get, row["outputs"]))
        assert {node["operator"] for node in marked} == {n.operator.name for n in graph.nodes}
        # The paper's row may hold twins, which are one node of the graph.
        assert len(marked) >= graph.size if graph.genes else len(marked) == graph.size
