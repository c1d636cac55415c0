"""Phrases and sentences against what the operators and curves really do."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report import builders
from report.builders import BUILT_IN, blobs, one_term, random_sums, sum_of

import cgplex
from cgplex.endpoints import ENDPOINTS
from cgplex.model import Model
from cgplex.operators import OPERATORS
from cgplex.operators.evidence import curve_table
from cgplex.pipeline.graph import Step, join
from cgplex.pipeline.wording import Wording

RISING, FALLING = ((0, -2040), (255, 2040)), ((0, 2040), (255, -2040))
SIDE = 240
Y, X = np.mgrid[:SIDE, :SIDE] - SIDE // 2
NOISE = np.random.default_rng(0).integers(2, size=(SIDE, SIDE)) > 0


def sentence(pipeline):
    return str(Wording(pipeline).sentences(pipeline.steps[-1])[0])


def size_in(words):
    return int(re.search(r"(\d+) pixel", words.replace(",", ""))[1])


def evidence(pipeline, bright):
    """In the middle of an image that is bright, by a share or wholly, where it is told to be."""
    image = np.broadcast_to(70 + 100 * np.asarray(bright, float), Y.shape).astype(np.uint8)
    return int(Model(pipeline).trace(image)["total"][(SIDE // 2 // pipeline.shrink,) * 2])


def bar(width):
    return (-(width // 2) <= X) & (width - width // 2 > X)


def disc(width):
    return np.hypot(Y, X) < width / 2


def test_the_sentence_of_a_ridge():
    pipeline = one_term([("dark_ridges", {"sigma": 1.34})], RISING, scale=2)
    assert sentence(pipeline) == "dark lines about 8 pixels wide count for"
    assert "#   n1  dark lines about 8 pixels wide count for\n" in str(Model(pipeline))


@settings(max_examples=400)
@given(seed=st.integers(0, 2**32), most=st.sampled_from([6, 1500]), ordered=st.booleans())
def test_a_verdict_holds_of_the_curves_whole_table(seed, most, ordered):
    rng = np.random.default_rng(seed)
    greys, heights = np.array(builders.curve(rng, most)).T
    if ordered:
        heights = np.sort(heights)[:: rng.choice([1, -1])] + rng.integers(-300, 300, len(greys))
    knots = tuple(zip(greys.tolist(), heights.tolist(), strict=True))
    verdict = sentence(one_term([("sobel", {})], knots)).removeprefix("sharp edges ")
    table = curve_table(knots).astype(int)
    changes, span = np.triu(table[None] - table[:, None]), np.ptp(table)
    rise, fall = changes.max(), -changes.min()
    if turn := re.fullmatch(r"count (most|least) at grey (\d+)", verdict):
        table, at = table * (1 if turn[1] == "most" else -1), int(turn[2])
        assert table[at] == table.max()
        assert table[at] - max(table[:at].min(), table[at:].min()) > span / 3
    else:
        assert {
            "hardly count": span < 16,
            "count for": rise == span and fall <= span / 10,
            "count against": fall == span and rise <= span / 10,
            "mostly count for": rise == span and fall <= span / 3,
            "mostly count against": fall == span and rise <= span / 3,
            "count both ways": min(rise, fall) > span / 3,
        }[verdict]


# For the words that a sentence starts with, scenes with and without that thing, given its size.
SCENES = {
    "dark lines about": lambda n: (~bar(n), bar(n)),
    "bright lines about": lambda n: (bar(n), ~bar(n)),
    "straight dark lines under": lambda n: (~bar(n // 2), ~bar(n + 8)),
    "straight bright lines under": lambda n: (bar(n // 2), bar(n + 8)),
    "dark things under": lambda n: (~bar(n - 4), ~bar(n + 4)),
    "bright things under": lambda n: (bar(n - 4), bar(n + 4)),
    "bright spots about": lambda n: (disc(n), disc(6 * n)),
    "dark spots about": lambda n: (~disc(n), ~disc(6 * n)),
    "places brighter than the mean within": lambda n: (bar(n), bar(2 * n + 8)),
    "places darker than the mean within": lambda n: (~bar(n), ~bar(2 * n + 8)),
    "places that stand out as bright within": lambda n: (bar(n), bar(2 * n + 8)),
    "places that stand out as dark within": lambda n: (~bar(n), ~bar(2 * n + 8)),
    "places among the brightest within": lambda n: (bar(n), ~bar(n)),
    "places among the darkest within": lambda n: (~bar(n), bar(n)),
    "finely textured patches of": lambda n: (NOISE & disc(n), NOISE & ~disc(2 * n)),
    "smooth patches of": lambda n: (NOISE & ~disc(2 * n), NOISE & disc(n)),
    "patches rough at a grain of up to": lambda n: (X // (n // 2) % 2, X / SIDE + 0.5),
    "patches smooth at a grain of up to": lambda n: (X / SIDE + 0.5, X // (n // 2) % 2),
    "edges that run one way over": lambda n: (X // 4 % 2, (X // 4 + Y // 4) % 2),
    "edges blurred over up to": lambda n: ((X / n + 0.5).clip(0, 1), X / SIDE + 0.5),
    "places with an edge within": lambda n: (n - 3 < X, n + 3 < X),
    "places with no edge within": lambda n: (n + 3 < X, n - 3 < X),
    "places with something bright all round within": lambda n: (~disc(n), ~disc(2 * n + 8)),
    "places with nothing bright within": lambda n: (~disc(2 * n + 8), ~disc(n)),
    "places with something dark all round within": lambda n: (disc(n), disc(2 * n + 8)),
    "places with nothing dark within": lambda n: (disc(2 * n + 8), disc(n)),
    "places over": lambda n: (bar(2 * n + 8), bar(2 * n - 4)),
    "bright stripes": lambda n: (np.cos(2 * np.pi * X / n) > 0, np.cos(2 * np.pi * Y / n) > 0),
    "bright areas, shrunk by": lambda n: (-n - 4 < X, -n + 4 < X),
    "bright areas, grown by": lambda n: (n - 4 < X, n + 4 < X),
    "dark areas, shrunk by": lambda n: (-n - 4 > X, -n + 4 > X),
    "dark areas, grown by": lambda n: (-n + 4 < X, -n - 4 < X),
    "bright areas, without parts under": lambda n: (bar(n + 4), bar(n - 4)),
    "dark areas, without parts under": lambda n: (~bar(n + 4), ~bar(n - 4)),
    "bright areas, bridged over gaps under": lambda n: (~bar(n - 4), ~bar(n + 4)),
    "dark areas, bridged over gaps under": lambda n: (bar(n - 4), bar(n + 4)),
    "bright areas, cleared of specks under": lambda n: (bar(n + 4), bar(n - 4)),
    "dark areas, cleared of specks under": lambda n: (~bar(n + 4), ~bar(n - 4)),
    "bright areas, smoothed over": lambda n: (~bar(n // 2), ~bar(n + 4)),
    "dark areas, smoothed over": lambda n: (bar(n // 2), bar(n + 4)),
    "bright areas, without regions of under": lambda n: (disc(1.3 * n**0.5), disc(n**0.5)),
    "bright areas, with holes of up to": lambda n: (~disc(n**0.5), ~disc(1.3 * n**0.5)),
}
KERNEL = {"radius": 7, "shape": "octagon"}
SIZED = {
    **{name: {"sigma": 2.0} for name in ("dark_ridges", "bright_ridges")},
    **{name: {"length": 16, "width": 6} for name in ("dark_lines", "bright_lines")},
    **{name: {"radius": 9, "floor": 8} for name in ("absorbance", "standardise", "local_range")},
    **{name: {"radius": 6, "gain": 2} for name in ("spots", "local_contrast", "texture", "edges")},
    **{name: {"length": 14} for name in ("bright_around", "dark_around")},
    **{name: {"radius": 6} for name in ("coherence", "even_out", "smooth", "box_blur", "gaussian")},
    **dict.fromkeys(("top_hat", "black_hat", "gradient", "erode", "dilate"), KERNEL),
    **dict.fromkeys(("opening", "closing"), KERNEL),
    "gaussian_ratio": {"radius": 4},
    "roughness": {"grain": 3, "radius": 9},
    "gabor": {"wavelength": 6, "angle": 0},
    "cores": {"level": 120, "depth": 9},
    "remove_small": {"level": 120, "min_area": 400},
    "fill_small_holes": {"level": 120, "max_area": 400},
}


@pytest.mark.parametrize(("scale", "shrink"), [(1, 1), (2, 1), (1, 2)])
@pytest.mark.parametrize("knots", [RISING, FALLING], ids=["rising", "falling"])
@pytest.mark.parametrize("name", SIZED)
def test_a_thing_of_the_stated_size_counts_as_stated(name, knots, scale, shrink):
    pipeline = one_term([(name, SIZED[name])], knots, scale, shrink)
    words = sentence(pipeline)
    (scenes,) = [scenes for start, scenes in SCENES.items() if words.startswith(start)]
    present, absent = (evidence(pipeline, scene) for scene in scenes(size_in(words)))
    assert present > absent if words.endswith("count for") else present < absent, words


@pytest.mark.parametrize("scale", [1, 2, 4])
@pytest.mark.parametrize(
    ("name", "parameters", "scene"),
    [("bright_ridges", {"sigma": 2.0}, bar), ("spots", {"radius": 4, "gain": 1}, disc)],
)
def test_about_a_size_means_more_than_at_a_third_or_thrice_of_it(name, parameters, scene, scale):
    pipeline = one_term([(name, parameters)], RISING, scale)
    size = size_in(sentence(pipeline))
    small, stated, large = (evidence(pipeline, scene(n)) for n in (size // 3, size, 3 * size))
    assert small < stated > large


@pytest.mark.parametrize("operator", BUILT_IN, ids=lambda op: op.name)
def test_a_step_that_is_said_to_keep_its_inputs_meaning_does(operator):
    middle = {key: p.values[len(p.values) // 8] for key, p in operator.parameters.items()}
    middle |= {key: 170 for key in ("level", "seed_level") if key in middle}
    pipeline = one_term([(operator.name, middle)], RISING)
    assert not {*"{}[]|"} & {
        *sentence(pipeline),
        *sentence(one_term([(operator.name, middle)], FALLING)),
    }
    assert operator.phrase_of(middle)
    if sentence(pipeline).startswith("bright areas, "):
        image = blobs(np.random.default_rng(0), (120, 120))
        found = Model(pipeline).trace(image)["n1"]
        assert np.corrcoef(image.ravel(), found.ravel())[0, 1] > 0.25


@pytest.mark.parametrize(
    ("name", "parameters", "words", "more", "less"),
    [
        ("maximum", {}, "places bright in a or b", (200, 50), (50, 50)),
        ("minimum", {}, "places bright in both a and b", (200, 200), (200, 50)),
        ("multiply", {}, "places bright in both a and b", (200, 200), (200, 50)),
        ("subtract", {}, "places brighter in a than in b", (200, 50), (200, 200)),
        ("difference", {"gain": 1}, "places brighter in a than in b", (90, 50), (50, 90)),
        ("ratio", {}, "places bright in a relative to b", (60, 50), (160, 200)),
        ("similarity", {}, "places where a and b agree", (50, 50), (200, 50)),
        ("blend", {"weight": 0.4}, "places bright in a and in b", (200, 200), (200, 50)),
        ("blend", {"weight": -0.4}, "places bright in a and dark in b", (200, 50), (200, 200)),
    ],
)
def test_a_phrase_of_two_planes_names_them_the_right_way_round(name, parameters, words, more, less):
    step = Step("n1", OPERATORS[name], ("a", "b"), parameters)
    assert Wording(one_term([], RISING)).phrase(step) == words
    high, low = (
        step.operator.function(*(np.full((5, 5), grey, np.uint8) for grey in greys), **parameters)
        for greys in (more, less)
    )
    assert (high > low).all()


def test_a_sentence_says_where_it_looks_and_keeps_to_the_bright_end_where_it_must():
    ridges, smooth = ("dark_ridges", {"sigma": 1.0}), ("smooth", {"radius": 2})
    for branch, words in [
        ([], "dark areas count for"),
        ([("invert", {}), smooth], "bright areas, smoothed over 5 pixels, count for"),
        ([smooth, ridges], "in n1, dark lines about 3 pixels wide count against"),
        ([("fill_holes", {"level": 9})], "bright areas, with holes filled, count against"),
    ]:
        assert sentence(one_term(branch, FALLING)) == words


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), task=st.sampled_from(["instance", "multiclass"]))
def test_each_layer_is_evidence_for_its_own_target(seed, task):
    pipeline = random_sums(np.random.default_rng(seed), task, layers=(3, 3, 3))
    names = ["the foreground", "the cores"] if task == "instance" else ["class rim", "class core"]
    phrases = [Wording(pipeline).phrase(step) for step in pipeline.steps if step.is_sum]
    assert phrases == [f"evidence for {name}" for name in names] * 3


def test_evidence_that_is_turned_over_is_not_said_to_be_for():
    plain = one_term([], RISING)
    inverted = Step("next", OPERATORS["invert"], ("total",), {})
    dark = Step("result", ENDPOINTS["threshold"], ("total",), {"level": 99, "bright": False})
    for more, end, relation in [
        ((sum_of("next", [("total", FALLING)]),), builders.threshold("next"), "against"),
        ((inverted,), builders.threshold("next"), "about"),
        ((), dark, "against"),
    ]:
        pipeline = replace(plain, steps=plain.steps + more, endpoints=(end,))
        assert Wording(pipeline).phrase(plain.steps[0]) == f"evidence {relation} the foreground"


def test_an_ensembles_sums_know_their_member_and_class():
    rng = np.random.default_rng(0)
    pipeline = join([random_sums(rng, "multiclass", layers=(2,)) for _ in range(2)], "vote")
    targets = [Wording(pipeline).target_of(step) for step in pipeline.steps if step.is_sum]
    assert targets == [(f"class {name}", n) for n in (1, 2) for name in ("rim", "core")]


def test_a_users_operator_may_have_a_phrase_and_needs_none():
    @cgplex.operator(side=cgplex.Range(2, 9), phrase="{image}, [blurred] along {side:px}")
    def worded(image, side):
        return image.copy()

    @cgplex.operator
    def wordless(image):
        """Keeps {braces} and [brackets]."""
        return image.copy()

    pipeline = one_term([("wordless", {}), ("worded", {"side": 3})], FALLING, scale=4)
    assert sentence(pipeline) == "low values of n1, blurred along 12 pixels, count for"
    assert Wording(pipeline).phrase(pipeline.steps[0]) == "Keeps {braces} and [brackets]"


@pytest.mark.parametrize("phrase", ["{sied:px}", "{side:pixels}", "{", "[a|{b}]", 3, "{image:px}"])
@pytest.mark.parametrize("register", [cgplex.operator, cgplex.endpoint])
def test_a_slip_in_a_phrase_is_named_at_once(register, phrase):
    def own(image, side):
        return image.copy()

    with pytest.raises(cgplex.CgplexError, match=r"'own': its phrase .*image, side in braces"):
        register(side=cgplex.Range(2, 9), phrase=phrase)(own)
