import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cgplex
from cgplex.cgp.cases import Case, EmptyFrames
from cgplex.cgp.editing import GenomeEditor
from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.front import Solution
from cgplex.cgp.function_set import load_function_set
from cgplex.cgp.functions import choose_endpoint, functions_for
from cgplex.cgp.genome import Genome, Space, decode, gene_limits, random_genome
from cgplex.cgp.levels import follow_levels
from cgplex.cgp.mutation import StructuredMutation
from cgplex.cgp.objectives import ThresholdIou
from cgplex.cgp.paper_mutation import PaperMutation
from cgplex.cgp.translate import to_genome, to_pipeline
from cgplex.pipeline.graph import Pipeline
from cgplex.pipeline.planes import Input
from cgplex.pipeline.scaling import Scaling
from cgplex.settings import Settings

INPUTS = tuple(Input(f"channel{i}", "channel", {"index": i}) for i in range(2))
BLANK = Pipeline("instance", Scaling(2, {"uint8": ((0, 255),) * 2}), 1, INPUTS, (), ())
SEEDS, LENGTH = st.integers(0, 10_000), 12


def space_of(name):
    functions = load_function_set(name)
    endpoint = choose_endpoint("instance", Settings(), functions, None)
    return Space(2, functions_for(functions, False, endpoint, None), endpoint)


SPACE = space_of("default")


def run_every_node(genome, planes):
    """The textbook reading of a genome: compute all nodes in order, active or not."""
    values = list(planes)
    for index, first, second, *genes in genome.nodes:
        function = SPACE.functions[index]
        arguments = [v[g * len(v) // 256] for g, v in zip(genes, function.values, strict=False)]
        inputs = [values[first], values[second]][: len(function.operator.inputs)]
        values.append(function.operator.function(*inputs, *arguments))
    return [values[address] for address in genome.outputs]


@given(SEEDS)
def test_the_decoded_pipeline_computes_what_the_whole_genome_does(seed):
    rng = np.random.default_rng(seed)
    genome, image = (
        random_genome(SPACE, LENGTH, rng),
        rng.integers(256, size=(20, 24, 2), dtype="u1"),
    )
    pipeline = to_pipeline(genome, 0, SPACE, BLANK)
    trace = cgplex.Model(pipeline).trace(image)
    expected = run_every_node(genome, [image[..., 0].copy(), image[..., 1].copy()])
    assert all(
        map(np.array_equal, [trace[name] for name in pipeline.endpoints[0].inputs], expected)
    )


@given(SEEDS)
def test_laying_out_and_translating_back_keep_the_graph(seed):
    rng = np.random.default_rng(seed)
    genome, filler = (random_genome(SPACE, LENGTH, rng) for _ in range(2))
    key = decode(genome, SPACE).key
    assert decode(GenomeEditor(genome, SPACE).finish(), SPACE).key == key
    back = to_genome(to_pipeline(genome, 0, SPACE, BLANK), 0, BLANK, SPACE, filler)
    assert decode(back, SPACE).key == key


@pytest.mark.parametrize("structured", [True, False])
@given(seed=SEEDS)
def test_mutation_keeps_a_genome_valid_and_always_changes_its_graph(structured, seed):
    rng = np.random.default_rng(seed)
    planes = tuple(rng.integers(256, size=(2, 12, 12), dtype=np.uint8))
    cases = [Case(planes, np.int32(planes[0] > 128), False)]
    evaluator = Evaluator(cases, EmptyFrames(), ThresholdIou(cases), {})
    donors = [Solution(0.5, random_genome(SPACE, 4, rng), entry) for entry in (9, 400)]
    mutate = (
        StructuredMutation(SPACE, rng, evaluator, donors)
        if structured
        else PaperMutation(SPACE, LENGTH, rng)
    )
    genome = random_genome(SPACE, LENGTH, rng)
    graph = decode(genome, SPACE)
    for _ in range(20):
        before = graph.key
        evaluator.adopt(evaluator.score(genome, graph))
        genome, graph = mutate(genome, graph)
        genes = np.array(genome.nodes)
        assert genes.shape == (LENGTH, 5)
        assert ((genes >= 0) & (genes < gene_limits(SPACE, LENGTH))).all()
        assert graph.key == decode(genome, SPACE).key != before


def test_twin_nodes_count_once_and_unused_genes_do_not_matter():
    space = Space(2, SPACE.functions)
    invert, add = space.index("invert"), space.index("add")
    twins = Genome(((invert, 0, 0, 1, 2), (invert, 0, 1, 200, 9), (add, 2, 3, 0, 0)), (4,))
    assert decode(twins, space).size == 2


def test_a_level_follows_an_edit_before_it():
    space, plane = Space(2, SPACE.functions), np.arange(256, dtype=np.uint8).reshape(16, 16)
    cases = [Case((plane, plane), np.int32(plane > 64), False)]
    editor = GenomeEditor(Genome(((0, 0, 0, 0, 0),) * 3, (0,)), space)
    editor.outputs = [editor.add_named("remove_small", 0, 64, 2)]
    parent, evaluator = editor.finish(), Evaluator(cases, EmptyFrames(), ThresholdIou(cases), {})
    graph = evaluator.adopt(evaluator.score(parent, decode(parent, space))).graph

    editor = GenomeEditor(parent, space)
    editor.set(2, 1, editor.add_named("sqrt", 0))
    follow_levels(editor, parent, graph.active, evaluator, 0)
    (_, _), (cut, _) = decode(editor.finish(), space).nodes.values()
    assert cut.parameters["level"] == round(255 * (64 / 255) ** 0.5)
