import threading
from functools import partial

import numpy as np
import pytest

from cgplex import CgplexError
from cgplex.dataset.dataset import Sample
from cgplex.io.tiles import Tiling
from cgplex.prediction import evaluate as evaluation


def test_large_samples_take_turns_and_keep_their_place(kit, monkeypatch):
    monkeypatch.setattr(evaluation, "Tiling", partial(Tiling, side_px=8, large_pixels=999))
    images = [kit.image(seed, (side, side)) for seed, side in enumerate([20, 20, 40, 40, 20, 20])]
    read_by_caller = {}

    def load(number):
        read_by_caller[number] = threading.current_thread() is threading.main_thread()
        return images[number][..., None], (images[number] > 100).astype(np.int32)

    samples = [
        Sample(str(number), "test", *image.shape, 1, 0, 0, "", partial(load, number))
        for number, image in enumerate(images)
    ]
    (result,) = evaluation.evaluate([kit.pipeline()], samples, "test", jobs=2)
    assert [each["iou"] for each in result.images] == [
        (image > 128).sum() / (image > 100).sum() for image in images
    ]
    assert {number for number, own in read_by_caller.items() if own} == {2, 3}


@pytest.mark.parametrize("jobs", [0, -1, 1.5, "2"])
def test_a_bad_number_of_jobs_is_refused(kit, jobs):
    with pytest.raises(CgplexError, match="`jobs` must be"):
        kit.model().evaluate([kit.image()], [kit.image() > 128], jobs=jobs)
