"""The built-in vocabulary, and parsing a production that is written in it."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from cgplex.errors import CgplexError, did_you_mean
from cgplex.tables import fold

ARITIES = {"and": 2, "or": 2, "not": 1, "nand": 2, "nor": 2, "xor": 2, "if": 3}
HOLE = "\0"
_MAX_NESTING = 100
_MAX_OUTPUTS = 8
_TOKEN = re.compile(r"x\s*\[\s*(?::\s*,\s*)?[0-9]{1,9}\s*\]|[\w.]+|\S")


@dataclass(frozen=True)
class Hole:
    """The value of the production's `index`-th sub-expression."""

    index: int


@dataclass(frozen=True)
class Input:
    index: int


@dataclass(frozen=True)
class Constant:
    value: int


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple["Tree", ...]


@dataclass(frozen=True)
class Outputs:
    """`o1 = ...; o0 = ...`: the bits of a class number, lowest first."""

    bits: tuple["Tree", ...]


Tree = Hole | Input | Constant | Call | Outputs


class Vocabulary:
    """The names that a table gives to its inputs and classes, beside the built-in ones."""

    def __init__(self, inputs: Sequence[str], classes: dict[str, int]) -> None:
        self._inputs, self._classes = inputs, classes
        self._leaves: dict[str, Tree] = {"false": Constant(0), "true": Constant(1)}
        self._leaves |= {fold(name): Constant(value) for name, value in classes.items()}
        self._leaves |= {fold(name): Input(index) for index, name in enumerate(inputs)}

    def leaf(self, token: str) -> Tree:
        if token.endswith("]") and (digits := re.search("[0-9]+", token)):
            if int(digits[0]) >= len(self._inputs):
                last = len(self._inputs) - 1
                raise CgplexError(f"there is no {token}: the inputs are x[0] to x[{last}].")
            return Input(int(digits[0]))
        if re.fullmatch("[0-9]{1,9}", token):
            return Constant(int(token))
        if fold(token) not in self._leaves:
            raise self.unknown(token)
        return self._leaves[fold(token)]

    def unknown(self, token: str) -> CgplexError:
        names = [name for name in (*self._inputs, *self._classes) if not name.startswith("x[")]
        known = [*ARITIES, "whole numbers", f"x[0] to x[{len(self._inputs) - 1}]", *names[:60]]
        return CgplexError(
            f"'{token}' is not in the vocabulary.{did_you_mean(token, [*ARITIES, *names])} "
            f"It has: {', '.join(known)}{', ...' if names[60:] else ''}."
        )


def parse(text: str, vocabulary: Vocabulary) -> Tree:
    """The tree of one production, in whose text `HOLE` marks each sub-expression."""
    return _Parser(text, vocabulary).whole()


def _operator(token: str) -> str | None:
    """The plain name of an operator, which GRAPE spells with a last underscore."""
    name = fold(token).removesuffix("_")
    return name if name in ARITIES else None


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._tokens = ["", "", *_TOKEN.findall(unicodedata.normalize("NFKC", text))[::-1]]
        self._vocabulary, self._holes = vocabulary, 0

    def whole(self) -> Tree:
        tree = self._outputs() if self._tokens[-2] == "=" else self._expression(0)
        self._expect("")
        return tree

    def _outputs(self) -> Outputs:
        bits = []
        while self._tokens[-1]:
            name = self._tokens.pop()
            self._expect("=")
            bits.append((name, self._expression(0)))
            self._accept(";")
        bits.sort(key=lambda bit: bit[0])
        if [name for name, _ in bits] != [f"o{i}" for i in range(_MAX_OUTPUTS)][: len(bits)]:
            raise CgplexError(f"name the outputs o0, o1 and so on, up to o{_MAX_OUTPUTS - 1}.")
        return Outputs(tuple(tree for _, tree in bits))

    def _expression(self, nesting: int) -> Tree:
        if nesting > _MAX_NESTING:
            raise CgplexError(f"brackets nest over {_MAX_NESTING} deep. Split it into rules.")
        if self._accept(HOLE):
            self._holes += 1
            return Hole(self._holes - 1)
        if self._accept("("):
            return self._bracketed(nesting + 1)
        if not re.match(r"\w", self._tokens[-1]):
            raise self._unexpected("a name")
        token = self._tokens.pop()
        return self._call(token, nesting + 1) if self._accept("(") else self._leaf(token)

    def _leaf(self, token: str) -> Tree:
        if _operator(token):
            raise CgplexError(f"'{token}' needs brackets round its arguments: {token}(...).")
        return self._vocabulary.leaf(token)

    def _bracketed(self, nesting: int) -> Tree:
        tree = self._expression(nesting)
        if (name := _operator(self._tokens[-1])) and ARITIES[name] == 2:
            self._tokens.pop()
            tree = Call(name, (tree, self._expression(nesting)))
        self._expect(")")
        return tree

    def _call(self, token: str, nesting: int) -> Call:
        if not (name := _operator(token)):
            raise self._vocabulary.unknown(token)
        arguments = [self._expression(nesting)]
        while self._accept(","):
            arguments.append(self._expression(nesting))
        self._expect(")")
        if len(arguments) != ARITIES[name]:
            raise CgplexError(f"{name} takes {ARITIES[name]} arguments, not {len(arguments)}.")
        return Call(name, tuple(arguments))

    def _accept(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found and token:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(f"'{token}'" if token else "the end")

    def _unexpected(self, wanted: str) -> CgplexError:
        token = self._tokens[-1]
        found = {"": "the end", HOLE: "a rule"}.get(token, f"'{token}'")
        return CgplexError(
            f"expected {wanted} but found {found}. Write and(a, b) or (a and b), "
            f"with the operators {', '.join(ARITIES)}."
        )
