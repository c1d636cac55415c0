"""One font for every graph, also on a machine that has none installed."""

import html
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pygraphviz

FONT = "DejaVu Sans,Verdana,sans-serif"
"""Verdana is as wide as DejaVu Sans, so a viewer that takes it instead keeps the layout."""

_SYSTEM_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts")
_VARIABLE = "FONTCONFIG_FILE"
_STDERR = 2
_LOCK = threading.Lock()


@cache
def load_fonts() -> None:
    """Start the Fontconfig that comes with Graphviz, which it does on the first text laid out.

    It is older than most systems' own, and warns about their files whatever its settings.
    """
    with _LOCK, _own_settings(), _silence():
        pygraphviz.AGraph(string="graph { text }").layout("dot")


@contextmanager
def _own_settings() -> Iterator[None]:
    """Add matplotlib's fonts to the system's, unless the user names settings of their own."""
    if _VARIABLE in os.environ:
        yield
        return
    matplotlib = find_spec("matplotlib")  # Importing it would take longer than drawing.
    assert matplotlib and matplotlib.origin
    folders = (str(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf"), *_SYSTEM_FOLDERS)
    with tempfile.TemporaryDirectory() as scratch:
        settings = Path(scratch, "fonts.conf")
        settings.write_text(
            f"<fontconfig>{''.join(f'<dir>{html.escape(folder)}</dir>' for folder in folders)}"
            '<cachedir prefix="xdg">fontconfig</cachedir>'
            "<config><rescan><int>0</int></rescan></config></fontconfig>",
            encoding="utf-8",
        )
        os.environ[_VARIABLE] = str(settings)
        try:
            yield
        finally:
            del os.environ[_VARIABLE]


@contextmanager
def _silence() -> Iterator[None]:
    """Discard what C code writes to standard error, if the process has one."""
    with ExitStack() as undo:
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            saved = os.dup(_STDERR)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STDERR)
            os.dup2(nowhere.fileno(), _STDERR)
        yield
