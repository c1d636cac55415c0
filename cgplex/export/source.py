"""Finding the source of a function or constant, and rewriting it for another file."""

import ast
import linecache
import symtable
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import FunctionType
from typing import Any


class NotExportable(Exception):
    """Says what stands in the way, and what to do about it."""


@dataclass(frozen=True)
class Definition:
    """One statement, which may be changed freely, and the lines of the file that it is from."""

    tree: ast.stmt
    lines: list[str]

    @property
    def text(self) -> str:
        """The statement as its author wrote it, with any decorators."""
        return self.between(self.tree, self.tree)

    def between(self, first: ast.stmt, last: ast.stmt) -> str:
        return "".join(self.lines[_first_line(first) - 1 : last.end_lineno]).rstrip()


def function_definition(function: FunctionType) -> Definition:
    """The `def` behind a function's own code, without decorators or annotations."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    found = _functions("".join(lines)).get((code.co_name, code.co_firstlineno))
    if found is None:
        raise NotExportable(
            f"the source of '{code.co_name}' cannot be found. Define it with def in a file, and "
            "load that file again after changing it"
        )
    tree = _copy(found)
    tree.decorator_list, tree.returns = [], None
    for argument in ast.walk(tree.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return Definition(tree, lines)


def statement_definition(name: str, namespace: Mapping[str, Any]) -> Definition | None:
    """The one statement at the top level of a module's file that binds the name."""
    linecache.checkcache(file := namespace.get("__file__") or "")
    lines = linecache.getlines(file)
    found = [statement for statement in _parse("".join(lines)).body if _binds(statement, name)]
    return Definition(_copy(found[0]), lines) if len(found) == 1 else None


def outer_names(tree: ast.stmt) -> set[str]:
    """The names that a statement reads from outside itself."""
    tables = [symtable.symtable(ast.unparse(tree), "<export>", "exec")]
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    return {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}


def dotted(node: ast.AST) -> list[str]:
    """["a", "b", "c"] for `a.b.c`, and [] for any other kind of expression."""
    if isinstance(node, ast.Attribute) and (start := dotted(node.value)):
        return [*start, node.attr]
    return [node.id] if isinstance(node, ast.Name) else []


def function_text(definition: Definition, body_changed: bool) -> str:
    """A function's source. Where its body is as it was, that keeps its comments and layout."""
    tree = definition.tree
    assert isinstance(tree, ast.FunctionDef)
    first = tree.body[0]
    shares_a_line = definition.lines[first.lineno - 1][: first.col_offset].strip()
    if body_changed or tree.col_offset or shares_a_line:
        return ast.unparse(tree)
    return f"def {tree.name}({ast.unparse(tree.args)}):\n{definition.between(first, tree)}"


def _first_line(statement: ast.stmt) -> int:
    return min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])


def _binds(statement: ast.stmt, name: str) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return statement.name == name
    if isinstance(statement, ast.Assign):
        return [dotted(target) for target in statement.targets] == [[name]]
    return isinstance(statement, ast.AnnAssign) and dotted(statement.target) == [name]


@lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError:  # The file has been edited since it was run.
        return ast.Module([], [])


@lru_cache(maxsize=64)
def _functions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """Every `def`, by its name and by its first line as a code object counts it."""
    return {
        (node.name, _first_line(node)): node
        for node in ast.walk(_parse(text))
        if isinstance(node, ast.FunctionDef)
    }


def _copy(node: Any) -> Any:
    """A deep copy of a syntax tree, several times faster than the general one."""
    if isinstance(node, list):
        return [_copy(item) for item in node]
    if isinstance(node, ast.AST):
        return type(node)(**{key: _copy(value) for key, value in vars(node).items()})
    return node
