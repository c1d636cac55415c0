"""What --start, --replay and --resume keep, and what they refuse."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import QUICK, scenes

from cgplex import CgplexError, load, train
from cgplex.run_folder import default_folder

IMAGES, LABELS = scenes(range(3))
MASKS = [labels > 0 for labels in LABELS]


def test_start_reads_the_masks_as_its_model_did():
    strokes = [np.where(np.arange(64)[:, None] % 8 == 5, 1 + mask, 0) for mask in MASKS]
    first, notes = train(IMAGES, strokes, scribbles=True, **QUICK), []
    assert (
        train(IMAGES, strokes, start=first, notify=notes.append, **QUICK)
        .evaluate(IMAGES, MASKS)
        .iou
        > 0.8
    )
    assert "`scribbles=True`" in notes[0]
    assert "`scribbles=True`" in first.evaluate(IMAGES, MASKS).notes[-1]


def test_a_started_run_resumes_and_replays_on_its_own(tmp_path):
    first = train(IMAGES, MASKS, ensemble=True, **QUICK)
    train(IMAGES, MASKS, start=first, output=tmp_path, **QUICK)
    longer = train(IMAGES, MASKS, output=tmp_path, resume=True, generations=40, jobs=1)
    assert train(IMAGES, MASKS, replay=tmp_path, jobs=1) == longer
    assert "--replay" in (tmp_path / "report.html").read_text("utf-8")
    for options, cause in [
        ({"output": tmp_path, "resume": True, "generations": 2}, "cannot be lowered"),
        ({"replay": longer, "generations": 2}, "Leave out `generations`"),
        ({"replay": first, "folds": 2}, "Leave out `folds`"),
        ({"start": first, "folds": 2}, "has seen the images"),
        ({"start": first, "shrink": 3}, "`shrink` must be 1"),
    ]:
        with pytest.raises(CgplexError, match=cause):
            train(IMAGES, MASKS, **options)


@pytest.mark.parametrize("task", ["semantic", "instance", "multiclass"])
def test_a_version_1_model_can_be_started_from_but_not_replayed(task):
    folder = Path(__file__).parents[1] / "saved_models" / "version1" / task
    data = [[np.array(Image.open(folder / name))] for name in ("image.png", "expected.png")]
    old = load(folder)
    still = train(*data, start=old, generations=0, jobs=1)
    operators = [[step.operator for step in m.pipeline.steps] for m in (still, old, *old.front)]
    assert operators[0] in operators[1:] and still.score > 0.9
    further = train(*data, start=old, generations=15, jobs=1)
    assert further.score > still.score - 0.02
    assert train(*data, replay=further, jobs=1) == further
    with pytest.raises(CgplexError, match=r"search of cgplex 0\.1\.0.*`start`"):
        train(*data, replay=old)


def test_the_run_to_reuse_is_never_guessed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("train", "train-2"):
        with default_folder(tmp_path / "a/train", reuse=False) as run:
            assert run.name == name
            (run / "model.json").touch()
    with (
        pytest.raises(CgplexError, match="Name one with `output`"),
        default_folder(Path("train"), True),
    ):
        pass
