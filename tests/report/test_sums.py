"""Pipelines with sums: their page, their losses, their text, and cropped thumbnails."""

import json
from collections import Counter
from dataclasses import replace
from itertools import combinations, groupby
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from report.builders import blobs, chain, one_term, random_sums, sum_of

import cgplex
from cgplex.cli import main
from cgplex.dataset.dataset import Sample
from cgplex.metrics import headline
from cgplex.model import Model
from cgplex.pipeline.file import Row
from cgplex.pipeline.graph import Step, join
from cgplex.pipeline.losses import losses_of
from cgplex.pipeline.wording import Wording
from cgplex.prediction.evaluate import evaluate
from cgplex.report.bypass import measure_bypass, measure_losses
from cgplex.report.graph import to_svg
from cgplex.report.thumbnails import AGAINST, FOR, find_window, make_thumbnails

SVG = "{http://www.w3.org/2000/svg}"
RNGS = st.integers(0, 2**32).map(np.random.default_rng)
TASKS = st.sampled_from(["semantic", "instance", "multiclass"])
RISING = (0, -2040), (255, 2040)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def squeezed(*parts):
    """Without the spaces, where lines may break."""
    return "".join(parts).replace(" ", "")


def sums_of(pipeline):
    return [step for step in pipeline.steps if step.is_sum]


