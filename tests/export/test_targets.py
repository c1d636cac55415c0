"""A target is one file, which the command finds and picks by suffix."""

import sys

import numpy as np
import pytest
from click.testing import CliRunner
from report.builders import chain

from cgplex.cli import main
from cgplex.export import targets
from cgplex.model import Model
from cgplex.operators import OPERATORS

LISTING = """
from cgplex.pipeline.lowering import lower

SUFFIXES = (".lst", ".calls")

def export(pipeline):
    return " ".join(call.function.__name__ for call in lower(pipeline))
"""


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Run the command with one more file among the targets."""
    (tmp_path / "targets").mkdir()
    (tmp_path / "targets/listing.py").write_text(LISTING)
    monkeypatch.setattr(targets, "__path__", [*targets.__path__, str(tmp_path / "targets")])
    monkeypatch.chdir(tmp_path)
    Model(chain(np.random.default_rng(0), [OPERATORS["median"]])).save("model.json")
    yield lambda *words: CliRunner().invoke(main, ["export", "model.json", *words])
    sys.modules.pop("cgplex.export.targets.listing", None)


def test_a_new_file_is_a_new_target(export, tmp_path):
    for name in ("a.lst", "a.calls", "a.py"):
        assert export("-o", name).exit_code == 0
    assert (tmp_path / "a.lst").read_text() == "channel median threshold as_mask"
    assert (tmp_path / "a.calls").read_text() == "channel median threshold as_mask"
    assert "def segment(" in export().stdout
    assert (tmp_path / "a.py").read_text(encoding="utf-8") == export().stdout


@pytest.mark.parametrize("name", ["model.json", "pipeline", ""])
def test_another_suffix_is_refused_with_those_that_there_are(export, tmp_path, name):
    before = (tmp_path / "model.json").read_bytes()
    refused = export("-o", name)
    assert refused.exit_code == 2
    assert all(suffix in refused.stderr for suffix in (".py", ".lst", ".calls"))
    assert (tmp_path / "model.json").read_bytes() == before
