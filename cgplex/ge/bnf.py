"""Reading BNF as PonyGE2 and GRAPE users write it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from cgplex.errors import CgplexError, did_you_mean

MAX_CHARACTERS = 1_000_000
MAX_PRODUCTIONS = 65_536

_NAME = r"""<(?:[^<>\s|"']+|\w[\w -]*\w)>"""
_HEAD = re.compile(rf"\s*({_NAME})\s*::=")
_TOKEN = re.compile(
    rf"""(?P<rule>{_NAME})|(?P<quoted>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"""|(?P<bar>\|)|(?P<comment>\#.*)|(?P<space>\s+)|(?P<text>[^<"'|\#\s]+|.)"""
)
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "'": "'", "\\": "\\"}


@dataclass(frozen=True)
class Production:
    """One alternative of a rule: `texts[0]`, the rule `holes[0]`, `texts[1]`, and so on."""

    texts: tuple[str, ...]
    holes: tuple[str, ...]
    line: int

    def fill(self, parts: list[str] | tuple[str, ...]) -> str:
        """The production's text with `parts` in its holes."""
        return "".join(text + part for text, part in zip(self.texts, (*parts, ""), strict=True))


Rules = dict[str, tuple[Production, ...]]


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def line_error(source: str, line: int, message: str) -> CgplexError:
    """The error for a mistake on one line of a grammar."""
    return CgplexError(f"{source}, line {line}: {message}")


def parse_rules(text: str, source: str, n_vars: int | None) -> Rules:
    """The rules in the order written. Every rule that is used is defined."""
    if len(text) > MAX_CHARACTERS:
        raise CgplexError(f"{source}: is over {MAX_CHARACTERS:,} characters. Is it a grammar?")
    rules: Rules = {}
    room = MAX_PRODUCTIONS
    for head, *tokens in _statements(text, source):
        if head.text in rules:
            message = f"{head.text} is defined again. Join its alternatives with '|' in one rule."
            raise line_error(source, head.line, message)
        productions: list[Production] = []
        for alternative in _alternatives(head, tokens, source):
            productions += _expand_range(_production(alternative), source, n_vars)
            if len(productions) > room:
                message = f"the grammar has over {MAX_PRODUCTIONS:,} alternatives. Use fewer."
                raise line_error(source, head.line, message)
        rules[head.text], room = tuple(productions), room - len(productions)
    if not rules:
        raise CgplexError(f"{source}: has no rules. Write them as <name> ::= this | that.")
    _check_defined(rules, source)
    return rules


def _statements(text: str, source: str) -> list[list[_Token]]:
    """For each rule, its name and then the tokens of all its lines."""
    statements: list[list[_Token]] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        head = _HEAD.match(line)
        tokens = _trimmed(list(_tokens(line[head.end() if head else 0 :], number, source)))
        if head:
            statements.append([_Token("head", head[1], number), *tokens])
        elif tokens and statements and _continues(statements[-1][-1], tokens, line):
            statements[-1] += tokens
        elif tokens:
            message = "expected '<name> ::= ...', a '|' that continues a rule, or a '#' comment."
            raise line_error(source, number, message)
    return statements


def _continues(last: _Token, tokens: list[_Token], line: str) -> bool:
    if any(token.kind == "text" and "::=" in token.text for token in tokens):
        return False
    return last.kind in ("head", "bar") or tokens[0].kind == "bar" or line[0].isspace()


def _tokens(line: str, number: int, source: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(line):
        kind, text = str(match.lastgroup), match[0]
        if text == '"':
            raise line_error(source, number, """a " is never closed. Write '"' for the sign.""")
        if kind == "quoted":
            text = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), text[1:-1])
        if kind != "comment":
            yield _Token(kind, text, number)


def _trimmed(tokens: list[_Token]) -> list[_Token]:
    solid = [i for i, token in enumerate(tokens) if token.kind != "space"]
    return tokens[solid[0] : solid[-1] + 1] if solid else []


def _alternatives(head: _Token, tokens: list[_Token], source: str) -> Iterator[list[_Token]]:
    if tokens and tokens[0].kind == "bar":
        tokens = tokens[1:]
    pending: list[_Token] = []
    for token in [*tokens, _Token("bar", "|", (tokens or [head])[-1].line)]:
        if token.kind != "bar":
            pending.append(token)
        elif alternative := _trimmed(pending):
            yield alternative
            pending = []
        else:
            message = f"""{head.text} has an empty alternative. Remove a '|', or write ""."""
            raise line_error(source, token.line, message)


def _production(tokens: list[_Token]) -> Production:
    texts, holes = [""], []
    for token in tokens:
        if token.kind == "rule":
            holes.append(token.text)
            texts.append("")
        else:
            texts[-1] += token.text
    return Production(tuple(texts), tuple(holes), tokens[0].line)


def _expand_range(production: Production, source: str, n_vars: int | None) -> list[Production]:
    """`GE_RANGE:3` stands for the alternatives `0 | 1 | 2`."""
    text = production.fill(production.holes)
    if "GE_RANGE" not in text:
        return [production]
    match = re.fullmatch(r"GE_RANGE\s*:\s*(?:([0-9]{1,9})|dataset_n_vars)", text)
    count = (int(match[1]) if match[1] else n_vars) if match else 0
    if count is None:
        message = "dataset_n_vars is known only with a table. Give n_vars, or write the number."
        raise line_error(source, production.line, message)
    if not 0 < count <= MAX_PRODUCTIONS:
        message = (
            f"write GE_RANGE:N, with N from 1 to {MAX_PRODUCTIONS}, or GE_RANGE:dataset_n_vars, "
            "as an alternative of its own."
        )
        raise line_error(source, production.line, message)
    return [Production((str(value),), (), production.line) for value in range(count)]


def _check_defined(rules: Rules, source: str) -> None:
    for production in (p for productions in rules.values() for p in productions):
        for name in production.holes:
            if name not in rules:
                hint = did_you_mean(name, rules) or " Define it, or put it in quotes if it is text."
                raise line_error(source, production.line, f"{name} is not defined.{hint}")
