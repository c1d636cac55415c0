import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from cgplex.cli import main


@pytest.fixture(autouse=True)
def project(kit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kit.ensemble().save("model.json")
    kit.folder(tmp_path / "in", 3)


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_bad_files_are_named_and_the_rest_go_on(kit, tmp_path, out):
    (tmp_path / "in/000.png").write_text("not an image")
    cv2.imwrite("in/001.png", np.dstack([kit.image(seed) for seed in range(3)]))
    result = run("predict model.json in -o out --roi --pixel-size 0.5x2nm")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "000.png: is not a PNG" in result.stderr
    assert "001.png: The image does not fit the model: it has 3 channel" in result.stderr
    (row,) = kit.rows(out / "images.csv")
    assert (row["image"], row["area_nm2"]) == ("002.png", row["area"])
    assert (out / "outlines/002_RoiSet.zip").exists()
    assert "skipped 1" in run("predict model.json in/002.png -o out --resume --masks-only").stderr


def test_suggest_lists_the_ranking(kit):
    expected = kit.ensemble().suggest("in").images
    listed = json.loads(run("suggest model.json in --json").stdout)["images"]
    assert listed == [{"path": str(path), "disagreement": score} for path, score in expected]
    _, line = run("suggest model.json in --top 1").stdout.splitlines()
    assert line.split() == [f"{expected[0].disagreement:.3f}", str(expected[0].path)]


def test_a_few_images_load_nothing_heavy():
    program = (
        "import sys, cgplex.cli.predict, cgplex.cli.suggest; print('numpy' in sys.modules);"
        "cgplex.cli.main('predict model.json in -o out'.split(), standalone_mode=False);"
        "heavy = 'numba cgplex.cgp scipy skimage matplotlib tifffile joblib rich'.split();"
        "print([name for name in heavy if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"False", b"[]"]
