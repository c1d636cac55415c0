import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cgplex
from cgplex.endpoints import ENDPOINTS
from cgplex.operators import OPERATORS
from cgplex.operators.evidence import SUM

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "operators.json").read_text())


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*/model.json")), ids=lambda p: p.parent.name)
def test_a_stored_model_opens_whole_and_gives_the_same_pixels(path, tmp_path):
    model = cgplex.load(path)
    expected = np.asarray(Image.open(path.with_name("expected.png")))
    assert np.array_equal(model.predict(path.with_name("image.png")), expected)
    model.save(tmp_path / "again.json")
    stored, again = (json.loads(file.read_text()) for file in (path, tmp_path / "again.json"))
    assert again == stored | {"version": 2}
    assert cgplex.load(tmp_path / "again.json") == model


def digest(name, parameters):
    operator = {SUM.name: SUM, **ENDPOINTS, **OPERATORS}[name]
    first = np.asarray(Image.open(HERE / "version1/semantic/image.png"))
    planes = (first, first[::-1].copy())[: len(operator.inputs) or 2]
    if operator is SUM:
        parameters = parameters | {"curves": [tuple(map(tuple, c)) for c in parameters["curves"]]}
    return hashlib.sha256(operator.function(*planes, **parameters).tobytes()).hexdigest()[:12]


@pytest.mark.parametrize(("name", "parameters", "expected"), RECORDED)
def test_a_released_operator_keeps_its_pixels(name, parameters, expected):
    assert digest(name, parameters) == expected


def test_every_operator_is_recorded():
    assert {name for name, op in OPERATORS.items() if op.built_in} <= {row[0] for row in RECORDED}
