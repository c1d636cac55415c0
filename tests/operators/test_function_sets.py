import pickle

import numpy as np
import pytest

import cgplex
from cgplex import CgplexError, Range
from cgplex.cgp.function_set import load_function_set
from cgplex.operators import OPERATORS, find
from cgplex.pipeline.plugins import load_plugin


def test_the_papers_set_has_42_functions_with_kernels_up_to_31():
    paper = load_function_set("paper")
    assert len(paper.weights) == 42
    assert paper.values(find("erode"), "radius") == tuple(range(1, 16))
    assert paper.values(find("erode"), "shape") == ("ellipse", "cross", "square")


def test_the_fast_set_is_cheap_whatever_its_parameters():
    fast = load_function_set("fast")
    for operator in fast.weights:
        largest = {name: fast.values(operator, name)[-1] for name in operator.parameters}
        assert operator.cost_of(largest) < 1


def test_a_users_file_extends_weighs_and_limits(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        '\ufeffextends = "fast"\r\noperators = ["Canny"]\r\nwithout = ["erode"]\r\n'
        "[weights]\r\nsobel = 5\r\n[limits]\r\ndilate.radius = [2, 4]\r\n"
    )
    mine = load_function_set(path)
    assert (mine.weights[find("canny")], mine.weights[find("sobel")]) == (1, 5)
    assert find("erode") not in mine.weights
    assert mine.values(find("dilate"), "radius") == (2, 3, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('operators = ["erdoe"]', "Did you mean 'erode'"),
        ('operator = ["erode"]', "Did you mean 'operators'"),
        ("operators = []", "no operators"),
        ('operators = "erode"', "list of names"),
        ("operators = [", "mine.toml"),
        ("[weights]\nerode = -1", "positive"),
        ('operators = ["erode"]\n[limits]\nradius = [500, 600]', "erode.radius"),
        ('operators = ["erode"]\n[limits]\nradios = [1, 2]', "Did you mean 'radius'"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(CgplexError, match=cause) as error:
        load_function_set(tmp_path / "mine.toml")
    assert "mine.toml" in str(error.value)


def writes(image):
    image += 1
    return image


def floats(image):
    return image / 2


def crops(image):
    return image[1:]


def needs_neighbours(image):
    return image + image[1, 1]


def is_random(image):
    return image ^ np.random.default_rng().integers(256, size=image.shape, dtype=np.uint8)


def erode(image):
    return image.copy()


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (writes, "wrote to its input"),
        (floats, "float64, not uint8"),
        (crops, "same shape"),
        (needs_neighbours, "1x1 image, raised IndexError"),
        (is_random, "two different results"),
        (erode, "built in"),
    ],
)
def test_a_faulty_operator_is_refused_when_registered(function, cause):
    before = dict(OPERATORS)
    with pytest.raises(CgplexError, match=cause):
        cgplex.operator(function)
    assert before == OPERATORS


def test_a_reach_that_is_too_short_is_refused():
    with pytest.raises(CgplexError, match="declared reach"):

        @cgplex.operator(reach=0, steps=Range(1, 3))
        def slide(image, steps):
            return np.roll(image, steps, axis=1)


def test_a_plugin_joins_the_default_set_and_survives_pickling(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import cgplex\n@cgplex.operator(by=cgplex.Range(2, 4), reach=lambda by: 0)\n"
        "def dim(image, by):\n    return image // by\n"
    )
    load_plugin(tmp_path / "mine.py")
    assert find("dim") in load_function_set("default").weights
    assert find("dim") not in load_function_set("paper").weights
    assert pickle.loads(pickle.dumps(find("dim"))).function(np.uint8([[9]]), by=3) == 3
