"""Reading images as masks."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from cgplex.dataset.edges import harden, has_soft_edges
from cgplex.dataset.rle import WHITE, RleMask, colour_values, encode
from cgplex.errors import CgplexError
from cgplex.io.channels import is_grey
from cgplex.io.decoding import decoding
from cgplex.io.series import Series, is_ramp
from cgplex.labels import IGNORE

_SOFT = "Soft or JPEG edges were made hard"


def read_mask(series: Series, index: int, remarks: Counter[str]) -> RleMask:
    """One plane of a mask image. What the user should know is counted in `remarks`."""
    pixels, alpha = series.split_alpha(series.samples(index))
    with decoding(series.file, "a mask"):
        if (palette := series.source.palette) is not None:
            return _from_palette(series, palette, pixels[..., 0], remarks)
        if alpha is not None and not (alpha.flat[0] and (alpha == alpha.flat[0]).all()):
            pixels = _without_transparent(series, pixels, alpha, remarks)
        return _from_pixels(series, pixels, remarks)


def _from_palette(
    series: Series, palette: np.ndarray, indices: np.ndarray, remarks: Counter[str]
) -> RleMask:
    if series.source.imagej or is_ramp(palette):
        mask = _from_pixels(series, indices[..., None], remarks)
        values = mask.histogram.values
        # Only small numbers beside 255 are indices; under such a palette, others are grey levels.
        if series.source.imagej or ((values > 63) & (values < WHITE)).any():
            return mask
        return mask.described(colours=values)
    mask = encode(indices)
    colours = colour_values(palette[mask.histogram.values])
    if has_soft_edges(colours, mask.codes, mask.lengths):
        return _from_pixels(series, palette[indices], remarks)
    return mask.described(colours=colours)


def _without_transparent(
    series: Series, pixels: np.ndarray, alpha: np.ndarray, remarks: Counter[str]
) -> np.ndarray:
    """The colours where they show, or else the alpha where that alone holds the drawing."""
    if (pixels == pixels.flat[0]).all():
        return alpha[..., None]
    if not alpha.any():
        return pixels if (pixels != pixels[0, 0]).any() else alpha[..., None]
    opacity = _from_pixels(series, alpha[..., None], remarks)
    visible = opacity.expand(opacity.histogram.values > 0)[..., None]
    shown = pixels * visible
    return shown if shown.any() else alpha[..., None]


def _from_pixels(series: Series, pixels: np.ndarray, remarks: Counter[str]) -> RleMask:
    if is_grey(pixels):
        pixels = pixels[..., :1]
    elif pixels.shape[2] != 3:
        raise CgplexError(
            f"{series.file}: has {pixels.shape[2]} channels, but a mask is grey or RGB. "
            "Save one label image, with a value for each class or object."
        )
    elif pixels.dtype != np.uint8:
        pixels = _as_bytes(pixels)
    if pixels.dtype.kind == "f":
        pixels = _from_floats(series, pixels, remarks)
    mask = _encode_colours(pixels)
    values = mask.histogram.values
    can_blend = pixels.dtype == np.uint8 or (values[0] >= 0 and values[-1] in (WHITE, 65535))
    if series.source.lossy and 0 < values[-1] < 32:
        raise CgplexError(f"{series.file}: JPEG has garbled its small labels. Export it as PNG.")
    if not ((series.source.lossy and values.any()) or (can_blend and _is_soft(mask))):
        return mask
    hard = harden(_as_bytes(pixels), series.source.lossy)
    if hard is None or (values[-1] > 0 and not hard.any()):
        raise _blended(series, len(values))
    remarks[_SOFT] += 1
    return _encode_colours(hard).described(approximate=series.source.lossy)


def _is_soft(mask: RleMask) -> bool:
    return has_soft_edges(mask.histogram.values, mask.codes, mask.lengths)


def _encode_colours(pixels: np.ndarray) -> RleMask:
    if pixels.shape[2] == 1:
        return encode(pixels[..., 0])
    red, green, blue = np.moveaxis(pixels, 2, 0)
    mask = encode(red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)
    values = colour_values(mask.histogram.values[:, None] >> [16, 8, 0] & 255)
    order = np.argsort(values)
    histogram = replace(mask.histogram, values=values[order], counts=mask.histogram.counts[order])
    return replace(mask, codes=np.argsort(order)[mask.codes], histogram=histogram)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    pixels = np.nan_to_num(pixels).clip(0, 65535)
    top = pixels.max()
    scale = WHITE if pixels.dtype.kind == "f" and top <= 1 else 1 if top <= WHITE else 1 / 257
    return np.rint(pixels * scale).astype(np.uint8)


def _from_floats(series: Series, pixels: np.ndarray, remarks: Counter[str]) -> np.ndarray:
    known = np.isfinite(pixels)
    pixels = np.where(known, pixels, IGNORE)
    if (pixels == np.rint(pixels)).all():
        return pixels
    if pixels[known].min() < -0.25 or pixels.max() > 1.25:
        raise CgplexError(
            f"{series.file}: holds fractions up to {pixels.max():g}, but labels are whole "
            "numbers. If it was resized, resize it again without smoothing."
        )
    fractions = pixels.clip(0, 1).astype(np.float64)
    values, ranks = np.unique(fractions, return_inverse=True)
    ranks = ranks.reshape(pixels.shape)
    # Labels that were divided by their type's maximum, as CellProfiler does, come back exactly.
    words, levels = np.rint(values * 65535), np.rint(values * WHITE)
    if np.abs(values * 65535 - words).max() < 0.01 and (words % 257).any() and values[-1] < 1:
        return np.where(known, words.astype(np.int32)[ranks], IGNORE)
    keeps_apart = len(np.union1d(levels, 0)) == len(np.union1d(words, 0))
    labels = np.where(known, (levels if keeps_apart else words).astype(np.int32)[ranks], IGNORE)
    if not any(_is_soft(encode(each[..., 0])) for each in (labels, ranks)):
        return labels
    if _has_dim_plateaus(fractions[..., 0]):
        raise _blended(series, len(values))
    remarks[_SOFT] += 1
    return np.where(known, pixels >= 0.5, IGNORE)


def _has_dim_plateaus(fractions: np.ndarray) -> bool:
    """Whether cutting at half would lose even areas, which are labels and not soft edges."""
    steps = cv2.morphologyEx(fractions, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    plateaus = fractions[(steps == 0) & (fractions > fractions.min() + 0.1 * np.ptp(fractions))]
    return bool(np.count_nonzero(plateaus < 0.5) > 0.1 * plateaus.size)


def _blended(series: Series, count: int) -> CgplexError:
    return CgplexError(
        f"{series.file}: has {count:,} values that blend into each other, like a "
        "photograph, a resized label image or a JPEG of similar colours, so its labels cannot "
        "be told apart. Export the mask again as PNG, without smoothing."
    )
