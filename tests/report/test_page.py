"""The report's numbers against plain slow versions, and the page in a browser."""

import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report import builders
from report.builders import blobs, chain, random_pipeline

from cgplex.dataset.dataset import Dataset, Sample
from cgplex.endpoints import ENDPOINTS
from cgplex.labels import IGNORE
from cgplex.metrics import headline
from cgplex.model import Model
from cgplex.operators import OPERATORS, Operator
from cgplex.pipeline.file import Row
from cgplex.pipeline.scaling import Scaling
from cgplex.prediction.evaluate import evaluate
from cgplex.report import gallery, pictures
from cgplex.report.bypass import measure_bypass
from cgplex.report.charts import ticks
from cgplex.report.page import write_report
from cgplex.report.run import HistoryRow, TrainingRun

MARKUP = '<img src=x onerror="document.title=1"></script>&amp;'


def sample(name, split, image, labels):
    pair = image[..., None], labels.astype(np.int32)
    return Sample(name, split, *image.shape, 1, int((labels > 0).sum()), 1, name, lambda: pair)


def samples(split, count, shape=(48, 64), name="image"):
    """Masks that follow a threshold of the image, each at a level of its own."""
    rng = np.random.default_rng(count)
    images = [blobs(rng, shape) for _ in range(count)]
    levels = rng.integers(100, 190, count)
    return [
        sample(f"{name}{n}", split, image, (image > level).astype(int))
        for n, (image, level) in enumerate(zip(images, levels, strict=True))
    ]


def make_run(pipeline, given, history=()):
    dataset = Dataset(pipeline.task, tuple(given), pipeline.classes, notes=(MARKUP,))
    splits = {split: dataset.split(split) for split in ("train", "val", "test")}
    scores = {
        split: evaluate([pipeline], part, split, 1)[0] for split, part in splits.items() if part
    }
    command = f"cgplex train '{MARKUP}'"
    return TrainingRun(pipeline, (), {}, {}, dataset, scores, scores, None, history, command, 1)


