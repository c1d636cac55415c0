from dataclasses import replace

import numpy as np
import pytest
from scenes import discs

import cgplex
from cgplex import CgplexError
from cgplex.dataset.load import from_arrays
from cgplex.dataset.options import ReadOptions
from cgplex.pipeline.planes import mix
from cgplex.training.preparation.scaling import fit_scaling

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
        (np.dstack([IMAGE, IMAGE, ~IMAGE]), IMAGE, "is grey"),
        (np.dstack([IMAGE, IMAGE, ~IMAGE]), np.dstack([IMAGE] * 3), "is grey"),
        (IMAGE, IMAGE / 255, "float64 values from"),
        (IMAGE, IMAGE.astype(np.uint16) * 257, "uint16 values from"),
        (IMAGE.astype(np.uint16) * 16, IMAGE, "uint8 values from"),
        (IMAGE / 255, IMAGE, "uint8 values from"),
        (IMAGE, IMAGE.ravel(), "shape"),
    ],
)
def test_another_kind_of_image_is_refused(trained, given, cause):
    with pytest.raises(CgplexError, match=cause):
        fitted(trained).apply(given)


def test_a_colour_model_takes_a_flat_frame_and_a_grey_one_with_a_coloured_speck():
    scaling = fitted(np.dstack([IMAGE, IMAGE, ~IMAGE]))
    for flat in (np.full((9, 9), 80, np.uint8), np.full((9, 9, 3), 80, np.uint8)):
        assert np.array_equal(scaling.apply(flat), np.full((9, 9, 3), 80))
    speck = np.dstack([IMAGE] * 3)
    speck[61, 61, 0] += 1
    assert np.array_equal(scaling.apply(speck), speck)


def camera(seed, objects=True, gain=1.0, dark=False):
    """Twelve bits: smooth discs over an offset, or with `dark`, in a bright field."""
    labels = discs(seed, size=96)[1] * objects
    light = 2400 - 1500 * (labels > 0) if dark else 110 + 2400 * (labels > 0)
    noisy = light + np.random.default_rng(seed).normal(0, 12, labels.shape)
    return np.rint(gain * noisy).astype(np.uint16 if gain < 20 else np.uint32), labels


def scaling_of(pairs, **keywords):
    images, masks = zip(*pairs, strict=True)
    dataset = from_arrays(list(images), list(masks), ReadOptions(task="semantic"))
    return fit_scaling(dataset.samples, **keywords)


def with_values(image, value, where):
    image = image.astype(np.result_type(image, np.min_scalar_type(value)))
    image[where] = value
    return image


OTHER_SCALES = {
    "times 16": lambda x: x * 16,
    "over 16": lambda x: x // 16,
    "over 16 as floats": lambda x: x / 16,
    "plus 32768": lambda x: x + 32768,
    "minus 32768": lambda x: x.astype(np.int32) - 32768,
    "z-scored": lambda x: (x - x.mean()) / x.std(),
    "from 0 to 1": lambda x: x / x.max(),
    "all NaN": lambda x: x * np.nan,
    "all no-data": lambda x: np.full(x.shape, -9999.0),
}
SAME_SCALE = {
    "times 4": lambda x: x * 4,
    "over 4": lambda x: x // 4,
    "as floats": lambda x: x / 1,
    "hot pixels": lambda x: with_values(x, 65535, np.s_[::9, ::9]),
    "no-data border": lambda x: with_values(x, -9999, np.s_[:30]),
    "padded": lambda x: with_values(x, 0, np.s_[:, :40]),
    "some NaN": lambda x: with_values(x, np.nan, np.s_[:70]),
    "black": np.zeros_like,
    "dark noise": lambda x: np.random.default_rng(0).poisson(4, x.shape).astype(np.uint16),
}


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("change", OTHER_SCALES)
def test_an_image_on_another_scale_is_refused_unless_any_range(change, dark):
    scaling = scaling_of(camera(seed, dark=dark) for seed in range(3))
    image = OTHER_SCALES[change](camera(9, dark=dark)[0])
    with pytest.raises(CgplexError, match=r"holds .* trained on uint16 values from \d+ to 2\d{3}"):
        scaling.apply(image)
    assert replace(scaling, any_range=True).apply(image).shape == (96, 96, 1)


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("objects", [False, True])
@pytest.mark.parametrize("change", SAME_SCALE)
def test_an_image_on_the_same_scale_keeps_the_training_range(change, objects, dark):
    scaling = scaling_of(camera(seed, dark=dark) for seed in range(3))
    image = SAME_SCALE[change](camera(9, objects, dark=dark)[0])
    ((low, high),) = scaling.ranges["uint16"]
    expected = np.nan_to_num((image - low) * 255 / (high - low)).clip(0, 255)
    assert np.abs(scaling.apply(image)[..., 0] - expected).max() < 0.51


