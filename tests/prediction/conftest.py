import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cgplex import Model
from cgplex.endpoints import ENDPOINTS
from cgplex.labels import Class
from cgplex.pipeline.graph import Pipeline, Step, join
from cgplex.pipeline.planes import Input
from cgplex.pipeline.scaling import Scaling


class Kit:
    """Models whose results are plain to see, and images and tables for them."""

    @staticmethod
    def pipeline(task="semantic", level=128, channels=1):
        ranges = {"uint8": ((0, 255),) * channels, "uint16": ((0, 255),) * channels}
        name, more = ("components", {}) if task == "instance" else ("threshold", {"bright": True})
        end = Step("result", ENDPOINTS[name], ("first",), {"level": level, **more})
        inputs = (Input("first", "channel", {"index": 0}),)
        return Pipeline(task, Scaling(channels, ranges), 1, inputs, (), (end,))

    def model(self, *arguments, reading=None, **keywords):
        pipeline = self.pipeline(*arguments, **keywords)
        return Model(replace(pipeline, reading=reading or pipeline.reading))

    def classes(self, values=(0, 255, 128)):
        """Above 170 lies the nucleus, and above 128 the cytoplasm."""
        parts = [self.pipeline("multiclass", level) for level in (170, 128)]
        classes = Class(values[2], "-cyto, plasm"), Class(values[1], "nucleus")
        return Model(replace(join(parts, "ordered classes"), values=values, classes=classes))

    def ensemble(self, task="semantic", levels=(100, 128, 160)):
        parts = [self.pipeline(task, level) for level in levels]
        return Model(join(parts, "vote"))

    @staticmethod
    def image(seed=0, shape=(40, 56)):
        field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), 2)
        return (110 + 50 * field / field.std()).clip(0, 255).astype(np.uint8)

    def save(self, path, seed=0):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(cv2.imencode(path.suffix, self.image(seed))[1])
        return path

    def folder(self, path, count):
        return [self.save(path / f"{number:03}.png", number) for number in range(count)]

    @staticmethod
    def read(path):
        return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)

    @staticmethod
    def rows(path):
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    @staticmethod
    def contents(folder):
        """Every visible file's bytes."""
        files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*.*")}
        return {name: path.read_bytes() for name, path in files.items() if name[0] != "."}


@pytest.fixture(scope="session")
def kit():
    return Kit()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
