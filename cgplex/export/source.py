"""The source of a function or constant, and the names in it.

Work is cached by the text that it is done on, so an edited file is never mistaken for its old self.
"""

import ast
import copy
import linecache
import symtable
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import FunctionType
from typing import Any

from cgplex.export.values import NotExportable, is_library, literal

Dotted = tuple[str, ...]
"""("a", "b", "c") for `a.b.c`."""


def function_source(function: FunctionType, name: str) -> str:
    """A function's `def` under this name, without decorators or annotations."""
    code = function.__code__
    file = _file_text(code.co_filename, function.__globals__)
    if (found := _functions(file).get((code.co_name, code.co_firstlineno))) is None:
        raise NotExportable(
            f"the source of '{code.co_name}' cannot be found. Define it with def in a file, and "
            "load that file again after changing it"
        )
    return _plain_def(found, file, name, default_literals(function))


def default_literals(function: FunctionType) -> tuple[str | None, ...]:
    """Defaults go by value, since the names that they were worked out from may be gone."""
    values = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
    return tuple(map(literal, values))


def statement(name: str, namespace: Mapping[str, Any]) -> ast.stmt | None:
    """The one statement at the top level of a module's file that binds the name."""
    module = _parse(_file_text(namespace.get("__file__") or ""))
    found = [each for each in module.body if _bound(each) == [(name,)]]
    return copy.copy(found[0]) if len(found) == 1 else None


@lru_cache(maxsize=1024)
def references(text: str) -> list[Dotted]:
    """What a statement reads from outside itself. It must be able to stand in another file."""
    try:
        tables = [symtable.symtable(text, "<export>", "exec")]
    except SyntaxError as error:
        raise NotExportable(f"it cannot stand alone: {error.msg}. Keep no state") from error
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    outer = {s.get_name() for s in symbols if s.is_global() and s.is_referenced()}
    if "__file__" in outer:
        raise NotExportable("it uses __file__. Load what it needs into a constant instead")
    return [path for path in dict.fromkeys(_paths(ast.parse(text))) if path[0] in outer]


def renamed(text: str, names: Mapping[Dotted, Dotted]) -> str:
    """With other names for what it refers to. Comments survive only if none differs."""

    class Renamer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            path = dotted(node)
            return ast.Name(".".join(names.get(path, path))) if path else self.generic_visit(node)

    is_same = all(old == new for old, new in names.items())
    return text if is_same else ast.unparse(Renamer().visit(ast.parse(text)))


def dotted(node: ast.AST) -> Dotted:
    """Empty for an expression that is neither a name nor an attribute of one."""
    if isinstance(node, ast.Attribute) and (start := dotted(node.value)):
        return *start, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()


def _paths(node: ast.AST) -> Iterator[Dotted]:
    if isinstance(node, ast.Global):
        raise NotExportable(f"it sets the global '{node.names[0]}'. Keep no state between calls")
    if not all(map(is_library, _imported(node))):
        raise NotExportable(
            f"it has '{ast.unparse(node)}' inside a function. Move that to the top of the file"
        )
    if path := dotted(node):
        yield path
    else:
        for child in ast.iter_child_nodes(node):
            yield from _paths(child)


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom):
        return ["." * node.level + (node.module or "")]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def _bound(node: ast.stmt) -> list[Dotted]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [(node.name,)]
    if isinstance(node, ast.Assign):
        return list(map(dotted, node.targets))
    return [dotted(node.target)] if isinstance(node, ast.AnnAssign) else []


@lru_cache(maxsize=1024)
def _plain_def(node: ast.FunctionDef, file: str, name: str, defaults: tuple[str | None]) -> str:
    """The head of each `def` in it is written anew. Its other lines stay, with their comments."""
    lines = file.split("\n")
    margins = [lines[d.body[0].lineno - 1][: d.body[0].col_offset] for d in _defs(node)]
    lines = lines[node.lineno - 1 : node.end_lineno]
    if node.col_offset or not all(map(str.isspace, margins)):  # Nested, or all on one line.
        lines = ast.unparse(node).split("\n")[len(node.decorator_list) :]
    outer, *inner = _defs(ast.parse("\n".join(lines)))
    outer.name, values = name, iter(defaults)
    both: list[list[Any]] = [outer.args.defaults, outer.args.kw_defaults]
    for written in both:
        written[:] = [old and ast.Name(next(values, None) or ast.unparse(old)) for old in written]
    for each in sorted([outer, *inner], key=lambda each: -each.lineno):
        for argument in ast.walk(each.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        indent = lines[each.lineno - 1][: each.col_offset]
        head = f"{indent}def {each.name}({ast.unparse(each.args)}):"
        lines[each.lineno - 1 : _first_line(each.body[0]) - 1] = [head]
    return "\n".join(lines).rstrip()


def _defs(node: ast.AST) -> Iterator[ast.FunctionDef]:
    if isinstance(node, ast.FunctionDef):
        yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):  # Most nodes are, and none of them holds a def.
            yield from _defs(child)


def _file_text(path: str, namespace: dict[str, Any] | None = None) -> str:
    linecache.checkcache(path)
    return "".join(linecache.getlines(path, namespace))


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])


@lru_cache(maxsize=64)
def _parse(file: str) -> ast.Module:
    try:
        return ast.parse(file)
    except SyntaxError:  # The file has been edited since it was run.
        return ast.Module([], [])


@lru_cache(maxsize=64)
def _functions(file: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """Every `def`, by its name and by its first line as a code object counts it."""
    return {(node.name, _first_line(node)): node for node in _defs(_parse(file))}
