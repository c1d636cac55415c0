"""Gathering functions from many modules, with all that they need, into one namespace."""

import ast
import builtins
import inspect
import keyword
from collections.abc import Collection, Mapping
from functools import reduce
from itertools import count
from types import FunctionType, ModuleType
from typing import Any

import cv2
import numpy as np

from cgplex.endpoints import endpoint
from cgplex.export import source
from cgplex.export.values import NotExportable, assignment, import_line, library_of, package_of
from cgplex.operators.registry import operator

Namespace = Mapping[str, Any]


class Bundle:
    """Imports, and definitions in an order that runs. Names that clash get a number."""

    def __init__(self, reserved: Collection[str]) -> None:
        self.imports = {"import numpy as np"}
        self.definitions: dict[str, str] = {}
        self.taken = {*reserved, *dir(builtins), *keyword.kwlist, "np", "cv2"}
        # Holding each value keeps its id from being used again.
        self._known: dict[Any, tuple[str, Any]] = {id(np): ("np", np), id(cv2): ("cv2", cv2)}

    def free_name(self, wish: str) -> str:
        names = (f"{wish}_{number}" if number > 1 else wish for number in count(1))
        self.taken.add(name := next(name for name in names if name not in self.taken))
        return name

    def add_function(self, function: Any) -> str:
        """Copy a function, even a library's, and return the name that it has here."""
        home = getattr(inspect.unwrap(function), "__globals__", {})
        return self._add(function, function.__name__, home)

    def _add(self, value: Any, name: str, namespace: Namespace) -> str:
        """Provide whatever `name` stands for in a module, and return the name that it has here."""
        if hasattr(value, "cache_info"):  # A cache changes no result.
            value = value.__wrapped__
        is_imported = _is_imported(value, namespace)
        is_def = isinstance(value, FunctionType) and value.__name__ != "<lambda>"
        if not is_imported and (is_def or isinstance(value, type)):
            name = value.__name__
        key = id(value) if is_imported or is_def else (name, id(value))
        if is_new := key not in self._known:
            self._known[key] = self.free_name(name), value
        here = self._known[key][0]
        if is_imported:
            self.imports.add(import_line(value, here))
        elif is_new and is_def:
            variables = value.__globals__ | _closure(value)
            self.definitions[here] = self._link(source.function_source(value, here), variables)
        elif is_new:
            self.definitions[here] = self._statement(value, name, here, _home(value) or namespace)
        return here

    def _statement(self, value: Any, name: str, here: str, namespace: Namespace) -> str:
        """A user's constant is written by value, since a file or a loop may have filled it."""
        node, by_value = source.statement(name, namespace), assignment(here, value)
        if by_value and not (node and package_of(namespace.get("__name__")) == "cgplex"):
            return by_value
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            return f"{here} = {self._link(ast.unparse(node.value), namespace)}"
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.name = here
            node.decorator_list = [d for d in node.decorator_list if not _registers(d, namespace)]
            return self._link(ast.unparse(node), namespace)
        raise NotExportable(
            f"it uses '{name}', a {type(value).__name__} that cannot be written as code. "
            "Make it inside the function, or in one statement at the top of the file"
        )

    def _link(self, text: str, namespace: Namespace) -> str:
        """Add what the text refers to, and make it use the names that those have here."""
        paths = [path for path in source.references(text) if path[0] in namespace]
        return source.renamed(text, {path: self._resolve(path, namespace) for path in paths})

    def _resolve(self, path: source.Dotted, namespace: Namespace) -> source.Dotted:
        """`tools.blur` becomes a copy of `blur`, and `PIL.Image.open` needs `import PIL.Image`."""
        name, *rest = path
        value = namespace[name]
        if rest and isinstance(value, ModuleType) and not _is_imported(value, namespace):
            return self._resolve(path[1:], vars(value))
        module = value
        for length, part in enumerate(rest if isinstance(value, ModuleType) else (), 2):
            module = getattr(module, part, None)
            if isinstance(module, ModuleType) and module.__name__ == ".".join(path[:length]):
                self.imports.add(f"import {module.__name__}")
        return self._add(value, name, namespace), *rest


def _is_imported(value: Any, namespace: Namespace) -> bool:
    """Libraries are imported; cgplex and the package that is being copied from are not."""
    library = library_of(value)
    return library is not None and package_of(library) != package_of(namespace.get("__name__"))


def _closure(function: FunctionType) -> dict[str, Any]:
    values = (cell.cell_contents for cell in function.__closure__ or ())
    return dict(zip(function.__code__.co_freevars, values, strict=True))


def _home(value: Any) -> Namespace | None:
    """The variables of the module that defines a class or a lambda."""
    module = inspect.getmodule(value) if isinstance(value, type) else None
    return vars(module) if module else getattr(value, "__globals__", None)


def _registers(decorator: ast.expr, namespace: Namespace) -> bool:
    """Whether this is `operator` or `endpoint`, under whatever name."""
    name, *rest = source.dotted(getattr(decorator, "func", decorator)) or [""]
    return name in namespace and reduce(getattr, rest, namespace[name]) in (operator, endpoint)
