"""Training, end to end, on scenes whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import QUICK, coloured, discs, scenes
from scipy import ndimage

import cgplex
from cgplex import CgplexError
from cgplex.cgp.candidates import Candidate, plain_threshold
from cgplex.endpoints import find_endpoint
from cgplex.pipeline.graph import Step
from cgplex.training.preparation import sampling

TRAIN, TEST = scenes(range(4)), scenes(range(50, 54))
ENOUGH = QUICK | {"generations": 80}


def iou(model, images, labels):
    pairs = [(model.predict(x) > 0, y > 0) for x, y in zip(images, labels, strict=True)]
    return np.mean([(found & truth).sum() / (found | truth).sum() for found, truth in pairs])


def test_a_pipeline_beats_a_plain_threshold_on_new_images(capsys):
    model = cgplex.train(*TRAIN, task="semantic", **ENOUGH)
    assert model.evaluate(*TEST).iou == pytest.approx(iou(model, *TEST))
    assert iou(model, *TEST) > 0.9 > 0.8 > model.training["plain_threshold"]["train"]["iou"]
    assert set(np.unique(model.predict(TEST[0][0]))) == {0, 255}
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("dark", [False, True])
def test_touching_objects_are_separated(dark):
    (images, labels), (new, answers) = (scenes(s, touching=True) for s in (range(4), range(50, 54)))
    images, new = ([~x if dark else x for x in each] for each in (images, new))
    model = cgplex.train(images, labels, task="instance", **QUICK | {"generations": 160})
    assert model.evaluate(new, answers).ap50 > 0.85
    assert model.front[0].evaluate(new, answers).ap50 < 0.5


def test_among_pipelines_that_find_every_object_one_with_true_outlines_is_picked():
    def with_unseen_rims(labels):  # A plain threshold matches every object, at an IoU near 0.75.
        return [np.uint8(40 + 150 * ndimage.binary_erosion(each)) for each in labels], labels

    model = cgplex.train(*with_unseen_rims(TRAIN[1]), task="instance", **ENOUGH)
    scores = model.evaluate(*with_unseen_rims(TEST[1]))
    assert scores.ap50 == model.score == 1
    assert scores.iou > 0.95


@pytest.mark.parametrize("endpoint", ["components", "ellipse", "hough"])
def test_other_endpoints_find_round_objects(endpoint):
    model = cgplex.train(*TRAIN, endpoint=endpoint, **ENOUGH)
    assert model.pipeline.endpoints[-1].operator.name == endpoint
    assert model.evaluate(*TEST).ap50 > 0.8


def test_a_fixed_threshold_stays_fixed():
    model = cgplex.train(*TRAIN, task="semantic", fix=["level=127", "bright=true"], **ENOUGH)
    assert all(
        row.pipeline.endpoints[0].parameters == {"level": 127, "bright": True}
        for row in model.front
    )
    assert iou(model, *TEST) > 0.8


@pytest.mark.parametrize("task", ["semantic", "multiclass"])
def test_sums_serve_a_threshold_that_is_fixed_to_dark_objects(task):
    data = list(zip(*map(coloured, range(3)), strict=True)) if task == "multiclass" else TRAIN
    model = cgplex.train(*data, task=task, fix="bright=false", **QUICK)
    assert model.pipeline.endpoints[0].parameters["bright"] is False
    assert model.score > 0.9


def test_filters_that_cannot_be_solved_begin_by_keeping_every_object():
    def overlap(truth, found):
        return ((truth > 0) & (found > 0)).sum() / max(((truth > 0) | (found > 0)).sum(), 1)

    for options in ({"fitness": overlap}, {"task": "semantic", "endpoint": "grow_cores"}):
        model = cgplex.train(*TRAIN, **QUICK, **options)
        assert model.pipeline.endpoints[0].operator.name == "grow_cores"
        assert iou(model, *TEST) > 0.85


def test_classes_keep_their_values_and_names():
    train, test = (list(zip(*map(coloured, s), strict=True)) for s in (range(3), range(50, 53)))
    model = cgplex.train(*train, task="multiclass", class_name=["50=red", "200=blue"], **ENOUGH)
    assert set(np.unique(model.predict(test[0][0]))) == {0, 50, 200}
    assert model.evaluate(*test).class_iou.keys() == {"red", "blue"}
    assert min(model.evaluate(*test).class_iou.values()) > 0.9


def test_a_few_strokes_are_enough():
    strokes = [np.where(np.arange(64)[:, None] % 12 == 5, 1 + (y > 0), 0) for y in TRAIN[1]]
    model = cgplex.train(TRAIN[0], strokes, scribbles=True, **ENOUGH)
    assert iou(model, *TEST) > 0.85


def test_ignored_pixels_do_not_steer_the_search():
    marked = [np.where(np.arange(64) < 20, 9, y > 0) for y in TRAIN[1]]
    model = cgplex.train(TRAIN[0], marked, ignore=9, **ENOUGH)
    assert iou(model, *TEST) > 0.88


def test_an_empty_frame_stays_empty_with_dim_data_of_mixed_sizes():
    pairs = [discs(seed, size=size) for seed, size in enumerate((64, 80, 56))] + [discs(7, count=0)]
    images = [image.astype(np.uint16) * 4 + 200 for image, _ in pairs]
    model = cgplex.train(images, [labels > 0 for _, labels in pairs], **ENOUGH)
    assert (model.predict(discs(8, count=0)[0].astype(np.uint16) * 4 + 200) > 0).mean() < 0.003
    assert iou(model, [x.astype(np.uint16) * 4 + 200 for x in TEST[0]], TEST[1]) > 0.88


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_thick_objects_are_worked_at_a_smaller_size(task):
    train, test = (scenes(s, size=301, radius=42, count=3) for s in (range(2), [50]))
    model = cgplex.train(*train, task=task, **QUICK)
    assert model.pipeline.shrink > 1
    assert model.evaluate(*test).iou > 0.93


def test_the_search_sees_a_bounded_sample_of_large_images(monkeypatch):
    monkeypatch.setattr(sampling, "PIXELS", 40_000)
    monkeypatch.setattr(sampling, "WHOLE_PIXELS", 10_000)
    monkeypatch.setattr(sampling, "TILE_SIDE", 64)
    monkeypatch.setattr("cgplex.training.ranking.RANKED_PIXELS", 50_000)
    model = cgplex.train(*scenes(range(2), size=400, count=40), task="semantic", **ENOUGH)
    assert model.training["ranked_by"] == "sampled train iou"
    assert iou(model, *scenes([50], size=400, count=40)) > 0.88


def test_own_endpoint_and_fitness():
    @cgplex.endpoint(level=cgplex.Level())
    def filled(foreground, level):
        return ndimage.label(ndimage.binary_fill_holes(foreground > level))[0]

    def right_count(truth, found):
        return 1 / (1 + abs(int(found.max()) - len(np.unique(truth[truth > 0]))))

    model = cgplex.train(*TRAIN, endpoint=filled, fitness=right_count, **ENOUGH)
    assert (model.training["ranked_by"], model.score) == ("train fitness", 1)
    assert model.evaluate(*TRAIN).count_error == 0
    with pytest.raises(CgplexError, match="from 0 to 1"):
        cgplex.train(*TRAIN, fitness=lambda *_: -3, **QUICK)


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_an_ensemble_is_the_vote_of_its_runs(task, tmp_path):
    model = cgplex.train(*TRAIN, task=task, ensemble=True, **QUICK | {"runs": 3})
    trace, last = model.trace(TEST[0][0]), model.pipeline.endpoints[-1]
    majority = sum(trace[name] > 0 for name in last.inputs) >= 2
    assert len(last.inputs) == 3
    assert ((trace["result"] > 0) != majority).mean() < 0.002
    model.save(tmp_path / "model.json")
    assert cgplex.load(tmp_path) == model


def test_a_vote_that_is_worse_than_one_pipeline_is_pointed_out(monkeypatch):
    def blind(space, state):
        return Candidate(replace(plain_threshold(space), endpoints=(nothing,)), 0, ())

    nothing = Step("result", find_endpoint("threshold"), ("grey",), {"level": 254, "bright": True})
    monkeypatch.setattr("cgplex.cgp.candidates.ensemble", blind)
    notes = []
    model = cgplex.train(*TRAIN, task="semantic", ensemble=True, notify=notes.append, **QUICK)
    assert f"`nodes={model.front[-1].nodes}`." in notes[-1]


def test_folds_score_every_image_once_and_leave_the_model_alone():
    model = cgplex.train(*TRAIN, task="semantic", folds=2, **QUICK)
    assert model.pipeline == cgplex.train(*TRAIN, task="semantic", **QUICK).pipeline
    assert model.training["scores"]["folds"]["images"] == 4
    assert (
        0.7 < model.training["scores"]["folds"]["iou"] != model.training["scores"]["train"]["iou"]
    )


def test_folds_are_not_fooled_by_labels_that_cannot_be_learnt():
    shuffled = TRAIN[1][1:] + TRAIN[1][:1]
    scores = cgplex.train(TRAIN[0], shuffled, task="semantic", folds=4, **QUICK).training["scores"]
    assert scores["folds"]["iou"] < scores["train"]["iou"]


@pytest.mark.parametrize("task", ["semantic", "instance", "multiclass"])
def test_a_saved_model_goes_on_evolving_from_where_it_was(task):
    images, labels = zip(*map(coloured if task == "multiclass" else discs, range(5)), strict=True)
    first = cgplex.train(images[:2], labels[:2], task=task, **QUICK)
    still = cgplex.train(images, labels, start=first, generations=0, runs=1)
    assert [str(step) for step in still.pipeline.steps] == [
        str(step) for step in first.pipeline.steps
    ]
    further = cgplex.train(images, labels, start=first, **QUICK)
    assert further.evaluate(images, labels).iou > first.evaluate(images, labels).iou - 0.02


def test_a_model_that_ends_in_components_can_go_on_to_split_objects():
    first = cgplex.train(*TRAIN, endpoint="components", **ENOUGH)
    touching = scenes(range(4), touching=True)
    further = cgplex.train(*touching, start=first, endpoint="watershed", **ENOUGH)
    assert further.evaluate(*touching).ap50 > 0.8 > 0.5 > first.evaluate(*touching).ap50
    with pytest.raises(CgplexError, match="ends in watershed"):
        cgplex.train(*touching, start=further, endpoint="ellipse", **QUICK)


def test_the_papers_preset_uses_its_functions_and_ellipses():
    train = scenes(range(3), size=90, count=2, radius=15)
    model = cgplex.train(
        *train, task="semantic", preset="paper", endpoint="ellipse", generations=300
    )
    assert model.pipeline.endpoints[0].parameters == {"level": 0, "min_axis": 20, "max_axis": 60}
    assert model.settings["runs"] == 1
    assert iou(model, *train) > 0.8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"generation": 3}, "Did you mean 'generations'"),
        ({"time": "soon"}, "`time` takes a duration"),
        ({"time": 5, "generations": 5}, "only one"),
        ({"runs": 0}, "`runs` must be at least 1"),
        ({"selection": "worst"}, "`selection` must be one of"),
        ({"endpoint": "watershd"}, "Did you mean 'watershed'"),
        ({"fix": "level=999"}, "level takes whole numbers 0 to 254"),
        ({"functions": "papr"}, "Did you mean 'paper'"),
        ({"folds": 9}, "`folds=9` needs as many"),
    ],
)
def test_a_wrong_option_is_named(options, cause):
    with pytest.raises(CgplexError, match=cause):
        cgplex.train(*TRAIN, **options)


@pytest.mark.parametrize("tiled", [False, True])
def test_a_class_in_one_image_of_a_hundred_is_learnt(tiled, monkeypatch):
    if tiled:
        monkeypatch.setattr(sampling, "WHOLE_PIXELS", 400)
        monkeypatch.setattr(sampling, "TILE_SIDE", 16)
    images, labels = scenes(range(100), size=48, count=2, noise=3)
    labels = [np.uint8(each > 0) for each in labels]
    images[3][2:9, 2:9], labels[3][2:9, 2:9] = 250, 2
    model = cgplex.train(images, labels, task="multiclass", **QUICK)
    assert model.evaluate(images[3], labels[3]).class_iou["2"] > 0.7


def test_one_image_of_another_depth_trains_and_cross_validates():
    images, labels = scenes(range(60), size=32, count=1)
    images[4] = images[4].astype(np.uint16) * 257
    model = cgplex.train(images, labels, folds=2, **QUICK | {"generations": 5})
    assert model.pipeline.scaling.ranges.keys() == {"uint8", "uint16"}


def test_a_fixed_spacing_is_in_the_images_own_pixels():
    model = cgplex.train(*TRAIN, task="instance", fix="spacing=10", shrink=2, **QUICK)
    assert model.pipeline.endpoints[0].parameters["spacing"] == 10


def test_an_image_that_is_all_ignored_has_no_score():
    masks = [np.uint8(y > 0) for y in TRAIN[1][:3]] + [np.full((64, 64), 9, np.uint8)]
    assert (
        cgplex.train(TRAIN[0], masks, ignore=9, **QUICK).training["scores"]["train"]["images"] == 3
    )


def test_an_operator_that_fails_later_is_blamed_by_name(tmp_path):
    @cgplex.operator
    def cropping(image):
        return image[:50].copy()

    (tmp_path / "set.toml").write_text('operators = ["cropping"]')
    options = QUICK | {"functions": tmp_path / "set.toml", "output": tmp_path / "run", "jobs": 2}
    with pytest.raises(CgplexError, match=r"'cropping'.*same shape.*`resume=True`"):
        cgplex.train(*TRAIN, **options)

    @cgplex.operator
    def cropping(image):  # noqa: F811
        return image.copy()

    assert cgplex.train(*TRAIN, resume=True, **options).score > 0
