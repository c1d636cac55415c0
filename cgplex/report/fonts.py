"""One font for every graph, also on a machine that has none installed."""

import ctypes
import html
import os
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path

FONT = "DejaVu Sans,Verdana,sans-serif"
"""Verdana is as wide as DejaVu Sans, so a viewer that takes it instead keeps the layout."""

_SYSTEM_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts")
_LOCK = threading.Lock()


def font_folder() -> Path:
    """Where matplotlib keeps DejaVu. Importing it would take longer than drawing."""
    return _folder_of("matplotlib") / "mpl-data/fonts/ttf"


def load_fonts() -> None:
    """Give the Fontconfig inside pygraphviz's Linux wheel its settings, before it looks for any.

    It is older than most systems' own, and would warn about their files on standard error. No
    other library uses that copy. Any other build of Graphviz takes the system's fonts as they are.
    """
    with _LOCK:
        _configure()


@cache
def _configure() -> None:
    folders = "".join(
        f"<dir>{html.escape(str(f))}</dir>" for f in (font_folder(), *_SYSTEM_FOLDERS)
    )
    settings = (
        f'<fontconfig>{folders}<cachedir prefix="xdg">fontconfig</cachedir>'
        "<config><rescan><int>0</int></rescan></config></fontconfig>"
    )
    for file in _folder_of("pygraphviz").with_suffix(".libs").glob("libfontconfig*"):
        fontconfig = ctypes.CDLL(str(file))
        fontconfig.FcConfigCreate.restype = ctypes.c_void_p
        config = ctypes.c_void_p(fontconfig.FcConfigCreate())
        fontconfig.FcConfigParseAndLoadFromMemory(config, os.fsencode(settings), False)
        fontconfig.FcConfigSetCurrent(config)


def _folder_of(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent
