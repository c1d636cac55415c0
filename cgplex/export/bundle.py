"""Gathering functions from many modules, with all that they need, into one namespace."""

import ast
import builtins
import inspect
import keyword
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from types import FunctionType, ModuleType
from typing import Any

import cv2
import numpy as np

from cgplex.export import source
from cgplex.export.source import NotExportable, dotted
from cgplex.export.values import import_line, is_library, library_home, literal, package_of

LINE = 100

Namespace = Mapping[str, Any]


class Bundle:
    """Imports, and definitions in an order that runs. Names that clash get a number."""

    def __init__(self, reserved: Collection[str]) -> None:
        self.imports = {"import numpy as np"}
        self.taken = {*reserved, *dir(builtins), *keyword.kwlist, "np", "cv2"}
        self._definitions: dict[str, str] = {}
        self._movable: set[str] = set()
        # Holding each value keeps its id from being used again.
        self._known: dict[Any, tuple[str, Any]] = {id(np): ("np", np), id(cv2): ("cv2", cv2)}

    def add_function(self, function: Callable[..., Any]) -> str:
        """Copy a function, wherever it is from, and return the name that it has here."""
        if not isinstance(function, FunctionType):
            inner = getattr(inspect.unwrap(function), "__globals__", {})
            return self.add(function, function.__name__, inner)
        return self._once(id(function), function, function.__name__, self._define_function)

    def add(self, value: Any, name: str, namespace: Namespace) -> str:
        """Provide whatever `name` stands for in a module, and return the name that it has here."""
        if hasattr(value, "cache_info"):  # A cache changes no result.
            value = value.__wrapped__
        if self.is_imported(value, namespace):
            here = self._once(id(value), value, name, lambda *_: None)
            self.imports.add(import_line(value, here))
            return here
        if isinstance(value, FunctionType) and value.__name__ != "<lambda>":
            return self.add_function(value)
        home = getattr(value, "__globals__", None) or namespace
        if isinstance(value, type) and (module := inspect.getmodule(value)):
            name, home = value.__name__, vars(module)
        return self._once(
            (name, id(value)), value, name, lambda _, here: self._define(value, name, here, home)
        )

    def take_functions(self, names: Iterable[str]) -> list[str]:
        """Remove and return those of these functions that can be defined before all else."""
        return [self._definitions.pop(n) for n in dict.fromkeys(names) if n in self._movable]

    def take_rest(self) -> list[str]:
        """Remove and return the definitions so far."""
        texts, self._definitions = list(self._definitions.values()), {}
        return texts

    @staticmethod
    def is_imported(value: Any, namespace: Namespace) -> bool:
        """Libraries are imported; cgplex and the package that is being copied from are not."""
        home = value.__name__ if isinstance(value, ModuleType) else library_home(value)
        own = package_of(namespace.get("__name__"))
        return home is not None and is_library(home) and package_of(home) != own

    def _once(self, key: Any, value: Any, wish: str, define: Callable[[Any, str], Any]) -> str:
        if key not in self._known:
            names = (f"{wish}_{number}" if number > 1 else wish for number in count(1))
            name = next(name for name in names if name not in self.taken)
            self.taken.add(name)
            self._known[key] = name, value
            if text := define(value, name):
                self._definitions[name] = text
        return self._known[key][0]

    def _define_function(self, function: FunctionType, name: str) -> str:
        definition = source.function_definition(function)
        tree = definition.tree
        assert isinstance(tree, ast.FunctionDef)
        tree.name = name
        _freeze_defaults(tree.args, function)
        if not source.outer_names(ast.Expr(ast.Lambda(tree.args, ast.Constant(None)))) - {"np"}:
            self._movable.add(name)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        namespace = function.__globals__ | {key: cell.cell_contents for key, cell in cells}
        return source.function_text(definition, _Linker(self, namespace).link(tree))

    def _define(self, value: Any, name: str, here: str, namespace: Namespace) -> str:
        """A user's constant is written by value, since a file or a loop may have filled it."""
        built_in = package_of(namespace.get("__name__")) == "cgplex"
        definition, spelled = source.statement_definition(name, namespace), literal(value)
        if spelled and not (built_in and definition):
            return _wrapped(f"{here} = {spelled}")
        if definition is None:
            raise NotExportable(
                f"it uses '{name}', a {type(value).__name__} that cannot be written as code. "
                "Make it inside the function, or in one statement at the top of the file"
            )
        tree = definition.tree
        if isinstance(tree, ast.Assign | ast.AnnAssign) and tree.value:
            expression = ast.Expr(tree.value)
            as_written = not _Linker(self, namespace).link(expression) and here == name
            if as_written and isinstance(tree, ast.Assign):
                return definition.text
            return f"{here} = {ast.unparse(expression)}"
        assert isinstance(tree, ast.FunctionDef | ast.ClassDef)
        tree.name = here
        tree.decorator_list = [d for d in tree.decorator_list if not _registers(d, namespace)]
        _Linker(self, namespace).link(tree)
        return ast.unparse(tree)


