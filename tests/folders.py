"""Fixtures for the tests that read files: a folder, and small images to put in it."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from cgplex.dataset.load import load_dataset
from cgplex.dataset.options import ReadOptions
from cgplex.errors import CgplexError
from cgplex.options import as_flags


class Folder:
    """A user's folder in the making."""

    def __init__(self, root):
        self.root = root

    def put(self, name, content, **how):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, dict | list):
            path.write_text(json.dumps(content))
        elif isinstance(content, Image.Image):
            content.save(path, **how)
        elif path.suffix.lower() in (".tif", ".tiff"):
            tifffile.imwrite(path, content, **how)
        else:
            Image.fromarray(content).save(path, **how)
        return path

    def put_masks(self, *masks, split=".", suffix=".png", **how):
        """Each mask, with an image of its size."""
        for number, mask in enumerate(masks):
            size = mask.size[::-1] if isinstance(mask, Image.Image) else mask.shape[:2]
            noise = np.random.default_rng([number, len(split)]).integers(0, 256, size, np.uint8)
            self.put(f"{split}/images/{number}.png", noise)
            self.put(f"{split}/masks/{number}{suffix}", mask, **how)

    def load(self, below=".", classes=None, **options):
        return load_dataset(self.root / below, ReadOptions(**options), classes=classes, jobs=1)

    def labels(self, **options):
        return self.load(**options).samples[0].load()[1]

    def refusal(self, **options):
        with pytest.raises(CgplexError) as caught:
            self.load(**options)
        return as_flags(str(caught.value))

    def notes(self, **options):
        return as_flags(" ".join(self.load(**options).notes))


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "data")


@pytest.fixture
def grey():
    return np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)


@pytest.fixture
def rgb():
    return np.random.default_rng(1).integers(0, 256, (48, 64, 3), np.uint8)


@pytest.fixture
def objects():
    """Three discs labelled 1, 2 and 3, apart from each other."""
    y, x = np.indices((48, 64))
    discs = [(12, 12, 8), (32, 30, 10), (14, 50, 7)]
    inside = [n * (np.hypot(y - cy, x - cx) <= r) for n, (cy, cx, r) in enumerate(discs, 1)]
    return sum(inside).astype(np.uint8)


@pytest.fixture
def binary(objects):
    return (objects > 0).astype(np.uint8) * 255


@pytest.fixture
def cell():
    """A class map: a nucleus, 2, within cytoplasm, 1."""
    distance = np.hypot(*(np.indices((48, 64)) - np.array([24, 30])[:, None, None]))
    return (distance <= 18).astype(np.uint8) + (distance <= 9)
