"""Reading images as masks."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cgplex.channels import is_grey
from cgplex.dataset.edges import harden, has_soft_edges
from cgplex.dataset.images import is_ramp, split_alpha
from cgplex.dataset.marks import WHITE, Marks, colour_values, marks_of
from cgplex.dataset.model import IGNORE
from cgplex.dataset.source import Source
from cgplex.errors import CgplexError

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
    if has_soft_edges(drawn):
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
    if not ((source.lossy and values.any()) or (can_blend and has_soft_edges(marks))):
        return marks
    hard = harden(_as_bytes(pixels), source.lossy)
    if hard is None or (values[-1] > 0 and not hard.any()):
        raise CgplexError(
            f"{source.name}: has {len(values):,} values that blend into each other, like a "
            "photograph, a resized label image or a JPEG of similar colours, so its labels cannot "
            "be told apart. Export the mask again as PNG, without smoothing."
        )
    remarks[_SOFT] += 1
    marks = _marks(hard)
    return replace(marks, inventory=replace(marks.inventory, approximate=source.lossy))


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
    levels = np.where(known, _as_bytes(pixels.clip(0, 1)).astype(np.int16), IGNORE)
    if not has_soft_edges(marks_of(levels[..., 0])):
        return levels
    remarks[_SOFT] += 1
    return np.where(known, pixels >= 0.5, IGNORE)