class _Linker(ast.NodeTransformer):
    """Adds what one statement refers to, and makes the statement use the bundle's names."""

    def __init__(self, bundle: Bundle, namespace: Namespace) -> None:
        self._bundle, self._namespace = bundle, namespace
        self._outer: set[str] = set()
        self._changed = False

    def link(self, tree: ast.stmt) -> bool:
        """Return whether the statement had to change."""
        try:
            self._outer = source.outer_names(tree) & self._namespace.keys()
        except SyntaxError as error:
            raise NotExportable(f"it cannot stand alone: {error.msg}. Keep no state") from error
        if "__file__" in self._outer:
            raise NotExportable("it uses __file__. Load what it needs into a constant instead")
        self.visit(tree)
        return self._changed

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        path = dotted(node)
        if not path or path[0] not in self._outer:
            return self.generic_visit(node)
        name, *rest = path
        namespace, value = self._namespace, self._namespace[name]
        while rest and isinstance(value, ModuleType):
            if self._bundle.is_imported(value, self._namespace):
                self._import_submodule(value, path)
                break
            name, namespace = rest.pop(0), vars(value)
            value = getattr(value, name)
        linked = [self._bundle.add(value, name, namespace), *rest]
        self._changed |= linked != path
        return node if linked == path else ast.parse(".".join(linked), mode="eval").body

    visit_Attribute = visit_Name

    def visit_Global(self, node: ast.Global) -> ast.AST:
        raise NotExportable(f"it sets the global '{node.names[0]}'. Keep no state between calls")

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> ast.AST:
        is_from = isinstance(node, ast.ImportFrom)
        for name in [getattr(node, "module", "")] if is_from else [a.name for a in node.names]:
            if getattr(node, "level", 0) or not is_library(name):
                raise NotExportable(
                    f"it has '{ast.unparse(node)}' inside a function. Move that to the top of "
                    "the file"
                )
        return node

    visit_ImportFrom = visit_Import

    def _import_submodule(self, module: ModuleType, path: list[str]) -> None:
        """`PIL.Image.open` needs `import PIL.Image`."""
        for length, name in enumerate(path[1:], 2):
            module = getattr(module, name, module)
            if isinstance(module, ModuleType) and module.__name__ == ".".join(path[:length]):
                self._bundle.imports.add(f"import {module.__name__}")


def _freeze_defaults(arguments: ast.arguments, function: FunctionType) -> None:
    """Defaults were worked out when the function was defined, from names that may be gone."""
    keywords = function.__kwdefaults__ or {}
    slots: list[tuple[list[Any], int, Any]] = [
        *((arguments.defaults, i, value) for i, value in enumerate(function.__defaults__ or ())),
        *(
            (arguments.kw_defaults, i, keywords[argument.arg])
            for i, argument in enumerate(arguments.kwonlyargs)
            if argument.arg in keywords
        ),
    ]
    for defaults, index, value in slots:
        if spelled := literal(value):
            defaults[index] = ast.parse(spelled, mode="eval").body


def _registers(decorator: ast.expr, namespace: Namespace) -> bool:
    """Whether this is `operator` or `endpoint`, under whatever name."""
    with suppress(ValueError, KeyError, AttributeError):
        name, *rest = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
        value = namespace[name]
        for attribute in rest:
            value = getattr(value, attribute)
        return package_of(value.__module__) == "cgplex"
    return False


def _wrapped(line: str) -> str:
    """Break a long list of numbers. Text is left alone, since a break could fall inside it."""
    if "'" in line or '"' in line:
        return line
    return textwrap.fill(
        line, LINE, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
