import pytest
from scenes import QUICK, coloured, scenes

import cgplex
from cgplex import CgplexError

TRAIN, TEST = scenes(range(3)), scenes(range(20, 23))


@pytest.mark.parametrize("options", [{"task": "semantic", "folds": 2}, {"task": "instance"}])
def test_stepping_to_the_end_gives_what_train_gives_however_often_one_looks(options, monkeypatch):
    monkeypatch.setattr("cgplex.cgp.runs.SLICE_SECONDS", 0.04)
    session, seen = cgplex.Session(*TRAIN, **QUICK, **options), []
    while session.step():
        seen.append(session.best.predict(TEST[0][0]).shape)
    assert len(seen) > 5 and set(seen) == {(64, 64)}
    assert session.finish() == cgplex.train(*TRAIN, **QUICK, **options)


@pytest.mark.parametrize("task", ["semantic", "instance", "multiclass"])
def test_without_a_budget_every_step_searches_on(task):
    data = zip(*map(coloured, range(3)), strict=True) if task == "multiclass" else TRAIN
    with cgplex.Session(*data, task=task, runs=1, jobs=1) as session:
        assert session.step(0.7)
        first = session.best
        assert session.step(0.7)
        second = session.best
    before, after = (m.training["generations"]["main"][0] for m in (first, second))
    assert after > before
    assert second.task == task and not second.training["interrupted"]


def test_an_open_ended_session_can_be_saved_and_replayed(tmp_path):
    session = cgplex.Session(*TRAIN, task="semantic", runs=1, jobs=1, output=tmp_path / "run")
    session.step(0.5)
    model = session.finish()
    assert cgplex.load(tmp_path / "run") == model and (tmp_path / "run/report.html").is_file()
    assert cgplex.train(*TRAIN, replay=model, jobs=1).pipeline == model.pipeline


def test_a_session_holds_its_folder_until_it_is_closed(tmp_path):
    session = cgplex.Session(*TRAIN, output=tmp_path, **QUICK)
    with pytest.raises(CgplexError, match="another cgplex command"):
        cgplex.Session(*TRAIN, output=tmp_path, overwrite=True)
    session.close()
    assert cgplex.train(*TRAIN, output=tmp_path, resume=True, jobs=1).evaluate(*TEST).iou > 0.6
    with pytest.raises(CgplexError, match="closed"):
        session.step(1)


@pytest.mark.parametrize("seconds", [0, -1, "3", float("nan"), float("inf")])
def test_a_step_takes_a_positive_number(seconds):
    with pytest.raises(CgplexError, match="positive number"):
        cgplex.Session(*TRAIN, jobs=1).step(seconds)
