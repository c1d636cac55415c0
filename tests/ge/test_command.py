import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from cgplex.cli import main
from cgplex.ge import evolve


@pytest.fixture
def ge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, ["ge", *line.split()], catch_exceptions=False)


def read_csv(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_json_and_saved_files_match_the_api(ge, tmp_path):
    line = "run led --runs 2 --generations 3 --seed 4 --jobs 1 --tiebreak depth,nodes --json -o out"
    runs = json.loads(ge(line).stdout)["runs"]
    same = evolve("led", runs=2, generations=3, seed=4, jobs=1, tiebreak=["nodes", "depth"])
    assert runs == [run.summary() for run in same.runs]
    history = read_csv(tmp_path / "out/history.csv")
    assert len(history) == 8
    assert float(history[-1]["mean_nodes"]) == runs[1]["mean_nodes"]
    assert read_csv(tmp_path / "out/runs.csv")[0]["expression"] == runs[0]["expression"]
    assert "--overwrite" in ge(line).stderr
    assert ge(line + " --overwrite").exit_code == 0


def test_a_table_with_and_without_a_grammar(ge, tmp_path):
    rows = [f"{a};{b};{'go' if a == 'no' else b}" for a in ("yes", "no") for b in ("bus", "car")]
    (tmp_path / "t.csv").write_text("Trips\n\nRain;Owns;Way\n" + "\n".join(rows))
    (tmp_path / "g.bnf").write_text(
        "<c> ::= if(<x>, <c>, <c>) | go | bus | car\n<x> ::= rain | owns_car"
    )
    default = ge("run --data t.csv --target way --generations 20")
    assert "no training error: 1 of 1" in default.stdout
    assert "x[2] Owns_car" in default.stderr
    own = ge("run --data t.csv --target way --generations 20 --grammar g.bnf")
    assert own.stdout.endswith("\nif(rain, if(owns_car, car, bus), go)\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "Give either a problem"),
        ("run --data t.csv", "--target COLUMN"),
        ("run --data t.csv --target y", "t.csv: cannot be read"),
        ("run mux3 --grammar .", "cannot be read"),
        ("run mux3 --runs 0", "--runs must be at least 1"),
        ("run mux3 --test-share 30", "such as 0.3"),
    ],
)
def test_mistakes_give_one_message(ge, line, message):
    outcome = ge(line)
    assert (outcome.exit_code, outcome.stdout) == (1, "")
    assert message in outcome.stderr


def test_the_reproduction_resumes_and_reports(ge, tmp_path):
    line = "reproduce -o r --problem mux11 --problem led --runs 3 --generations 2 --jobs 1"
    report = ge(line).stdout
    assert "| nodes | 0 of 3 (29 of 30) |" in report
    assert len(list((tmp_path / "r").glob("*.png"))) == 7

    cells = {
        (c["problem"], c["method"], c["measure"]): c
        for c in read_csv(tmp_path / "r/statistics.csv")
    }
    plain, lexi2 = (
        [
            run.history[-1].mean_nodes
            for run in evolve("led", **o, runs=3, generations=2, jobs=1).runs
        ]
        for o in ({"selection": "lexicase"}, {"tiebreak": "depth"})
    )
    cell = cells["led", "depth", "nodes"]
    assert float(cell["mean"]) == pytest.approx(np.mean(lexi2))
    assert float(cell["t_test_p"]) == pytest.approx(stats.ttest_ind(plain, lexi2).pvalue)
    assert float(cell["paper_mean"]) == 245

    lost, cut, kept = sorted((tmp_path / "r/runs").iterdir())[:3]
    lost.unlink()
    cut.write_text("{")
    written = kept.stat().st_mtime_ns
    assert ge(line).stdout == report
    assert kept.stat().st_mtime_ns == written
    assert "Give those settings to resume" in ge(line + " --seed 1").stderr
    assert "holds other files" in ge("reproduce -o .").stderr


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_help_loads_nothing_heavy():
    loaded = run_python("import sys, cgplex.cli.ge; print(*sys.modules)").stdout.split()
    assert not {"numpy", "numba", "rich"} & set(loaded)


def test_a_second_process_compiles_nothing():
    evolve("mux3", generations=1)
    second = run_python("from cgplex.cli import main; main('ge run led --generations 1'.split())")
    assert "Best expression" in second.stdout
    assert "Compiling" not in second.stderr
