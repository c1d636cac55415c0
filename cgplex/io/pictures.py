"""PNG, JPEG, BMP, GIF and WebP files."""

import re
import threading
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from cgplex.dataset.orientation import upright_size
from cgplex.errors import CgplexError
from cgplex.io.source import Header, Source

_SIGNATURES = {
    "Png": rb"\x89PNG",
    "Jpeg": rb"\xff\xd8\xff",
    "Bmp": rb"BM",
    "Gif": rb"GIF8",
    "WebP": rb"RIFF....WEBP",
}
_EXIF_ORIENTATION = 0x0112
_PILLOW_LIMIT = threading.Lock()


def picture_source(name: str, file: BinaryIO) -> Source:
    """Open a file by its content, whatever its extension."""
    start = file.read(64)
    kind = next((k for k, magic in _SIGNATURES.items() if re.match(magic, start, re.DOTALL)), None)
    if kind is None:
        cause = "is not a PNG, JPEG, TIFF, BMP, GIF or WebP image" if start else "is empty"
        raise CgplexError(f"{name}: {cause}. Export it again, as TIFF or PNG.")
    picture = _open(kind, file)
    frames = getattr(picture, "n_frames", 1)
    deep = kind == "Png" and start[24] == 16
    indexed = picture.mode == "P" and frames == 1
    mode = picture.mode
    if not indexed and mode not in ("1", "L", "LA", "I;16", "I", "RGB", "RGBA"):
        mode = "RGB"

    def decode(index: int) -> np.ndarray:
        if kind == "Png" and start[24] >= 8 and frames == 1 and not indexed:
            # Pillow is slower, and cuts 16-bit colour to 8 bits.
            from imagecodecs import png_decode

            file.seek(0)
            return np.atleast_3d(png_decode(file.read()))[..., :channels]
        if kind == "Png" and index == 0:
            _open(kind, file).verify()  # Pillow's decoding does not look at the checksums.
        picture.seek(index)
        return np.atleast_3d(picture if picture.mode == mode else picture.convert(mode))

    channels = {"LA": 2, "RGB": 3, "RGBA": 4}.get(mode, 1)
    if deep and start[25] == 4:
        channels = 2
    orientation = _orientation(picture)
    header = Header(
        *upright_size(picture.height, picture.width, orientation),
        channels,
        np.dtype(np.uint16 if deep else np.uint8),
        stack_shape=(frames,) if frames > 1 else (),
        stack_axes="T" if frames > 1 else "",
        orientation=orientation,
    )
    return Source(
        name,
        header,
        decode,
        palette=_palette(picture) if indexed else None,
        alpha=channels in (2, 4),
        lossy=kind == "Jpeg" or (kind == "WebP" and b"VP8 " in start),
    )


def _open(kind: str, file: BinaryIO) -> Any:
    reader = getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")
    file.seek(0)
    # `Source` has its own limit. Pillow's is a global, lifted only while the header is read.
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return reader(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def _orientation(picture: Any) -> int:
    if "exif" not in picture.info:  # Asking a PNG without one would decode it.
        return 1
    code = picture.getexif().get(_EXIF_ORIENTATION)
    return code if code in range(1, 9) else 1


def _palette(picture: Any) -> np.ndarray:
    layout, data = picture.palette.getdata()
    layout = picture.palette.rawmode or layout
    entries = np.frombuffer(bytes(data), np.uint8).reshape(-1, len(layout))[:256]
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(entries)] = entries[:, [layout.index(band) for band in "RGB"]]
    return palette