def own_samples(pipeline, rng, count=2):
    """Labelled by the pipeline itself, and with a corner of foreground, so that scores vary."""
    samples = []
    for number in range(count):
        image = blobs(rng, (45, 62, pipeline.scaling.channels))
        found = Model(pipeline).predict(image).astype(np.int32)
        labels = {"semantic": found // 255, "instance": found, "multiclass": found // 5}
        pair = image, labels[pipeline.task]
        pair[1][:4, :4], pair[1][-4:, -4:] = 1, 1 + (pipeline.task != "semantic")
        samples.append(Sample(f"{number}", "train", 45, 62, 3, 1, 1, "", lambda pair=pair: pair))
    return samples


def score(pipeline, samples):
    return evaluate([pipeline], samples, "", 1)[0].means[headline(pipeline.task)]


def exchanged(pipeline, step):
    return replace(
        pipeline, steps=tuple(step if s.name == step.name else s for s in pipeline.steps)
    )


@settings(max_examples=12)
@given(rng=RNGS, task=TASKS, shrink=st.integers(1, 2))
def test_a_terms_loss_is_that_of_deleting_it_and_running_everything_again(rng, task, shrink):
    pipeline = random_sums(rng, task, shrink=shrink)
    samples = own_samples(pipeline, rng)
    losses, whole = measure_losses(pipeline, samples), score(pipeline, samples)
    assert json.loads(json.dumps(losses, allow_nan=False)) == losses
    assert losses["score"] == pytest.approx(whole, abs=1e-4)
    for step in sums_of(pipeline):
        terms = list(zip(step.inputs, step.parameters["curves"], strict=True))
        for index, loss in enumerate(losses["terms"][step.name]):
            rest = terms[:index] + terms[index + 1 :]
            less = exchanged(pipeline, sum_of(step.name, rest, step.parameters["bias"], step.scale))
            assert loss == pytest.approx(whole - score(less, samples), abs=1e-4)


@settings(max_examples=12)
@given(rng=RNGS, task=TASKS)
def test_bypassing_equals_a_straight_curve_at_the_nodes_own_scale(rng, task):
    pipeline = random_sums(rng, task)
    samples, straight = own_samples(pipeline, rng, 1), ((0, -2048), (255, 2032))
    bypass = measure_bypass(pipeline, samples)
    for step in pipeline.steps:
        handing_on = sum_of(step.name, [(step.inputs[0], straight)], scale=step.scale)
        loss = score(pipeline, samples) - score(exchanged(pipeline, handing_on), samples)
        assert bypass.losses[step.name] == pytest.approx(loss)


def test_a_term_without_which_a_users_operator_fails_has_no_loss():
    @cgplex.operator
    def needs_contrast(image):
        if (image == 128).all():
            raise ValueError("flat")
        return image.copy()

    rng, pipeline = np.random.default_rng(0), one_term([], RISING)
    last = Step("last", cgplex.operators.find("needs_contrast"), ("total",), {})
    end = replace(pipeline.endpoints[0], inputs=("last",))
    pipeline = replace(pipeline, steps=(*pipeline.steps, last), endpoints=(end,))
    model = Model(
        pipeline, training={"losses": measure_losses(pipeline, own_samples(pipeline, rng))}
    )
    assert model.training["losses"]["terms"] == {"total": [None]}
    assert "(fails)" in str(model)
    assert "fails without it" in texts(model._repr_svg_())


def test_stored_losses_show_for_the_measured_pipeline_alone(tmp_path):
    rng = np.random.default_rng(3)
    pipeline = random_sums(rng)
    last = pipeline.steps[-1]
    other = exchanged(pipeline, replace(last, parameters={**last.parameters, "bias": 999}))
    losses = measure_losses(pipeline, own_samples(pipeline, rng))
    losses["terms"][last.name][0] = 0.4321
    Model(pipeline, (Row(0.1, other), Row(0.2, pipeline)), {}, {"losses": losses}).save(
        tmp_path / "model.json"
    )
    model = cgplex.load(tmp_path)

    def shown(model):
        for name in ("graph.svg", "graph.dot"):
            model.draw(tmp_path / name)
        files = [(tmp_path / name).read_text("utf-8") for name in ("graph.svg", "graph.dot")]
        return [
            "worth 0.432 IoU" in each for each in (*files, model._repr_svg_())
        ], "(0.432)" in str(model)

    assert shown(model) == shown(model.front[1]) == ([True] * 3, True)
    assert model._repr_html_() != Model(pipeline)._repr_html_()
    assert CliRunner().invoke(main, ["show", str(tmp_path)]).stdout == f"{model}\n"
    assert shown(model.front[0]) == ([False] * 3, False)
    for damaged in (7, [1], losses | {"score": "high"}, losses | {"terms": {last.name: []}}):
        assert str(replace(model, training={"losses": damaged})) == str(Model(pipeline))
    assert measure_losses(chain(rng, []), []) == {}


@settings(max_examples=10)
@given(rng=RNGS, task=TASKS)
def test_the_text_has_a_line_for_each_step_and_term_and_no_curve(rng, task):
    pipeline = random_sums(rng, task)
    text = str(Model(pipeline))
    terms = sum(len(step.inputs) for step in sums_of(pipeline))
    values = len(pipeline.inputs) + pipeline.nodes + len(pipeline.endpoints)
    assert len(text.splitlines()) == 1 + values + terms + bool(pipeline.values)
    assert text.isascii() and "((" not in text


@settings(max_examples=12)
@given(
    rng=RNGS,
    task=TASKS,
    layers=st.lists(st.integers(2, 8), min_size=1, max_size=3),
    pictured=st.booleans(),
)
def test_a_page_holds_every_step_once_and_every_term(rng, task, layers, pictured):
    pipeline = random_sums(rng, task, layers)
    losses = losses_of(pipeline, measure_losses(pipeline, own_samples(pipeline, rng, 1)))
    svg = to_svg(pipeline, blobs(rng, (40, 50, 3)) if pictured else None, losses)
    words, root = squeezed(*texts(svg)), ElementTree.fromstring(svg)
    for step in (*pipeline.steps, *pipeline.endpoints):
        title = Wording(pipeline).phrase(step) if step.is_sum else step.operator.name
        assert words.count(squeezed(f"{step.name}: {title}")) >= 1
    titles = Counter(t.split(":")[0] for t in texts(svg) if t.startswith("n") and ":" in t[:4])
    assert set(titles) == {step.name for step in pipeline.steps}
    sentences = [each for step in sums_of(pipeline) for each in Wording(pipeline).sentences(step)]
    assert all(squeezed(*each) in words for each in sentences)
    assert sum(text.startswith("worth ") and text[6] in "-01" for text in texts(svg)) == len(
        sentences
    )
    assert sum(e.get("stroke-width") == "1.3" for e in root.iter(f"{SVG}path")) == len(sentences)
    pictures = len(list(root.iter(f"{SVG}image")))
    assert pictures > pipeline.nodes + len(sentences) if pictured else pictures == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("task", "layers"), [("semantic", (8, 4, 3)), ("instance", (4, 3))])
