"""A picture of annotations over their images, to check by eye how a folder was read."""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cgplex.dataset.dataset import Dataset, Sample, spread
from cgplex.errors import CgplexError
from cgplex.files import PathLike, atomic
from cgplex.labels import IGNORE
from cgplex.messages import printable
from cgplex.pipeline.scaling import Scaling
from cgplex.report.fonts import font_folder
from cgplex.report.pictures import as_seen, edges, sampled

MOST_PICTURES = 48
_COLUMNS = 4
_PICTURE_PX = 400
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
    """Draw at most `MOST_PICTURES` samples, evenly spaced. Ignored pixels are hatched in blue."""
    samples = spread(dataset.samples, MOST_PICTURES)
    scaling = replace(scaling, any_range=True, accepts_grey=True)
    pictures = [_picture(sample, scaling) for sample in samples]
    captions = [f"{sample.split}: {sample.name}" for sample in samples]
    with atomic(path) as temporary:
        _arrange(pictures, captions).save(temporary)


def _picture(sample: Sample, scaling: Scaling) -> np.ndarray:
    image, labels = sample.load()
    picture, labels = as_seen(scaling, image, _PICTURE_PX), sampled(labels, _PICTURE_PX)
    hatched = (labels == IGNORE) & (np.indices(labels.shape).sum(axis=0) % 6 == 0)
    picture[hatched] = _IGNORED_TINT
    outline = edges(labels)
    picture[outline] = _COLOURS[(labels[outline] - 1) % len(_COLOURS)]
    return picture


def _arrange(pictures: Sequence[np.ndarray], captions: Sequence[str]) -> Image.Image:
    columns = min(_COLUMNS, len(pictures))
    width = _PICTURE_PX + _GAP_PX
    height = max(len(picture) for picture in pictures) + _CAPTION_PX + _GAP_PX
    size = columns * width + _GAP_PX, math.ceil(len(pictures) / columns) * height + _GAP_PX
    sheet = Image.new("RGB", size, "white")
    font = ImageFont.truetype(font_folder() / "DejaVuSans.ttf", 14)
    for number, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        row, column = divmod(number, columns)
        left, top = _GAP_PX + column * width, _GAP_PX + row * height
        ImageDraw.Draw(sheet).text((left, top + 3), _shortened(caption, font), "black", font)
        sheet.paste(Image.fromarray(picture), (left, top + _CAPTION_PX))
    return sheet


def _shortened(caption: str, font: ImageFont.FreeTypeFont) -> str:
    text = caption = printable(caption)
    half = len(caption) // 2
    while font.getlength(text) > _PICTURE_PX:
        half -= 1
        text = f"{caption[:half]}…{caption[-half:]}"
    return text
