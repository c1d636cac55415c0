"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

import cgplex
from cgplex.endpoints import ENDPOINTS
from cgplex.options import as_flags

PACKAGE = Path(cgplex.__file__).parent
MODELS = Path(__file__).parent / "saved_models" / "version1"


def texts(path):
    """The strings in a file, but for its docstrings."""
    tree = ast.parse(path.read_text("utf-8"))
    documenting = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return [c.value for c in constants if isinstance(c.value, str) and id(c) not in documenting]


def python(code, cwd):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=cwd)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "")


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("cgplex", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_only_an_endpoints_own_file_knows_its_name():
    names = ENDPOINTS.keys() - {"vote", "margin", "ellipse"}  # Also roles, and a kernel's shape.
    for path in PACKAGE.rglob("*.py"):
        assert path.parent.name == "endpoints" or not names & set(texts(path)), path


def test_only_the_command_line_names_a_flag():
    for path in PACKAGE.rglob("*.py"):
        words = (word.lstrip("(`'") for text in texts(path) for word in text.split())
        flags = [word for word in words if word.startswith("--") and word[2:3].isalpha()]
        assert "cli" in path.parts or not flags, path


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass `task='instance'` or `max_nodes=5`.", "Pass --task instance or --max-nodes 5."),
        ("Use `resume=True` with another `output`.", "Use --resume with another -o."),
        ("Pass `background='#ff0000'`.", "Pass --background '#ff0000'."),
        ("Run `cgplex export` on it.", "Run `cgplex export` on it."),
    ],
)
def test_the_command_line_spells_a_setting_as_its_flag(message, expected):
    assert as_flags(message) == expected


def test_using_a_model_loads_no_search(tmp_path):
    code = f"""
import sys, cgplex
model, image = cgplex.load({str(MODELS / "instance")!r}), {str(MODELS / "instance/image.png")!r}
model.predict_files(image, "out", jobs=1), model.to_python(), model.draw("graph.svg", image)
assert not {{"numba", "cgplex.cgp", "cgplex.ge", "cgplex.training"}} & sys.modules.keys()
"""
    python(code, tmp_path)


def test_no_effect_outlives_a_call(tmp_path):
    code = """
import logging, os, signal, threading, warnings
# What the libraries do as they are imported is their own affair.
import cv2, imagecodecs, matplotlib.pyplot, numba, pygraphviz, scipy.linalg, tifffile, PIL.Image

def state():
    loggers = [logging.getLogger(name) for name in ("", "tifffile", "imagecodecs", "roifile")]
    return (
        cv2.getNumThreads(), list(warnings.filters), dict(os.environ), os.fstat(2).st_ino,
        signal.getsignal(signal.SIGINT), threading.active_count(), PIL.Image.MAX_IMAGE_PIXELS,
        [(logger.level, list(logger.filters), list(logger.handlers)) for logger in loggers],
    )

cv2.setNumThreads(3)
before = state()
import cgplex
cgplex.demo("demo")
model = cgplex.train("demo/coins", output="run", generations=2, jobs=1)
model.predict_files("demo/coins/test", "out", jobs=2), model.evaluate("demo/coins")
assert state() == before, [(a, b) for a, b in zip(before, state()) if a != b]
"""
    python(code, tmp_path)
