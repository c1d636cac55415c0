from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import scenes

from cgplex.cgp import evaluator as evaluator_module
from cgplex.cgp import kernels
from cgplex.cgp.candidates import ensemble
from cgplex.cgp.cases import EmptyFrames
from cgplex.cgp.evaluator import Evaluator
from cgplex.cgp.evolve import Limit
from cgplex.cgp.front import pick, undominated
from cgplex.cgp.genome import decode
from cgplex.cgp.mutation import StructuredMutation
from cgplex.cgp.objectives import _objects
from cgplex.cgp.runs import State, advance
from cgplex.cgp.starts import begin
from cgplex.cgp.translate import to_pipeline
from cgplex.dataset.load import from_arrays
from cgplex.dataset.options import ReadOptions
from cgplex.model import Model, load
from cgplex.operators import Operator
from cgplex.settings import Settings
from cgplex.training.preparation.problem import prepare


def prepared(**settings):
    dataset = from_arrays(*scenes(range(4), size=48, count=3, radius=5), ReadOptions("semantic"))
    problem, _ = prepare(dataset, Settings(runs=1, **settings), None, None)
    return problem, begin(problem, 0, {}, None)[0]


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 9))
def test_one_histogram_gives_the_iou_of_every_threshold(seed, height, width):
    rng = np.random.default_rng(seed)
    plane, truth = (rng.integers(top, size=(height, width), dtype=np.uint8) for top in (256, 3))
    curve = np.empty(510)
    kernels.threshold_curve(plane, truth, 0.5, curve)
    levels = np.arange(255)[:, None, None]
    masks = np.concatenate([plane > levels, plane <= levels]) & (truth != 2)
    both, either = (
        (op(masks, truth == 1)).sum(axis=(1, 2)) for op in (np.logical_and, np.logical_or)
    )
    assert curve == pytest.approx((both + 0.5) / (either + 0.5))


@given(st.integers(0, 1000))
def test_soft_precision_equals_a_plain_loop_over_the_objects(seed):
    rng = np.random.default_rng(seed)
    truth = np.kron(rng.integers(-1, 6, (4, 4)), np.ones((3, 3), int))
    found = np.where(
        rng.random(truth.shape) < 0.2, rng.integers(7, size=truth.shape), truth.clip(0)
    )
    true = [truth == label for label in np.unique(truth[truth > 0])]
    marked = [found == label for label in np.unique(found[found > 0])]
    count = sum((mask & (truth >= 0)).sum() >= (mask & (truth < 0)).sum() for mask in marked)
    marked = [mask & (truth >= 0) for mask in marked]
    fits = [max(((a & b).sum() / (a | b).sum() for b in marked), default=0) for a in true]
    earned = np.interp(fits, (0.35, 0.65), (0, 0.8)) + np.interp(fits, (0.5, 1), (0, 0.2))
    hits = min(earned.sum(), count)
    score = kernels.soft_precision(found.astype(np.int32), *_objects(truth), 0.5)
    assert score == pytest.approx((hits + 0.5) / (len(true) + count - hits + 0.5))


@pytest.mark.parametrize(("excess", "factor"), [(0, 1), (1, 0.875), (3, 0.8125)])
def test_marking_an_empty_frame_costs_up_to_a_quarter_of_the_score(excess, factor):
    frames = EmptyFrames(usual_share=0.1)
    assert frames.discount([0, 0.1 * (excess + 0.02)]) == pytest.approx(factor)


@pytest.mark.parametrize("has_objects_in_frames", [False, True])
def test_cached_scores_equal_those_of_the_saved_pipeline_run_plainly(
    tmp_path, has_objects_in_frames
):
    problem, search = prepared()
    if has_objects_in_frames:  # Then every pipeline worth having marks them, and is discounted.
        planes = problem.cases[0].planes
        frames = EmptyFrames((planes[0][..., None],), 0.1, (planes,))
        problem = replace(problem, empty_frames=frames)
    search = advance(problem, (0, search, Limit(generations=80)))
    assert len(search.front) > 2
    usual = np.mean([(case.labels > 0).sum() for case in problem.cases if case.labels.any()])
    space, frames = problem.space(problem.stages[0]), problem.empty_frames
    for entry in search.front.values():
        Model(to_pipeline(entry.genome, entry.solved, space, problem.template)).save(
            tmp_path / "m.json"
        )
        model, scores = load(tmp_path / "m.json"), []
        for case in problem.cases:
            found, truth = model.predict(case.planes[0]) > 0, case.labels > 0
            slack = 0 if truth.any() else usual  # False alarms there cost in proportion.
            scores.append(((found & truth).sum() + slack) / ((found | truth).sum() + slack))
        marked = max((model.predict(frame) > 0).mean() for frame in frames.images)
        discount = frames.discount([marked])
        assert discount < 0.95 or not has_objects_in_frames
        assert np.mean(scores) * discount == pytest.approx(entry.score, abs=1e-12)


