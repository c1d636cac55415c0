"""Unpacking LZW and fax data with libtiff: tifffile's decoders miss damage, or crash on it."""

import copy
import math
import struct
from typing import Any

import numpy as np
from tifffile import COMPRESSION, FILLORDER

_FAX = (2, 3, 4)  # The CCITT compressions, whose names vary with the version of tifffile.
_HEADER = struct.Struct("<4sIH" + "HHII" * 9 + "I")
_LONG = 4


def use_libtiff(page: Any) -> None:
    """Make a tifffile page's `decode`, and so its `asarray`, safe on damaged data."""
    if page.compression not in (COMPRESSION.LZW, *_FAX):
        return
    # tifffile still undoes the predictor, unpacks the bits and places the strip or tile.
    plain = copy.copy(page)
    vars(plain).pop("decode", None)
    plain.compression, plain.fillorder = COMPRESSION.NONE, FILLORDER.MSB2LSB
    bits = page.bitspersample  # A tuple where the samples differ, as in RGB 565.

    def decode(data: bytes | None, index: int, **how: Any) -> Any:
        if data is None:
            return plain.decode(None, index, **how)
        _, (_, _, top, _, _), (depth, rows, width, samples) = plain.decode(None, index)
        # Some writers leave out the rows of a tile that lie below the image.
        rows = depth * rows if depth > 1 else min(rows, plain.imagelength - top)
        row_bits = width * (sum(bits) if isinstance(bits, tuple) else bits * samples)
        return plain.decode(_unpack(page, data, rows, row_bits), index, **how)

    page.decode = decode


def _unpack(page: Any, data: bytes, rows: int, row_bits: int) -> np.ndarray:
    """libtiff reads only whole files, so this makes one whose single strip is `data`."""
    from imagecodecs import tiff_decode

    is_fax = page.compression in _FAX
    tags = {
        256: row_bits if is_fax else math.ceil(row_bits / 8),  # ImageWidth
        257: rows,  # ImageLength
        258: 1 if is_fax else 8,  # BitsPerSample
        259: page.compression,
        262: 1,  # Photometric: black is zero
        266: page.fillorder,
        273: _HEADER.size,  # StripOffsets
        279: len(data),  # StripByteCounts
        292: page.tags.valueof("T4Options", 0),
    }
    fields = (field for tag, value in tags.items() for field in (tag, _LONG, 1, value))
    strip = tiff_decode(_HEADER.pack(b"II*\0", 8, len(tags), *fields, 0) + data)
    return (np.packbits(strip.reshape(rows, -1), axis=1) if is_fax else strip).ravel()