def test_a_brighter_background_tells_where_objects_are_too_rare_to():
    scaling = scaling_of(camera(seed) for seed in range(3))
    with pytest.raises(CgplexError, match="another scale"):
        scaling.apply(camera(9, objects=False)[0] * 16)


@pytest.mark.parametrize("value", [-9999, -32768, 65535, np.finfo(np.float32).min])
def test_a_no_data_value_does_not_set_the_range(value):
    clean = [camera(seed) for seed in range(3)]
    holed = [(with_values(x.astype(np.float32), value, np.s_[:25]), y) for x, y in clean]
    ((low, high),) = scaling_of(holed).ranges["float32"]
    assert (low, high) == pytest.approx(scaling_of(clean).ranges["uint16"][0], abs=15)


def test_a_black_background_and_saturated_objects_are_data():
    image, labels = camera(0)
    on_black, saturated = np.where(labels, image, 0), np.where(labels, 65535, image)
    assert scaling_of([(on_black, labels)]).ranges["uint16"][0][0] == 0
    assert scaling_of([(saturated, labels)]).ranges["uint16"][0][1] >= 65535


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("gains", [(1, 1, 1, 19), (0.3, 2, 19, 7)])
def test_images_of_different_scales_are_each_scaled_by_their_own(gains, dark):
    scaling = scaling_of(camera(seed, gain=gain, dark=dark) for seed, gain in enumerate(gains))
    assert "its own" in scaling.describe()
    for gain in (0.5, 5, 900):
        image, labels = camera(9, gain=gain, dark=dark)
        assert np.array_equal(scaling.apply(image)[..., 0] > 128, (labels > 0) != dark)
        blank = scaling.apply(camera(9, objects=False, gain=gain, dark=dark)[0])
        assert np.ptp(blank) < 24 and (blank.min() > 220 if dark else blank.max() < 35)
    with pytest.raises(CgplexError, match="only NaN"):
        scaling.apply(image * np.nan)


def test_one_bright_image_among_very_many_is_seen():
    assert scaling_of(camera(n, gain=19 if n == 1 else 1) for n in range(100)).blanks


def test_the_choice_of_scaling_can_be_forced():
    assert scaling_of([camera(0)], mode="each").blanks
    assert scaling_of([camera(0), camera(1, gain=19)], mode="shared").ranges


@pytest.mark.parametrize("kind", ["images", "volumes"])
def test_every_real_image_is_on_the_scale_of_its_own_set(shared, kind):
    for folder in sorted((shared / kind).glob("*/")):
        found = cgplex.inspect(folder, task="semantic", jobs=1)
        for sample in found.dataset.samples:
            assert found.scaling.apply(sample.load()[0]).any() or not sample.foreground_pixels


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 7, 40, 200])
def test_a_mix_of_channels_is_exact(channels):
    rng = np.random.default_rng(channels)
    image = rng.integers(256, size=(33, 47, channels), dtype=np.uint8)
    weights = rng.integers(-40, 41, channels) / 32
    offset = round(128 - 128 * weights.sum())
    expected = np.floor(image @ weights + offset + 0.5).clip(0, 255)
    assert np.array_equal(mix(image, weights.tolist(), offset), expected)
