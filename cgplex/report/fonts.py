"""One font for every graph, also on a machine that has none installed."""

import html
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

FONT = "DejaVu Sans,Verdana,sans-serif"
"""Verdana is as wide as DejaVu Sans, so a viewer that takes it instead keeps the layout."""

_VARIABLE = "FONTCONFIG_FILE"
_LOCK = threading.Lock()


@contextmanager
def known_fonts(scratch: Path) -> Iterator[None]:
    """Point Graphviz's Fontconfig at matplotlib's fonts, and at the system's for other scripts.

    It is older than most systems' own settings, and would print warnings about them.
    """
    with _LOCK:
        if _VARIABLE in os.environ:
            yield
            return
        settings = scratch / "fonts.conf"
        settings.write_text(_settings(scratch), encoding="utf-8")
        os.environ[_VARIABLE] = str(settings)
        try:
            yield
        finally:
            del os.environ[_VARIABLE]


def _settings(scratch: Path) -> str:
    matplotlib = find_spec("matplotlib")  # Importing it would take longer than drawing.
    assert matplotlib and matplotlib.origin
    bundled = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    folders = (bundled, "/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts")
    entries = [f"<dir>{html.escape(str(folder))}</dir>" for folder in folders]
    entries.append('<cachedir prefix="xdg">fontconfig</cachedir>')
    entries.append(f"<cachedir>{html.escape(str(scratch))}</cachedir>")
    entries.append("<config><rescan><int>0</int></rescan></config>")
    return f"<fontconfig>{''.join(entries)}</fontconfig>"
