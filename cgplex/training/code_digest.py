"""A digest of what a user's function does, so that a resumed run notices an edit."""

import dis
import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from cgplex.export.values import is_library, package_of

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_NOT_BEHAVIOUR = ("__doc__", "__module__", "__firstlineno__", "__slotnames__")


def code_digest(function: Any, *more: Any) -> str:
    """Covers the function's code, and the helpers, classes and constants that it reaches.

    Comments, layout and the file's place do not count, and other libraries count by name.
    """
    home = getattr(function, "__globals__", {}).get("__name__")
    return _Digests(package_of(home)).of((function, *more))


class _Digests:
    def __init__(self, own_package: str) -> None:
        self._own_package = own_package
        # Holding each value keeps its id from being used again.
        self._known: dict[int, tuple[str, Any]] = {}

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = "itself", value
            text = repr([self.of(part) for part in self._parts(value)])
            self._known[id(value)] = hashlib.sha256(text.encode()).hexdigest()[:16], value
        return self._known[id(value)][0]

    def _parts(self, value: Any) -> Iterator[Any]:
        yield type(value).__name__
        if type(value) in (list, tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.of, value))
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            yield from (value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, CodeType):
            yield from ((step.opname, step.argval) for step in dis.get_instructions(value))
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, FunctionType) and self._is_own(value.__globals__.get("__name__")):
            yield from self._function_parts(value)
        elif isinstance(value, type) and self._is_own(value.__module__):
            yield value.__bases__
            yield from (item for item in vars(value).items() if item[0] not in _NOT_BEHAVIOUR)
        elif isinstance(value, property):
            yield value.fget
        elif hasattr(value, "__wrapped__"):  # As under functools.cache or numba.njit.
            yield value.__wrapped__
        elif isinstance(value, FunctionType | type):
            yield value.__qualname__
        else:
            yield type(value)
            with suppress(Exception):  # What cannot be pickled, such as an open file, has no value.
                state = value.__reduce_ex__(4)
                yield [list(part) if isinstance(part, Iterator) else part for part in state]

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        steps = list(_instructions(function.__code__))
        reached = [function.__globals__.get(s.argval) for s in steps if s.opname == "LOAD_GLOBAL"]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                reached.append(cell.cell_contents)
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        opened = set()
        for value in reached:
            yield value
            if isinstance(value, ModuleType) and self._is_own(value.__name__):
                reached += [] if value in opened else [vars(value).get(name) for name in names]
                opened.add(value)
        for step in steps:
            if step.opname == "IMPORT_NAME":
                yield self._imported_source(step.argval)

    def _imported_source(self, name: str) -> bytes | None:
        """A module that is imported inside a function may not have run yet."""
        with suppress(ImportError, ValueError, OSError):
            if (spec := find_spec(name)) and spec.origin:
                installed = {"site-packages", "dist-packages"} & set(Path(spec.origin).parts)
                if not installed and self._is_own(name):
                    return Path(spec.origin).read_bytes()
        return None

    def _is_own(self, module_name: str | None) -> bool:
        package = package_of(module_name)
        if package in ("__main__", self._own_package):
            return True
        return package != "cgplex" and not is_library(package)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        yield step
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
