"""A small mask, as the bytes of image files that tests can damage."""

import io

import numpy as np
import tifffile
from PIL import Image

MASK = np.kron(np.arange(12).reshape(3, 4) % 3, np.ones((8, 8))).astype(np.uint8) * 100


def picture(kind, mode="L", **how):
    content = io.BytesIO()
    Image.fromarray(MASK).convert(mode).save(content, kind, **how)
    return content.getvalue()


def tiff(array=MASK, **how):
    content = io.BytesIO()
    tifffile.imwrite(content, array, **how)
    return content.getvalue()