def test_a_usual_model_fits_a_page_and_nothing_overlaps(browser, tmp_path, task, layers, seed):
    rng = np.random.default_rng(seed)
    pipeline = random_sums(rng, task, layers)
    losses = losses_of(pipeline, measure_losses(pipeline, own_samples(pipeline, rng, 1)))
    svg = to_svg(pipeline, blobs(rng, (50, 50, 3)), losses)
    width, height = (float(ElementTree.fromstring(svg).get(k)[:-2]) for k in ("width", "height"))
    assert max(width, height / 2**0.5) < 1300
    page = browser.new_page()
    page.set_content(svg)
    boxes = page.evaluate(
        "[...document.querySelectorAll('text, image')].map(e => e.getBBox())"
        ".map(b => [b.x + 1, b.y + 1.5, b.x + b.width - 1, b.y + b.height - 1.5])"
    )
    for a, b in combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_a_curve_is_drawn_as_its_knots():
    knots = (20, -768), (60, 384), (220, 0)
    root = ElementTree.fromstring(to_svg(one_term([], knots)))
    (path,) = [e.get("d") for e in root.iter(f"{SVG}path") if e.get("stroke-width") == "1.3"]
    points = np.array(path.strip("M").replace("C", " ").replace(",", " ").split(), float)
    x, y = (points.reshape(-1, 2)[::3] - points[:2]).T
    assert x / x[-1] == pytest.approx([0, 0.2, 1], abs=0.01)
    assert y == pytest.approx([0, -30, -20], abs=0.1)


@pytest.mark.parametrize("voters", [1, 2])
def test_each_classs_sums_stay_together(voters):
    rng, classes = np.random.default_rng(0), ("a", "b", "c")
    members = [random_sums(rng, "multiclass", (2, 2), classes=classes) for _ in range(voters)]
    svg = to_svg(join(members, "vote") if voters > 1 else members[0])
    found = [e for e in ElementTree.fromstring(svg).iter(f"{SVG}text") if "evidence for" in e.text]
    downwards = [e.text[-1] for e in sorted(found, key=lambda e: float(e.get("y")))]
    assert [(name, len(list(run))) for name, run in groupby(downwards)] == [
        (c, 2) for c in classes
    ] * voters


def test_a_long_chain_as_a_term_is_folded():
    svg = to_svg(one_term([("sobel", {})] * 30, RISING), np.zeros((9, 9), np.uint8))
    assert sum(text.endswith(": sobel") for text in texts(svg)) == 30
    assert float(ElementTree.fromstring(svg).get("height")[:-2]) < 1400


@pytest.mark.parametrize("name", ["<b>&x;", 'a"]>', r"\N\n\G", "é核", "&#38;", "<!--", "w" * 300])
def test_class_names_stay_text(name, tmp_path, capfd):
    pipeline = random_sums(np.random.default_rng(0), "multiclass", (2,), classes=(name,))
    Model(pipeline).draw(tmp_path / "graph.dot")
    from_dot = pygraphviz.AGraph(str(tmp_path / "graph.dot")).draw(format="svg", prog="dot")
    assert squeezed("evidence for class", name) in squeezed(*texts(to_svg(pipeline)))
    assert squeezed("evidence for class", name[:20]) in squeezed(*texts(from_dot))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (70, 50)])
