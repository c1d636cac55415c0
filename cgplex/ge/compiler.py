"""Compiling a grammar, production by production, for the machine that scores derivations.

Most holes stand for whole sub-expressions. One that is only a piece of text, as in `x[<i>]` or
`<op>(<e>, <e>)`, is spelled out: the production is compiled once for each text it can take.
"""

import itertools
import math
import re
from dataclasses import dataclass

import numpy as np

from cgplex.errors import CgplexError
from cgplex.ge.analysis import HUGE, finite_rules
from cgplex.ge.bnf import Production, line_error
from cgplex.ge.expressions import HOLE, Vocabulary, parse
from cgplex.ge.gates import ANSWER, ROLES, TEXT, FixedRows, Gates
from cgplex.ge.grammar import Grammar
from cgplex.ge.machine import Program

MAX_VARIANTS = 100_000


@dataclass(frozen=True)
class _Form:
    """A production in one role. Its number is `base` plus its text holes' numbers by `strides`."""

    base: int
    strides: list[int]
    hole_roles: list[int]


def compile_grammar(
    grammar: Grammar, vocabulary: Vocabulary, inputs: int
) -> tuple[Program, list[frozenset[int]]]:
    """The program, and the sets of classes whose rows must follow those of the inputs."""
    compiler = _Compiler(grammar, vocabulary, FixedRows(inputs))
    wanted = [(grammar.start, ANSWER)]
    seen = set(wanted)
    for name, role in wanted:
        for hole in compiler.add_rule(name, role):
            if hole not in seen:
                seen.add(hole)
                wanted.append(hole)
    return compiler.program(), list(compiler.rows.class_sets)


class _Compiler:
    def __init__(self, grammar: Grammar, vocabulary: Vocabulary, rows: FixedRows) -> None:
        self.rows = rows
        self._grammar, self._vocabulary = grammar, vocabulary
        self._first = dict(zip(grammar.rules, grammar.table.first.tolist(), strict=False))
        self._forms: dict[tuple[int, int], _Form] = {}
        self._variants: list[Gates] = []
        self._counts: dict[str, int] = {}  # how many texts each finite rule has
        for name in finite_rules(grammar.rules):
            self._counts[name] = min(HUGE, sum(self._count(p.holes) for p in grammar.rules[name]))

    def add_rule(self, name: str, role: int) -> list[tuple[str, int]]:
        """Compile a rule in one role, and return the rules and roles that this calls for."""
        needed: list[tuple[str, int]] = []
        texts_before = 0
        for number, production in enumerate(self._grammar.rules[name], self._first[name]):
            holes = production.holes
            if role == TEXT:
                form = _Form(texts_before, self._strides(holes), [TEXT] * len(holes))
                texts_before += self._count(holes)
            else:
                form = self._expression_form(production, role)
            self._forms[number, role] = form
            needed += zip(holes, form.hole_roles, strict=True)
        return needed

    def program(self) -> Program:
        table = self._grammar.table
        forms = list(itertools.product(range(table.first[-1]), ROLES))
        compiled = [self._forms.get(form, _Form(0, [], [])) for form in forms]
        hole_roles = np.zeros((len(ROLES), len(table.holes)), np.uint8)
        for (number, role), form in self._forms.items():
            begin = table.hole_start[number]
            hole_roles[role, begin : begin + len(form.hole_roles)] = form.hole_roles[::-1]
        return Program(
            hole_start=table.hole_start,
            hole_roles=hole_roles,
            base=np.array([form.base for form in compiled]),
            stride_start=np.cumsum([0, *(len(form.strides) for form in compiled)]),
            strides=np.array([stride for form in compiled for stride in form.strides], np.int64),
            arity=np.array([len(gates.hole_roles) for gates in self._variants]),
            code_start=np.cumsum([0, *(len(gates.instructions) for gates in self._variants)]),
            code=np.array([step for gates in self._variants for step in gates.instructions]),
        )

    def _expression_form(self, production: Production, role: int) -> _Form:
        is_text = [self._is_text(production, i) for i in range(len(production.holes))]
        spelled = tuple(itertools.compress(production.holes, is_text))
        base = len(self._variants)
        if base + self._count(spelled) > MAX_VARIANTS:
            cause = f"it has over {MAX_VARIANTS:,} spellings. Build names from fewer pieces."
            raise self._error(production, production.fill(production.holes), cause)
        options = [
            self._texts(hole) if text else [HOLE]
            for hole, text in zip(production.holes, is_text, strict=True)
        ]
        self._variants += [self._gates(production, p, role) for p in itertools.product(*options)]
        if len({tuple(gates.hole_roles) for gates in self._variants[base:]}) > 1:
            cause = "it is an 'if' only sometimes. Give 'if' an alternative of its own."
            raise self._error(production, production.fill(production.holes), cause)
        roles = iter(self._variants[base].hole_roles)
        return _Form(base, self._strides(spelled), [TEXT if t else next(roles) for t in is_text])

    def _gates(self, production: Production, parts: tuple[str, ...], role: int) -> Gates:
        try:
            if HOLE in "".join(production.texts):
                raise CgplexError("it holds a null character. Remove it.")
            return Gates(parse(production.fill(parts), self._vocabulary), role, self.rows)
        except CgplexError as error:
            shown = [h if p == HOLE else p for h, p in zip(production.holes, parts, strict=True)]
            raise self._error(production, production.fill(shown), str(error)) from None

    def _is_text(self, production: Production, index: int) -> bool:
        """Whether a hole has finitely many texts and is not a whole argument."""
        before = production.texts[index] if index else "(" + production.texts[0]
        after = production.texts[index + 1] + (")" if index == len(production.holes) - 1 else "")
        is_whole = before.rstrip().endswith(("(", ",", "=")) and re.match(r"\s*[),;]", after)
        return production.holes[index] in self._counts and not is_whole

    def _texts(self, name: str) -> list[str]:
        """All texts of a finite rule, in the order in which the machine numbers them."""
        rules, texts, pending = self._grammar.rules, dict[str, list[str]](), [name]
        while pending:
            rule = rules[pending[-1]]
            if missing := [hole for p in rule for hole in p.holes if hole not in texts]:
                pending += dict.fromkeys(missing)
                continue
            fillings = ((p, itertools.product(*(texts[hole] for hole in p.holes))) for p in rule)
            spelled = [p.fill(parts) for p, all_parts in fillings for parts in all_parts]
            if max(map(len, spelled)) > 1000 or HOLE in "".join(spelled):
                raise self._error(rule[0], pending[-1], "it is not a piece of a name. Shorten it.")
            texts[pending.pop()] = spelled
        return texts[name]

    def _count(self, holes: tuple[str, ...]) -> int:
        return math.prod(self._counts[hole] for hole in holes)

    def _strides(self, holes: tuple[str, ...]) -> list[int]:
        return [self._count(holes[index + 1 :]) for index in range(len(holes))]

    def _error(self, production: Production, text: str, cause: str) -> CgplexError:
        return line_error(self._grammar.source, production.line, f"in {text[:80]}, {cause}")
