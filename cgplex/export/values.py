"""Spelling a value as code: as a literal, or as an import from an installed library."""

import math
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np


class NotExportable(Exception):
    """Says what stands in the way, and what to do about it."""


def assignment(name: str, value: Any) -> str | None:
    """`name = literal`, in short lines unless a break could fall inside text."""
    spelled = literal(value)
    line = spelled and f"{name} = {spelled}"
    if not line or "'" in line or '"' in line or len(line) <= 100:
        return line
    return "\n    ".join(re.findall(r"(.{1,96}$|.{1,95},|.+) ?", line))


def literal(value: Any) -> str | None:
    """An expression for plain data and arrays, which needs only `np`. None for anything else."""
    try:
        return _literal(value)
    except NotExportable:
        return None


def _literal(value: Any) -> str:
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return f"float('{value}')"
    if kind is str and not {"'", '"'} & set(value):
        return f'"{repr(value)[1:-1]}"'
    if value is None or kind in (bool, int, float, str, bytes, range):
        return repr(value)
    if kind in (list, tuple):
        items = ", ".join(map(_literal, value))
        return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
    if kind is dict:
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, np.generic) and value.dtype.kind in "buif":
        return f"np.{value.dtype.name}({_literal(value.item())})"
    if kind is np.ndarray and value.dtype.kind in "buif":
        return f"np.array({_literal(value.tolist())}, np.{value.dtype.name})"
    raise NotExportable(f"a {kind.__name__} has no literal")


def package_of(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def is_library(module_name: str) -> bool:
    """Whether a script can import this module wherever the same libraries are installed."""
    package = package_of(module_name)
    if package in sys.stdlib_module_names or package in ("cv2", "numpy"):
        return True
    module = sys.modules.get(package)
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    return package != "cgplex" and bool({"site-packages", "dist-packages"} & {*Path(place).parts})


def library_of(value: Any) -> str | None:
    """A library module's name, or the shortest from which a function or class can be imported."""
    name = getattr(value, "__name__", None)
    if isinstance(value, ModuleType):
        return name if is_library(value.__name__) else None
    parts = str(getattr(value, "__module__", None)).split(".")
    homes = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
    for home in (*homes, "cv2", "numpy", "scipy.special"):  # Compiled functions name no module.
        if isinstance(name, str) and getattr(sys.modules.get(home), name, None) is value:
            return home if is_library(home) else None
    return None


def import_line(value: Any, name: str) -> str:
    """The statement that binds a library's module, function or class to a name."""
    if isinstance(value, ModuleType):
        home, _, own = value.__name__.rpartition(".")
    else:
        home, own = str(library_of(value)), value.__name__
    return f"from {home} " * bool(home) + f"import {own}" + f" as {name}" * (name != own)
