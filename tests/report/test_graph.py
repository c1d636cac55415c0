"""Graphs and genomes, read back from the files that are written."""

import base64
import io
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pygraphviz
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from report import builders
from report.builders import BUILT_IN, blobs, chain, random_pipeline

from cgplex import CgplexError
from cgplex.cli import main
from cgplex.model import Model, load
from cgplex.pipeline.file import Row
from cgplex.pipeline.scaling import Scaling
from cgplex.report.graph import to_html, to_svg
from cgplex.report.pictures import as_rgb, as_seen, fitted

SVG = "{http://www.w3.org/2000/svg}"
RNGS = st.integers(0, 2**32).map(np.random.default_rng)


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def thumbnails(svg):
    links = [e.get("{http://www.w3.org/1999/xlink}href") for e in svg.iter(f"{SVG}image")]
    assert all(link.startswith("data:image/") for link in links)
    return [np.array(Image.open(io.BytesIO(base64.b64decode(x.split(",")[1])))) for x in links]


def show(*words):
    return CliRunner().invoke(main, ["show", *map(str, words)])


@pytest.fixture
def saved(tmp_path):
    rng = np.random.default_rng(0)
    small, large = chain(rng, []), random_pipeline(rng, 4)
    Model(large, (Row(0.5, small), Row(0.6, large))).save(tmp_path / "model.json")
    Image.fromarray(blobs(rng, (60, 80))).save(tmp_path / "image.png")
    return tmp_path


@settings(max_examples=10)
@given(rng=RNGS, nodes=st.integers(0, 30))
def test_dot_holds_exactly_the_pipelines_arrows(tmp_path_factory, rng, nodes):
    pipeline, path = random_pipeline(rng, nodes), tmp_path_factory.mktemp("dot") / "graph.dot"
    Model(pipeline).draw(path)
    steps = (*pipeline.steps, *pipeline.endpoints)
    arrows = Counter(map(tuple, pygraphviz.AGraph(str(path)).edges()))
    assert arrows == Counter((source, step.name) for step in steps for source in step.inputs)


@settings(max_examples=10)
@given(rng=RNGS, nodes=st.integers(0, 30))
def test_a_graph_names_every_node_and_parameter_within_a_pages_width(rng, nodes):
    pipeline = random_pipeline(rng, nodes)
    svg = to_svg(pipeline)
    wanted = Counter(step.operator.name for step in pipeline.steps)
    wanted.update(f"{k} = {v}" for step in pipeline.steps for k, v in step.parameters.items())
    assert wanted <= Counter(texts(svg))
    assert float(ElementTree.fromstring(svg).get("width").removesuffix("pt")) < 1100


def test_thumbnails_show_the_input_and_the_outline():
    image = np.full((192, 192), 60, np.uint8)
    image[40:120, 70:160] = 180
    svg = to_svg(chain(np.random.default_rng(0), []), image)
    plane, last = thumbnails(ElementTree.fromstring(svg))
    assert np.array_equal(plane > 127, image > 127)
    rows, columns = np.nonzero(np.ptp(last, axis=2) > 100)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (40, 119, 70, 159)
    assert np.ptp(last[60:100, 90:140], axis=2).max() < 10


@pytest.mark.parametrize("shape", [(1001, 1503), (1600, 900, 3), (3, 4001), (40, 4000)])
def test_a_large_plane_is_averaged_as_in_one_step(shape):
    image = blobs(np.random.default_rng(0), shape)
    image[: shape[0] // 2, : shape[1] // 3] //= 4
    small = fitted(image, 48)
    assert max(small.shape) == 48
    plain = cv2.resize(image, small.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(small, plain).mean() < 1


@pytest.mark.parametrize("shape", [(300, 500, 1), (2500, 4101, 3), (2, 9000, 2), (9000, 1, 5)])
def test_an_image_reduced_in_bands_looks_as_if_it_were_scaled_whole(shape):
    down, across, channel = np.ogrid[: shape[0], : shape[1], : shape[2]]
    image = (500 + 200 * np.sin(down / 90 + channel) + 200 * np.cos(across / 70)).astype("u2")
    scaling = Scaling(shape[2], {"uint16": ((100, 900),) * shape[2]})
    small, plain = as_seen(scaling, image, 200), as_rgb(scaling.apply(image), 200)
    assert small.shape == plain.shape
    assert cv2.absdiff(small, plain).mean() < 1


def test_a_notebook_gets_the_whole_graph_within_its_cell():
    pipeline = random_pipeline(np.random.default_rng(0), 9)
    element = ElementTree.fromstring(to_html(pipeline) + "</img>")
    kind, content = element.get("src").split(",")
    assert (kind, element.get("style")) == ("data:image/svg+xml;base64", "max-width: 100%")
    assert base64.b64decode(content).decode() == to_svg(pipeline)


def test_a_long_title_does_not_stretch_its_thumbnail():
    rng = np.random.default_rng(0)
    pipeline = chain(rng, [], inputs=(replace(builders.GREY, name="a_very_long_name" * 2),))
    images = ElementTree.fromstring(to_svg(pipeline, blobs(rng, (40, 80)))).iter(f"{SVG}image")
    assert [(e.get("width"), e.get("height")) for e in images] == [("96px", "48px")] * 2


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (70, 50)])
def test_every_value_has_a_thumbnail_with_classes_and_shrinking(shape):
    rng = np.random.default_rng(1)
    pipeline = builders.multiclass(rng, {3: "rim", 0xFF8000: "core"}, shrink=3)
    svg = to_svg(pipeline, image := blobs(rng, shape))
    assert len(thumbnails(ElementTree.fromstring(svg))) == len(Model(pipeline).trace(image))
    assert {"class core: part1", "class rim: part2"} <= set(texts(svg))
    assert any("1/3" in text for text in texts(svg))


