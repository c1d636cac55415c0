"""Reading images as masks."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np

from cgplex.dataset.edges import harden, has_soft_edges
from cgplex.dataset.marks import WHITE, Marks, colour_values, marks_of
from cgplex.errors import CgplexError
from cgplex.io.channels import is_grey
from cgplex.io.images import is_ramp, split_alpha
from cgplex.io.source import Source
from cgplex.labels import IGNORE

_SOFT = "Soft or JPEG edges were made hard"


def read_marks(source: Source, index: int, remarks: Counter[str]) -> Marks:
    """One plane of a mask image. What the user should know is counted in `remarks`."""
    pixels, alpha = split_alpha(source, source.plane(index))
    if source.palette is not None:
        return _from_palette(source, source.palette, pixels[..., 0], remarks)
    if alpha is not None and not (alpha.flat[0] and (alpha == alpha.flat[0]).all()):
        pixels = _without_transparent(source, pixels, alpha, remarks)
    return _from_pixels(source, pixels, remarks)


def _from_palette(
    source: Source, palette: np.ndarray, indices: np.ndarray, remarks: Counter[str]
) -> Marks:
    if source.imagej or is_ramp(palette):
        marks = _from_pixels(source, indices[..., None], remarks)
        values = marks.inventory.values
        # Only small numbers beside 255 are indices; under such a palette, others are grey levels.
        if source.imagej or ((values > 63) & (values < WHITE)).any():
            return marks
        return replace(marks, inventory=replace(marks.inventory, colours=values))
    marks = marks_of(indices)
    colours = colour_values(palette[marks.inventory.values])
    marks = replace(marks, inventory=replace(marks.inventory, colours=colours))
    drawn = replace(marks, inventory=replace(marks.inventory, values=colours))
    if _is_soft(drawn):
        return _from_pixels(source, palette[indices], remarks)
    return marks


def _without_transparent(
    source: Source, pixels: np.ndarray, alpha: np.ndarray, remarks: Counter[str]
) -> np.ndarray:
    """The colours where they show, or else the alpha where that alone holds the drawing."""
    if (pixels == pixels.flat[0]).all():
        return alpha[..., None]
    if not alpha.any():
        return pixels if (pixels != pixels[0, 0]).any() else alpha[..., None]
    opacity = _from_pixels(source, alpha[..., None], remarks)
    visible = opacity.expand(opacity.inventory.values > 0)[..., None]
    shown = pixels * visible
    return shown if shown.any() else alpha[..., None]


def _from_pixels(source: Source, pixels: np.ndarray, remarks: Counter[str]) -> Marks:
    if is_grey(pixels):
        pixels = pixels[..., :1]
    elif pixels.shape[2] != 3:
        raise CgplexError(
            f"{source.name}: has {pixels.shape[2]} channels, but a mask is grey or RGB. "
            "Save one label image, with a value for each class or object."
        )
    elif pixels.dtype != np.uint8:
        pixels = _as_bytes(pixels)
    if pixels.dtype.kind == "f":
        pixels = _from_floats(source, pixels, remarks)
    marks = _marks(pixels)
    values = marks.inventory.values
    can_blend = pixels.dtype == np.uint8 or (values[0] >= 0 and values[-1] in (WHITE, 65535))
    if source.lossy and 0 < values[-1] < 32:
        raise CgplexError(f"{source.name}: JPEG has garbled its small labels. Export it as PNG.")
    if not ((source.lossy and values.any()) or (can_blend and _is_soft(marks))):
        return marks
    hard = harden(_as_bytes(pixels), source.lossy)
    if hard is None or (values[-1] > 0 and not hard.any()):
        raise _blended(source, len(values))
    remarks[_SOFT] += 1
    marks = _marks(hard)
    return replace(marks, inventory=replace(marks.inventory, approximate=source.lossy))


def _is_soft(mask: Marks) -> bool:
    return has_soft_edges(mask.inventory.values, mask.codes, mask.lengths)


def _marks(pixels: np.ndarray) -> Marks:
    if pixels.shape[2] == 1:
        return marks_of(pixels[..., 0])
    red, green, blue = np.moveaxis(pixels, 2, 0)
    marks = marks_of(red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)
    values = colour_values(marks.inventory.values[:, None] >> [16, 8, 0] & 255)
    order = np.argsort(values)
    inventory = replace(marks.inventory, values=values[order], counts=marks.inventory.counts[order])
    return replace(marks, codes=np.argsort(order)[marks.codes], inventory=inventory)


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    pixels = np.nan_to_num(pixels).clip(0, 65535)
    top = pixels.max()
    scale = WHITE if pixels.dtype.kind == "f" and top <= 1 else 1 if top <= WHITE else 1 / 257
    return np.rint(pixels * scale).astype(np.uint8)


def _from_floats(source: Source, pixels: np.ndarray, remarks: Counter[str]) -> np.ndarray:
    known = np.isfinite(pixels)
    pixels = np.where(known, pixels, IGNORE)
    if (pixels == np.rint(pixels)).all():
        return pixels
    if pixels[known].min() < -0.25 or pixels.max() > 1.25:
        raise CgplexError(
            f"{source.name}: holds fractions up to {pixels.max():g}, but labels are whole "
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
    if not any(_is_soft(marks_of(each[..., 0])) for each in (labels, ranks)):
        return labels
    if _has_dim_plateaus(fractions[..., 0]):
        raise _blended(source, len(values))
    remarks[_SOFT] += 1
    return np.where(known, pixels >= 0.5, IGNORE)


def _has_dim_plateaus(fractions: np.ndarray) -> bool:
    """Whether cutting at half would lose even areas, which are labels and not soft edges."""
    steps = cv2.morphologyEx(fractions, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    plateaus = fractions[(steps == 0) & (fractions > fractions.min() + 0.1 * np.ptp(fractions))]
    return bool(np.count_nonzero(plateaus < 0.5) > 0.1 * plateaus.size)


def _blended(source: Source, count: int) -> CgplexError:
    return CgplexError(
        f"{source.name}: has {count:,} values that blend into each other, like a "
        "photograph, a resized label image or a JPEG of similar colours, so its labels cannot "
        "be told apart. Export the mask again as PNG, without smoothing."
    )