def test_a_child_runs_only_its_new_nodes_and_no_pipeline_runs_twice(monkeypatch):
    problem, search = prepared()
    search = advance(problem, (0, search, Limit(generations=30)))
    stage, rng, calls = problem.stages[0], np.random.default_rng(0), []
    evaluator = Evaluator(problem.cases, problem.empty_frames, problem.objective(stage), {})
    parent = evaluator.adopt(
        evaluator.score(search.parent, decode(search.parent, problem.space(stage)))
    )
    mutate = StructuredMutation(problem.space(stage), rng, evaluator)
    apply = Operator.apply
    monkeypatch.setattr(Operator, "apply", lambda *a: calls.append(1) or apply(*a))
    order, seen = np.arange(len(problem.cases)), set()
    for _ in range(150):
        genome, graph = mutate(parent.genome, parent.graph)
        calls.clear()
        evaluator.race(genome, graph, order, -np.inf)
        new = len(graph.nodes.keys() - parent.graph.nodes.keys()) * (graph.key not in seen)
        assert len(calls) == new * (len(order) + len(problem.empty_frames.images))
        seen.add(graph.key)
    assert len(seen) < 150


def test_racing_saves_work_and_seldom_drops_a_child_that_would_have_won():
    problem, search = prepared()
    search = advance(problem, (0, search, Limit(generations=5)))
    stage, rng = problem.stages[0], np.random.default_rng(0)
    racing, whole = (
        Evaluator(problem.cases, problem.empty_frames, problem.objective(stage), {}) for _ in "ab"
    )
    start = racing.score(search.parent, decode(search.parent, problem.space(stage)))
    parent, _ = racing.adopt(start), whole.adopt(replace(start))
    mutate = StructuredMutation(problem.space(stage), rng, racing)
    children = [mutate(parent.genome, parent.graph) for _ in range(300)]
    racing.work, better = 0.0, []
    for genome, graph in children:
        order = racing.shuffled_cases(rng)
        raced = racing.race(genome, graph, order, parent.score)
        score = whole.race(genome, graph, order, -np.inf).score
        assert raced is None or raced.score == score
        better += [raced is not None] * (score > parent.score + 0.01)
    assert len(better) >= 5 and np.mean(better) > 0.8
    assert racing.work < 0.5 * whole.work


def test_the_memory_of_scores_is_bounded(monkeypatch):
    monkeypatch.setattr(evaluator_module, "REMEMBERED", 100)
    problem, search = prepared()
    assert len(advance(problem, (0, search, Limit(generations=100))).memory) == 100


@pytest.mark.parametrize("settings", [{}, {"cases": "images"}, {"preset": "paper"}])
def test_where_a_search_pauses_makes_no_difference(settings):
    problem, start = prepared(**settings)
    paused = start
    for generations in (0, 1, 7, 8, 40):
        paused = advance(problem, (0, paused, Limit(generations=generations)))
    assert paused == advance(problem, (0, start, Limit(generations=40)))


def test_the_guard_holds_the_score_where_the_papers_wording_collapses():
    def late_parents(selection, seed):
        problem, search = prepared(selection=selection, seed=seed)
        history = np.array(advance(problem, (0, search, Limit(generations=150))).history)
        return history[len(history) // 2 :, 2:].mean(axis=0)

    (guarded, nodes), (best, many), (unguarded, few) = (
        np.median([late_parents(selection, seed) for seed in range(5)], axis=0)
        for selection in ("lexicase", "best", "unguarded")
    )
    assert few < nodes < many / 2
    assert unguarded + 0.05 < guarded > best - 0.03


def test_without_size_control_an_ensembles_members_are_the_final_parents():
    problem, _ = prepared(selection="best")
    state = State()
    for number in range(len(problem.stages)):
        (search,) = begin(problem, number, state.searches, None)
        state.searches[number] = [advance(problem, (number, search, Limit(generations=40)))]
    ((genome, _),) = ensemble(problem, state).genomes
    assert genome == state.searches[number][0].parent


@given(st.lists(st.tuples(st.integers(0, 8), st.floats(0, 1)), min_size=1), st.floats(0, 0.3))
def test_the_front_is_undominated_and_the_pick_is_the_smallest_near_the_best(items, tolerance):
    front = undominated(items, lambda item: item[0], lambda item: item[1])
    beaten = {a for a in items for b in items if a != b and b[0] <= a[0] and b[1] >= a[1]}
    assert front == sorted(set(items) - beaten)
    near = [size for size, score in items if score >= max(s for _, s in items) - tolerance]
    assert pick(front, lambda item: item[1], tolerance)[0] == min(near)
