"""The command on poor consoles, full disks and read-only installs, and under Ctrl-C."""

import os
import shutil
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
from scenes import binary_folder, command, scenes

import cgplex
from cgplex.cli import COMMANDS
from cgplex.pipeline.plugins import load_plugin

linux = pytest.mark.skipif(sys.platform != "linux", reason="/dev/full and signals")


def run(*words, encoding="utf-8", **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    variables = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONUNBUFFERED": ""}
    return subprocess.run(command(*words), env=variables, timeout=300, **streams)


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_help_and_names_print_on_any_console(tmp_path, encoding):
    folder = binary_folder(tmp_path, train=1, test=0) / "train"
    for kind in ("images", "masks"):
        (folder / kind / "0.png").rename(folder / kind / "細胞.png")
    for words in [("--help",), *((name, "--help") for name in COMMANDS), ("inspect", folder)]:
        done = run(*words, encoding=encoding)
        assert done.returncode == 0, done.stderr
    assert rb"\u7d30\u80de.png" in done.stdout or "細胞.png".encode() in done.stdout


def test_a_printed_script_is_utf8_on_any_console(tmp_path):
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        "import cgplex\n@cgplex.endpoint\ndef mine(plane):\n"
        '    "Above 9 µm, or λ."\n    return (plane > 99).astype("int32")\n',
        "utf-8",
    )
    load_plugin(plugin)
    model = cgplex.train(*scenes(range(2)), endpoint="mine", generations=0, runs=1, jobs=1)
    model.save(tmp_path / "model.json")
    printed = run("export", tmp_path, "--plugin", plugin, encoding="cp1252").stdout.decode()
    assert printed == model.to_python() and "9 µm, or λ" in printed


@linux
@pytest.mark.parametrize("words", [("--help",), ("train", "--help"), ("inspect", ".", "--json")])
def test_output_that_cannot_be_written_ends_plainly(tmp_path, words):
    binary_folder(tmp_path, train=1, test=0)
    with Path("/dev/full").open("w") as full:
        done = run(*words, stdout=full, cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr == b"Error: The output cannot be written: No space left on device.\n"
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*words, stdout=writer, cwd=tmp_path)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@linux
def test_training_outlives_a_log_that_cannot_be_written(tmp_path):
    words = ("train", binary_folder(tmp_path / "data"), "--generations", 1, "--runs", 1)
    with Path("/dev/full").open("w") as full:
        done = run(*words, "-o", tmp_path / "run", stderr=full)
    assert done.returncode == 0 and (tmp_path / "run/report.html").exists()


@linux
@pytest.mark.parametrize("moment", ["plug-in", "compiled loop"])
def test_ctrl_c_exits_130(tmp_path, moment):
    (tmp_path / "slow.py").write_text(
        "import sys, time\nprint('generation', file=sys.stderr)\ntime.sleep(300)"
    )
    words = ("show", "model.json", "--plugin", "slow.py")
    if moment == "compiled loop":
        words = ("ge", "run", "parity5", "--generations", 10**6, "-o", "out")
    with subprocess.Popen(
        command(*words),
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any("generation" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == "Interrupted."
    assert process.returncode == 130 and not (tmp_path / "out").exists()


@linux
def test_an_install_with_nowhere_to_cache_still_compiles(tmp_path):
    """A file in the place of each cache folder stops even root from making it."""
    package = tmp_path / "cgplex"
    for source, place in [(cgplex.__path__[0], ""), (files("cgplex.functions"), "functions")]:
        shutil.copytree(source, package / place, ignore=shutil.ignore_patterns("__pycache__"))
    for marker in package.rglob("__init__.py"):
        (marker.parent / "__pycache__").touch()
    home = str(package / "__pycache__")
    script = """
import numpy as np, cgplex.ge.evolution, cgplex.selection.methods
from cgplex.cgp.logistic import basis
from cgplex.cli.console import announce_compilation
with announce_compilation():
    print(basis(np.arange(7))[0, 0])
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "1.0\n" and "set NUMBA_CACHE_DIR" in done.stderr, done.stderr
