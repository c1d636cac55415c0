"""What every operator promises, whatever its parameters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report.builders import fitted
from scipy import ndimage

from cgplex.endpoints import ENDPOINTS
from cgplex.operators import OPERATORS

EVERY = [op for op in (*OPERATORS.values(), *ENDPOINTS.values()) if op.built_in and op.inputs]
LOCAL = [op for op in EVERY if op.reach is not None]


def draw_call(data, operator, shape):
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    planes = []
    for _ in operator.inputs:
        field = ndimage.gaussian_filter(rng.normal(size=shape), data.draw(st.sampled_from([0, 4])))
        planes.append((128 + 70 * field / (field.std() + 1e-9)).clip(0, 255).astype(np.uint8))
    values = {key: data.draw(st.sampled_from(p.values)) for key, p in operator.parameters.items()}
    return planes, values | fitted(operator, values)


@pytest.mark.parametrize("operator", EVERY, ids=lambda op: op.name)
@settings(max_examples=15)
@given(data=st.data())
def test_any_size_gives_a_plane_and_leaves_the_input_alone(operator, data):
    sides = st.sampled_from([1, 2, 3, 4, 5, 17, 40])
    shape = data.draw(st.tuples(sides, sides))
    planes, values = draw_call(data, operator, shape)
    before = [plane.copy() for plane in planes]
    result = operator.function(*planes, **values)
    assert result.shape == shape
    assert operator.is_endpoint or result.dtype == np.uint8
    assert result.min() >= 0
    assert all(map(np.array_equal, planes, before))
    assert np.array_equal(result, operator.function(*planes, **values))
    assert operator.cost_of(values) > 0


@pytest.mark.parametrize("operator", LOCAL, ids=lambda op: op.name)
@settings(max_examples=8)
@given(data=st.data())
def test_a_tile_with_the_declared_margin_equals_the_whole(operator, data):
    planes, values = draw_call(data, operator, (211, 333))
    reach = operator.reach_of(values)
    whole = operator.function(*planes, **values)
    top, left = data.draw(st.integers(1, 40)), data.draw(st.integers(1, 70))
    part = operator.function(*(plane[top:, left:-3].copy() for plane in planes), **values)
    inner = slice(reach, None), slice(reach, max(0, part.shape[1] - reach))
    assert np.array_equal(part[inner], whole[top:, left:-3][inner])