def page_of(run, folder):
    write_report(run, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def plain_pipeline():
    return chain(np.random.default_rng(0), [])


@settings(max_examples=20)
@given(
    rng=st.integers(0, 2**32).map(np.random.default_rng),
    task=st.sampled_from(["semantic", "instance", "multiclass"]),
    shrink=st.integers(1, 2),
)
def test_bypassing_equals_rewiring_and_running_everything_again(rng, task, shrink):
    if task == "multiclass":
        pipeline = builders.multiclass(rng, {5: "a", 9: "b"}, shrink=shrink)
    else:
        ending = ENDPOINTS["components"] if task == "instance" else None
        pipeline = random_pipeline(rng, 3, ending=ending, task=task, shrink=shrink)
    given = samples("train", 2)

    def score(variant):
        return evaluate([variant], given, "", 1)[0].means[headline(task)]

    def rewired(steps, gone):
        def source(name):
            return gone.inputs[0] if name == gone.name else name

        return tuple(
            replace(s, inputs=tuple(map(source, s.inputs))) for s in steps if s is not gone
        )

    bypass = measure_bypass(pipeline, given)
    assert bypass.score == pytest.approx(score(pipeline))
    for gone in pipeline.steps:
        steps, endpoints = rewired(pipeline.steps, gone), rewired(pipeline.endpoints, gone)
        loss = score(pipeline) - score(replace(pipeline, steps=steps, endpoints=endpoints))
        assert bypass.losses[gone.name] == pytest.approx(loss)


def test_a_large_image_is_sampled_where_it_is_annotated_and_the_page_says_so(tmp_path):
    image = np.zeros((900, 700), np.uint8)
    image[820:860, 20:60] = 255
    costly = Operator(lambda plane: plane.copy(), ("plane",), {}, cost=1e5, reach=0)
    pipeline = chain(np.random.default_rng(0), [costly])
    bypass = measure_bypass(pipeline, [sample("large", "train", image * 0, image > 0)])
    assert bypass.window < 700
    assert bypass.score == 0  # An empty window would score 1.
    page = page_of(make_run(pipeline, [sample("large", "train", image, image > 0)]), tmp_path)
    assert f"a window of at most {bypass.window} × {bypass.window} pixels" in page
    assert "cannot be exported" in page  # A lambda has no source, and the page does without.


def test_huge_images_are_read_only_twice(tmp_path):
    image, reads = np.zeros((2100, 2100), np.uint8), []
    image[-30:, -30:] = 255
    huge = sample("huge", "train", image, image > 0)
    counted = replace(huge, load=lambda: reads.append(1) or huge.load())
    run = make_run(random_pipeline(np.random.default_rng(1), 1), [counted])
    reads.clear()
    page = page_of(run, tmp_path)
    assert len(reads) == 2
    assert "Thumbnails are of a window" in page
    assert "a sample: a window" in page


def test_a_large_image_among_small_ones_is_never_held_at_every_node(tmp_path):
    image = np.zeros((4000, 6000), np.uint8)
    image[100:900, 100:900] = 200
    large = sample("large", "train", image, image > 0)
    pipeline = chain(np.random.default_rng(0), [OPERATORS["invert"]] * 2)
    pipeline = replace(pipeline, scaling=Scaling(1, {"uint8": ((0, 250),)}))
    run = make_run(pipeline, [large, *samples("train", 2)])
    tracemalloc.start()
    try:
        page = page_of(run, tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert page.count("<figure>") == 3
    assert peak < 3 * image.size


def test_a_test_split_that_is_empty_and_left_empty_gives_no_accuracy(tmp_path):
    blank = np.full((48, 64), 90, np.uint8)
    empty = [sample(f"empty{n}", "test", blank, blank * 0) for n in range(2)]
    run = make_run(plain_pipeline(), samples("train", 3) + empty)
    page = page_of(run, tmp_path)
    assert 'class="lead"' not in page
    assert re.search(r"is not known.</b>\s+The test images are all empty", page)
    assert re.search(r"empty images</th>\s+<td>2</td>", page)
    folds = page_of(replace(run, cross_validation=run.scores["train"]), tmp_path)
    assert re.search(r"</b> on\s+3 cross-validated images", folds)


def test_mistakes_have_the_legends_colours():
    truth, found = np.array([[1, 1, 0, 2, IGNORE, 0]]), np.array([[1, 0, 1, 1, 1, 0]])
    picture = pictures.mistakes(np.full((1, 6, 3), 128, np.uint8), truth, found, "multiclass")[0]
    legend = pictures.outcomes("multiclass")
    for pixel, outcome in zip(picture, ["hit", "miss", "false alarm", "wrong class"], strict=False):
        assert np.abs(pixel - np.array(legend[outcome])).max() <= 32
    assert np.ptp(picture[4:]) == 0


@given(st.lists(st.floats(0, 1e5), min_size=1), st.sampled_from([0.001, 1]))
def test_a_few_even_ticks_span_the_values(values, least):
    found = ticks(values, least)
    assert 2 <= len(found) <= 8
    assert found[0] - 1e-4 <= min(values) <= max(values) <= found[-1] + 1e-4
    assert np.diff(found) == pytest.approx(found[1] - found[0])


@pytest.mark.parametrize("splits", [("train",), ("train", "val"), ("train", "test")])
def test_only_held_out_scores_are_the_accuracy_to_expect(tmp_path, splits):
    given = [each for n, split in enumerate(splits, 2) for each in samples(split, n)]
    run = make_run(plain_pipeline(), given)
    page = page_of(run, tmp_path)
    lead = re.findall(r'class="lead">\s*IoU <b>([\d.]+)', page)
    assert lead == ([f"{run.scores['test'].iou:.3f}"] if "test" in splits else [])
    assert ("The accuracy to expect is not known" in page) == ("test" not in splits)


def test_cross_validation_stands_in_for_a_test(tmp_path):
    run = make_run(plain_pipeline(), samples("train", 3))
    folds = replace(run.scores["train"], scores=(run.scores["train"].means | {"iou": 0.123},) * 3)
    page = page_of(replace(run, cross_validation=folds), tmp_path)
    assert re.search(r"<b>0.123</b> on\s+3 cross-validated images", page)


def test_200_images_of_noise_fit_in_5_mb(tmp_path):
    rng = np.random.default_rng(0)
    noise, labels = (
        rng.integers(256, size=(256, 256), dtype=np.uint8),
        rng.integers(2, size=(256, 256)),
    )
    given = [sample(f"image{n}", "train", noise, labels) for n in range(200)]
    page = page_of(make_run(plain_pipeline(), given), tmp_path)
    assert page.count("<figure>") == 200
    assert len(page.encode()) < 5e6


def test_beyond_the_budget_the_worst_are_pictured_and_all_are_listed(monkeypatch):
    monkeypatch.setattr(gallery, "MOST_PIXELS", 4 * 48 * 64)
    entries = gallery.gallery(make_run(plain_pipeline(), samples("train", 5) + samples("test", 3)))
    pictured = {split: [bool(e.picture) for e in part] for split, part in entries.items()}
    assert pictured == {"test": [1, 1, 0], "train": [1, 1, 0, 0, 0]}


def test_the_page_in_a_browser(browser, tmp_path):
    rng = np.random.default_rng(4)
    models = [Model(builders.multiclass(rng, {1: MARKUP, 2: "b"}, n)) for n in (0, 1, 3)]
    rows = tuple(Row(0.3 + 0.1 * n, model.pipeline) for n, model in enumerate(models))
    model = models[1]
    history = [
        HistoryRow(0, 0, ("layer 1", "refine")[g // 5], g, g / 10, g / 10, g % 3) for g in range(10)
    ]
    given = samples("train", 4, name=MARKUP) + samples("test", 3, name="bad\udcff")
    run = make_run(model.pipeline, given, history)
    run = replace(run, front=rows, settings={"functions": MARKUP})
    write_report(run, tmp_path / "report.html")

    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".panel:visible image").count() == len(model.trace(np.zeros((9, 9), "u1")))
    for kind, row in (("circle", 2), ("button", 0), ("circle", 1)):
        page.click(f'{kind}[data-row="{row}"]')
        panel = page.locator(".panel:visible")
        assert panel.locator("pre").text_content() == models[row].to_python()
        steps = (*models[row].pipeline.steps, *models[row].pipeline.endpoints)
        assert {s.name for s in steps} <= set(panel.locator("svg text").all_text_contents())

    expected = sorted((each["iou"], each["name"]) for each in run.scores["train"].images)
    captions = page.locator('[data-split="train"] figcaption').all_text_contents()
    assert captions == [f"{score:.3f} {name}" for score, name in expected]
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 7
    assert page.locator("#history .line").count() == 4
    assert page.locator("#history .legend span").all_text_contents() == ["layer 1", "refine"]
    assert page.locator("#history svg").first.get_by_text("IoU", exact=True).count() == 1
    assert page.locator("#bypass code").count() == model.nodes
    assert run.command in page.inner_text("#settings")
    assert page.title().startswith("cgplex")
    assert not errors
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