def test_each_format_is_written_quietly(tmp_path, capfd, shape):
    rng = np.random.default_rng(1)
    model, image = Model(random_sums(rng, "instance", (3,), shrink=2)), blobs(rng, (*shape, 3))
    for suffix, start in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<svg", "dot": b"di"}.items():
        model.draw(tmp_path / f"graph.{suffix}", image)
        assert (tmp_path / f"graph.{suffix}").read_bytes().startswith(start)
    steps = (*model.pipeline.steps, *model.pipeline.endpoints)
    arrows = Counter(map(tuple, pygraphviz.AGraph(str(tmp_path / "graph.dot")).edges()))
    assert arrows == Counter((source, step.name) for step in steps for source in step.inputs)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("place", [(700, 1501), (4, 4), (1195, 300)])
def test_a_small_object_is_seen_in_one_place_at_every_scale(place):
    y, x = np.ogrid[:1200, :1600]
    image = np.uint8(np.hypot(y - place[0], x - place[1]) < 5) * 255
    shown = make_thumbnails(one_term([("median", {"radius": 1})], RISING, scale=2), image)
    spot, coarse = shown.values["grey"] > 127, shown.values["n1"] > 127
    assert spot.sum() > 150
    assert np.allclose(np.argwhere(spot).mean(0), np.argwhere(coarse).mean(0), atol=2)
    for picture in (shown.terms["total", 0], shown.values["total"]):
        assert np.allclose(picture[tuple(np.argwhere(spot).mean(0).astype(int))], FOR, atol=12)
        assert np.allclose(np.median(picture, (0, 1)), AGAINST, atol=12)
    caption = texts(to_svg(chain(np.random.default_rng(0), []), image))[0]
    assert caption.startswith("Thumbnails show")


def test_only_thin_things_are_cropped_and_where_most_of_them_are():
    labels = np.zeros((900, 900), np.uint8)
    assert find_window(labels) is find_window(labels + 1) is None
    labels[50:54, 50:54] = labels[600:680:8, 300:380] = 1
    assert labels[find_window(labels)].sum() == 800
    labels[100:500, 400:800] = 1
    assert find_window(labels) is None


@pytest.mark.parametrize("fillers", [0, 280])
def test_a_genome_shows_sums_and_scales(tmp_path, fillers):
    def node(name, operator, inputs, **parameters):
        stored = {"name": name, "operator": operator, "inputs": inputs, "parameters": parameters}
        return stored | {"active": True, "genes": list(range(100, 104 + len(inputs)))}

    nodes = [node(f"g{n}", "smooth", ["grey"], radius=2 + n, scale=2) for n in range(12)]
    nodes.append(node("g12", "add_curves", [each["name"] for each in nodes], bias=-40))
    nodes += [node(f"g{13 + n}", "invert", ["grey"]) | {"active": False} for n in range(fillers)]
    genome = {"inputs": ["grey"], "nodes": nodes, "outputs": ["g12"], "endpoint": "threshold"}
    (tmp_path / "genome.json").write_text(json.dumps({"version": 1, "genomes": [genome]}))
    words = ["show", str(tmp_path), "--genome"]
    text = CliRunner().invoke(main, words).stdout
    assert "g0 = smooth(grey, radius=2, scale=2)" in text and "g10, g11, bias=-40)" in text
    assert CliRunner().invoke(main, [*words, "-o", str(tmp_path / "genome.svg")]).exit_code == 0
    drawn = texts(svg := (tmp_path / "genome.svg").read_text("utf-8"))
    assert float(ElementTree.fromstring(svg).get("height")[:-2]) < 1400
    assert ("#   g13 to g292 = invert(grey)" in text) == bool(fillers)
    assert (squeezed("g13 to g292: invert") in squeezed(*drawn)) == bool(fillers)
    assert drawn.count("scale = 2") == 12 and "bias = -40" in drawn
    assert squeezed(str(nodes[12]["genes"])) in squeezed(*drawn)
    assert max(map(len, drawn[1:])) < 30