@pytest.mark.parametrize("name", ["<b>&x;", 'a"]>', r"\N\n\G", "é核", "&#38;", "<!--"])
def test_class_names_stay_text(name, tmp_path):
    pipeline = builders.multiclass(np.random.default_rng(0), {1: name}, nodes=0)
    Model(pipeline).draw(tmp_path / "graph.dot")
    from_dot = pygraphviz.AGraph(str(tmp_path / "graph.dot")).draw(format="svg", prog="dot")
    for svg in (to_svg(pipeline), from_dot):
        assert f"class {name}: part1" in texts(svg)


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<svg"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digr")]
)
def test_each_format(saved, suffix, start):
    plain, full = saved / f"plain.{suffix}", saved / f"full.{suffix}"
    assert show(saved, "-o", plain).exit_code == 0
    result = show(saved, "--image", saved / "image.png", "-o", full)
    assert full.read_bytes().startswith(start)
    assert (full.stat().st_size > plain.stat().st_size + 3000) == (suffix != "dot")
    assert ("cannot hold pictures" in result.stderr) == (suffix == "dot")


@pytest.mark.parametrize("home", ["usual", "unwritable"])
def test_drawing_is_quiet_and_needs_neither_graphviz_nor_the_search(saved, home):
    """Not even for a moment may it touch what other threads share."""
    program = """if True:
        import os, sys, cgplex
        model = cgplex.load(".")
        model.predict("image.png")
        os.dup2 = os.putenv = None
        model.draw("graph.png", "image.png")
        model.draw("graph.pdf")
        assert not {"numba", "cgplex.cgp", "matplotlib"} & sys.modules.keys()
    """
    environment = os.environ | {"PATH": ""}
    if home == "unwritable":
        environment |= dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(saved / "image.png"))
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=saved, env=environment, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_steps_are_printed_for_any_row(saved):
    assert "n4 = " in show(saved).stdout
    assert "result = threshold(grey," in show(saved, "--nodes", 3).stdout


def test_mistakes_name_the_way_out(saved):
    Image.fromarray(blobs(np.random.default_rng(0), (9, 9, 3))).save(saved / "colour.png")
    for words, message in [
        (["-o", saved / "graph.gif"], ".svg, .png, .pdf or .dot"),
        (["--image", saved / "image.png"], "-o graph.svg"),
        (["--image", saved / "gone.png", "-o", saved / "graph.svg"], "gone.png"),
        (["--image", saved / "colour.png", "-o", saved / "graph.svg"], "colour.png"),
        (["--genome"], "genome.json"),
        (["--genome", "--nodes", 2], "--nodes"),
    ]:
        result = show(saved, *words)
        assert isinstance(result.exception, SystemExit)
        assert message in result.stderr
    assert not list(saved.glob("graph.*"))


def test_a_genome_greys_its_inactive_nodes(saved):
    name = next(op.name for op in BUILT_IN if len(op.inputs) == 1)
    common = {"operator": name, "parameters": {}, "genes": [0, 0, 0, 1, 2]}
    nodes = [
        common | {"name": f"g{i}", "inputs": [source], "active": i != 1}
        for i, source in enumerate(["red", "green", "g0"])
    ]
    genome = {
        "inputs": ["red", "green"],
        "nodes": nodes,
        "outputs": ["g2"],
        "endpoint": "threshold",
    }
    (saved / "genome.json").write_text(json.dumps({"version": 1, "genomes": [genome, genome]}))
    assert show(saved / "model.json", "--genome", "-o", saved / "genome.dot").exit_code == 0
    graph = pygraphviz.AGraph(str(saved / "genome.dot"))
    fills = {node: node.attr["fillcolor"] for node in graph.nodes()}
    assert len(fills) == 12
    assert {n for n in fills if fills[n] == fills["1.g1"]} == {"1.g1", "2.g1", "1.green", "2.green"}
    assert f"g0 = {name}(red)\n#   g1 = {name}(green)\n" in show(saved, "--genome").stdout

    nodes[0]["inputs"] = ["g2"]
    (saved / "genome.json").write_text(json.dumps({"version": 1, "genomes": [genome]}))
    assert "earlier inputs" in show(saved, "--genome").stderr


def test_the_graph_never_replaces_the_image_that_it_shows(tmp_path):
    model = load(Path(__file__).parents[1] / "saved_models/version1/semantic")
    (tmp_path / "cell.png").write_bytes(b"the only copy")
    with pytest.raises(CgplexError, match="is the image to show"):
        model.draw(tmp_path / "cell.png", image=tmp_path / "." / "cell.png")
    assert (tmp_path / "cell.png").read_bytes() == b"the only copy"
