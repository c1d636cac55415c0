import numpy as np
import pytest
from scenes import discs

from cgplex import CgplexError
from cgplex.dataset.load import from_arrays
from cgplex.dataset.options import ReadOptions
from cgplex.pipeline.fit_scaling import fit_scaling
from cgplex.pipeline.planes import mix

IMAGE, LABELS = discs(0)


def fitted(*images):
    return fit_scaling(from_arrays(list(images), [LABELS] * len(images), ReadOptions()).samples)


@pytest.mark.parametrize(
    "recorded",
    [
        IMAGE.astype(np.uint16) * 3 + 100,
        IMAGE.astype(np.uint16) * 8 + 32768,
        IMAGE.astype(np.int16) * 5 - 900,
        IMAGE.astype(np.uint32) * 1000 + 2**31,
        IMAGE / np.float32(1e6),
        IMAGE // 5,
    ],
    ids=lambda image: f"{image.dtype} to {image.max():g}",
)
def test_any_depth_keeps_its_contrast(recorded):
    scaled = fitted(recorded).apply(recorded)[..., 0]
    assert np.corrcoef(scaled.ravel(), IMAGE.ravel())[0, 1] > 0.995
    assert np.ptp(scaled) > 200


def test_an_empty_frame_is_not_stretched_into_noise():
    scaling = fitted(IMAGE.astype(np.uint16) * 10)
    assert np.ptp(scaling.apply(np.random.default_rng(0).poisson(400, (32, 32)).astype("u2"))) < 30


def test_hot_pixels_and_nan_do_not_set_the_range():
    image = np.tile(IMAGE, (1, 1)).astype(np.float32)
    image[0, :3] = 1e9, np.nan, np.inf
    scaled = fitted(image).apply(image)[..., 0]
    assert scaled[0, :3].tolist() == [255, 0, 255]
    assert np.ptp(scaled[1:]) > 200


def test_mixed_depths_come_out_alike():
    wide = IMAGE.astype(np.uint16) * 257
    scaling = fitted(IMAGE, wide)
    assert np.abs(scaling.apply(IMAGE).astype(int) - scaling.apply(wide)).max() <= 2


def test_the_same_picture_in_another_form_is_read_the_same():
    scaling, opaque = fitted(IMAGE), np.full_like(IMAGE, 255)
    for form in (
        np.dstack([IMAGE] * 3),
        np.dstack([IMAGE] * 3 + [opaque]),
        IMAGE[None],
        IMAGE / 1.0,
    ):
        assert np.array_equal(scaling.apply(form), scaling.apply(IMAGE))


@pytest.mark.parametrize(
    ("trained", "given", "cause"),
    [
        (IMAGE, np.dstack([IMAGE, IMAGE, ~IMAGE]), "3 channel"),
        (np.dstack([IMAGE, IMAGE, ~IMAGE]), IMAGE, "1 channel"),
        (IMAGE, IMAGE / 255, "float64 values up to"),
        (IMAGE, IMAGE.astype(np.uint16) * 257, "uint16 values up to"),
        (IMAGE.astype(np.uint16) * 16, IMAGE, "uint8 values up to"),
        (IMAGE / 255, IMAGE, "uint8 values up to"),
        (IMAGE, IMAGE.ravel(), "shape"),
    ],
)
def test_another_kind_of_image_is_refused(trained, given, cause):
    with pytest.raises(CgplexError, match=cause):
        fitted(trained).apply(given)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7, 40])
def test_a_mix_of_channels_is_exact(channels):
    rng = np.random.default_rng(channels)
    image = rng.integers(256, size=(33, 47, channels), dtype=np.uint8)
    weights = rng.integers(-40, 41, channels) / 32
    offset = round(128 - 128 * weights.sum())
    expected = np.floor(image @ weights + offset + 0.5).clip(0, 255)
    assert np.array_equal(mix(image, weights.tolist(), offset), expected)
