"""Predicting many files into one folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from cgplex.dataset.names import find_images
from cgplex.errors import CgplexError
from cgplex.files import PathLike, atomic

if TYPE_CHECKING:
    from cgplex.model import Model


def predict_files(model: "Model", inputs: Sequence[PathLike], output: PathLike) -> list[Path]:
    """Write a mask for each image, and return the masks' paths."""
    written = []
    for given in map(Path, inputs):
        for image in find_images(given) if given.is_dir() else [given]:
            mask = model.predict(image)
            fits_png = mask.ndim == 2 and mask.min() >= 0 and mask.max() < 2**16
            path = Path(output, "masks", image.stem + (".png" if fits_png else ".tif"))
            if path.exists():
                raise CgplexError(f"{path}: exists. Choose another folder with -o.")
            with atomic(path) as draft:
                if fits_png:
                    cv2.imwrite(str(draft), mask.astype(np.min_scalar_type(mask.max())))
                else:
                    import tifffile

                    tifffile.imwrite(draft, mask, photometric="minisblack", compression="zlib")
            written.append(path)
    return written
