"""A grammar and a way to score it: any Python function, or samples and the built-in vocabulary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.ge.compiler import compile_grammar
from cgplex.ge.expressions import Vocabulary
from cgplex.ge.grammar import Grammar
from cgplex.ge.machine import BLOCK_WORDS, Program, wrong_cases
from cgplex.ge.mapping import Population
from cgplex.ge.samples import Samples, read_samples
from cgplex.selection.bits import BitMatrix, pack

MAX_ERRORS = 10**9  # individuals times cases
_USUAL_POPULATION = 500
BOOLEAN_OPERATORS = ("and(<e>, <e>)", "or(<e>, <e>)", "not(<e>)", "if(<e>, <e>, <e>)")

# Of shape (members, cases). Cases that are pass or fail come as bits, set for a failure.
Errors = np.ndarray | BitMatrix
# The errors of the given valid members of a population.
Scorer = Callable[[Population, np.ndarray], Errors]
ErrorFunction = Callable[[str], ArrayLike]


@dataclass(frozen=True, eq=False)
class Problem:
    """Any grammar, with a function from an expression to its error on each case.

    Lower is better, and NaN is worst. The function must always give the same answer for the same
    expression. `test_errors` is applied only to each run's best individual.
    """

    grammar: Grammar
    errors: ErrorFunction
    test_errors: ErrorFunction | None = None
    population: ClassVar[int] = _USUAL_POPULATION

    def __post_init__(self) -> None:
        if not isinstance(self.grammar, Grammar) or not callable(self.errors):
            raise CgplexError(
                "A Problem takes a Grammar, from Grammar.parse or .read, and a function."
            )

    def scorers(self, rng: np.random.Generator) -> tuple[Scorer, Scorer | None]:
        """The training and test scorers of one run."""
        test = _FunctionScorer(self.grammar, self.test_errors) if self.test_errors else None
        return _FunctionScorer(self.grammar, self.errors), test


class _FunctionScorer:
    """Calls the function only for derivations that neither this generation nor the last has had."""

    def __init__(self, grammar: Grammar, function: ErrorFunction) -> None:
        self._grammar, self._function = grammar, function
        self._known: dict[bytes, np.ndarray] = {}
        self._cases = 0

    def __call__(self, population: Population, members: np.ndarray) -> Errors:
        keys = []
        for derivation in map(population.derivations.row, members):
            keys.append(derivation.tobytes())
            if keys[-1] not in self._known:
                self._known[keys[-1]] = self._errors(self._grammar.spell(derivation.tolist()))
                _check_size(len(members), self._cases)
        self._known = {key: self._known[key] for key in keys}
        errors = np.array([self._known[key] for key in keys])
        return BitMatrix.of(errors) if errors.dtype == bool else errors

    def _errors(self, expression: str) -> np.ndarray:
        errors = np.array(self._function(expression), ndmin=1)
        self._cases = self._cases or len(errors)
        if errors.dtype.kind not in "biuf" or errors.shape != (self._cases or 1,):
            raise CgplexError(
                f"The error function must give one number for each case, {self._cases or 1} in "
                f"all, but gave {errors.dtype} of shape {errors.shape} for {expression[:80]!r}."
            )
        return np.fmin(errors, np.inf) if errors.dtype.kind == "f" else errors


@dataclass(frozen=True, eq=False)
class LogicProblem:
    """A grammar in the built-in vocabulary, to be fitted to samples by the compiled evaluator.

    Each run holds out a fresh random `test_share` of the samples.
    """

    grammar: Grammar
    samples: Samples
    test_share: float = 0.0
    population: int = _USUAL_POPULATION
    _program: Program = field(init=False, repr=False)
    _class_sets: list[frozenset[int]] = field(init=False, repr=False)

    @classmethod
    def from_table(
        cls,
        data: PathLike,
        target: str,
        grammar: Grammar | PathLike | None = None,
        *,
        ignore: Sequence[str] = (),
        test_share: float = 0.0,
    ) -> Self:
        """Predict a table's `target` column from its others. The default grammar uses them all."""
        samples = read_samples(data, target, [ignore] if isinstance(ignore, str) else ignore)
        if grammar is None:
            grammar = _default_grammar(samples)
        elif not isinstance(grammar, Grammar):
            grammar = Grammar.read(grammar, n_vars=len(samples.names))
        return cls(grammar, samples, test_share)

    def __post_init__(self) -> None:
        samples = self.samples
        rows = len(samples.target)
        if self.test_share and not (0 < self.test_share < 1 and 0 < self._held_out < rows):
            raise CgplexError(
                f"`test_share={self.test_share}` must leave some of the {rows} rows on each side. "
                "Give a share such as 0.3, or 0 for no test."
            )
        vocabulary = Vocabulary(samples.names, samples.classes)
        program, class_sets = compile_grammar(self.grammar, vocabulary, len(samples.names))
        object.__setattr__(self, "_program", program)
        object.__setattr__(self, "_class_sets", class_sets)
        if missing := set(np.unique(samples.target).tolist()).difference(*class_sets):
            label = {number: name for name, number in samples.classes.items()}
            name = label.get(min(missing), min(missing))
            raise CgplexError(
                f"{self.grammar.source}: no expression can give the target's class {name}. Add an "
                f"alternative such as if(<e>, {name}, <e>), or outputs such as o1 = <e>; o0 = <e>."
            )

    def scorers(self, rng: np.random.Generator) -> tuple[Scorer, Scorer | None]:
        """The training and test scorers of one run."""
        test, train = np.split(rng.permutation(len(self.samples.target)), [self._held_out])
        return self._scorer(np.sort(train)), self._scorer(test) if len(test) else None

    @property
    def _held_out(self) -> int:
        return round(self.test_share * len(self.samples.target))

    def _scorer(self, rows: np.ndarray) -> Scorer:
        target = self.samples.target[rows]
        constants = np.broadcast_to([[False], [True]], (2, len(rows)))
        packed = [pack(constants), pack(self.samples.inputs[rows].T)]
        packed += [pack(np.isin(target, list(classes))) for classes in self._class_sets]
        fixed = np.vstack(packed)
        fixed = np.pad(fixed, [(0, 0), (0, -fixed.shape[1] % BLOCK_WORDS)])
        return partial(self._errors, fixed, len(rows))

    def _errors(
        self, fixed: np.ndarray, cases: int, population: Population, members: np.ndarray
    ) -> BitMatrix:
        _check_size(len(members), cases)
        program = self._program
        held = min(population.depth.max() * program.arity.max(), population.codons.max())
        stack_rows = held + np.diff(program.code_start).max()
        wrong = wrong_cases(program, fixed, population.derivations, members, stack_rows)
        every_case = pack(np.ones(cases, bool))
        return BitMatrix(wrong[:, : len(every_case)] & every_case, cases)


def _default_grammar(samples: Samples) -> Grammar:
    text = f"<e> ::= {' | '.join(BOOLEAN_OPERATORS)} | <input> | <input> | <input> | <input>\n"
    text += f"<input> ::= {' | '.join(samples.names)}"
    if samples.classes or samples.target.max() > 1:
        labels = " | ".join(samples.classes or map(str, np.unique(samples.target)))
        text = f"<class> ::= if(<e>, <class>, <class>) | <label>\n<label> ::= {labels}\n{text}"
    return Grammar.parse(text, source="the default grammar")


def _check_size(individuals: int, cases: int) -> None:
    if individuals * cases > MAX_ERRORS:
        raise CgplexError(
            f"{individuals:,} individuals on {cases:,} cases make over {MAX_ERRORS:,} errors to "
            "hold. Lower `population`, or use fewer cases."
        )
