"""A picture of annotations over their images, to check by eye how a folder was read."""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from cgplex.dataset.dataset import Dataset, Sample, spread
from cgplex.errors import CgplexError
from cgplex.files import PathLike, atomic
from cgplex.labels import IGNORE
from cgplex.messages import printable
from cgplex.pipeline.scaling import Scaling
from cgplex.report.pictures import as_rgb, edges, sampled

MOST_TILES = 48
_COLUMNS = 4
_TILE_PX = 400
_GAP_PX = 10
_CAPTION_PX = 24
_IGNORED_TINT = np.array((90, 90, 255))
# Steps of the golden ratio keep the hues of consecutive labels far apart.
_COLOURS = 255 * np.array([colorsys.hsv_to_rgb((0.15 + 0.618 * n) % 1, 0.9, 1) for n in range(34)])


def check_sheet_path(path: PathLike, overwrite: bool) -> None:
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise CgplexError(f"{path}: a contact sheet is a .png or .jpg file. Name one.")
    if Path(path).exists() and not overwrite:
        raise CgplexError(f"{path}: exists. Name another file, or pass `overwrite=True`.")


def write_contact_sheet(dataset: Dataset, scaling: Scaling, path: PathLike) -> None:
    """Draw at most `MOST_TILES` samples, evenly spaced. Ignored pixels are hatched in blue."""
    samples = spread(dataset.samples, MOST_TILES)
    scaling = replace(scaling, any_range=True, accepts_grey=True)
    tiles = [_tile(sample, scaling) for sample in samples]
    captions = [f"{sample.split}: {sample.name}" for sample in samples]
    with atomic(path) as draft:
        _arrange(tiles, captions).save(draft)


def _tile(sample: Sample, scaling: Scaling) -> np.ndarray:
    image, labels = sample.load()
    tile, labels = as_rgb(scaling.apply(image), _TILE_PX), sampled(labels, _TILE_PX)
    hatched = (labels == IGNORE) & (np.indices(labels.shape).sum(axis=0) % 6 == 0)
    tile[hatched] = _IGNORED_TINT
    outline = edges(labels)
    tile[outline] = _COLOURS[(labels[outline] - 1) % len(_COLOURS)]
    return tile


def _arrange(tiles: Sequence[np.ndarray], captions: Sequence[str]) -> Image.Image:
    columns = min(_COLUMNS, len(tiles))
    width = _TILE_PX + _GAP_PX
    height = max(len(tile) for tile in tiles) + _CAPTION_PX + _GAP_PX
    size = columns * width + _GAP_PX, math.ceil(len(tiles) / columns) * height + _GAP_PX
    sheet = Image.new("RGB", size, "white")
    font = ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 14)
    for number, (tile, caption) in enumerate(zip(tiles, captions, strict=True)):
        row, column = divmod(number, columns)
        left, top = _GAP_PX + column * width, _GAP_PX + row * height
        ImageDraw.Draw(sheet).text((left, top + 3), _shortened(caption, font), "black", font)
        sheet.paste(Image.fromarray(tile), (left, top + _CAPTION_PX))
    return sheet


def _shortened(caption: str, font: ImageFont.FreeTypeFont) -> str:
    text = caption = printable(caption)
    half = len(caption) // 2
    while font.getlength(text) > _TILE_PX:
        half -= 1
        text = f"{caption[:half]}…{caption[-half:]}"
    return text
