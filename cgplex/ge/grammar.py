"""A checked grammar, and what one genome means under it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from cgplex.errors import CgplexError
from cgplex.files import PathLike
from cgplex.ge.analysis import HUGE, finite_rules, height, least, weight
from cgplex.ge.bnf import Rules, line_error, parse_rules
from cgplex.ge.mapping import BURST, Population, RuleTable, genomes_of, map_genomes, moves_of
from cgplex.tables import read_text


@dataclass(frozen=True)
class Individual:
    """A valid genome and what it maps to. `remainders` holds each used codon modulo its choices."""

    expression: str
    nodes: int
    depth: int
    used_codons: int
    genome: tuple[int, ...] = field(repr=False)
    remainders: tuple[int, ...] = field(repr=False)


@dataclass(frozen=True, eq=False)
class Grammar:
    """Rules that are all defined and can all end. The first is the start.

    Examples
    --------
    >>> Grammar.parse("<e> ::= not(<e>) | a | b").map([0, 5, 9]).expression
    'not(b)'
    """

    rules: Rules = field(repr=False)
    source: str

    @classmethod
    def parse(cls, text: str, *, n_vars: int | None = None, source: str = "grammar") -> Self:
        """Read BNF text. `n_vars` is what `GE_RANGE:dataset_n_vars` stands for."""
        return cls(parse_rules(text, source, n_vars), source)

    @classmethod
    def read(cls, path: PathLike, *, n_vars: int | None = None) -> Self:
        """Read a BNF file."""
        return cls.parse(read_text(path), n_vars=n_vars, source=str(path))

    def __post_init__(self) -> None:
        if endless := [name for name in self.rules if name not in self._depths]:
            name = self._cause_of_endlessness(endless[0])
            message = f"{name} can never end. Give it an alternative that does not lead back to it."
            raise line_error(self.source, self.rules[name][0].line, message)

    @property
    def start(self) -> str:
        """The name of the first rule."""
        return next(iter(self.rules))

    @property
    def min_depth(self) -> int:
        """The depth of the shallowest derivation tree."""
        return self._depths[self.start]

    @cached_property
    def table(self) -> RuleTable:
        """The rules as the compiled loops take them."""
        number = {name: index for index, name in enumerate(self.rules)}
        codons, finite = least(self.rules, weight), set(finite_rules(self.rules))
        owned = [(name, p.holes) for name, rule in self.rules.items() for p in rule]
        most_choices = max(map(len, self.rules.values()))
        first = np.cumsum([0, *map(len, self.rules.values())])
        hole_start = np.cumsum([0, *(len(holes) for _, holes in owned)])
        return RuleTable(
            first=first,
            hole_start=hole_start,
            moves=moves_of(first, hole_start),
            holes=np.array([number[h] for _, hs in owned for h in hs[::-1]] + [0] * BURST, "u8"),
            min_depth=np.array([height(self._depths[h] for h in hs) for _, hs in owned]),
            extra_codons=np.array(
                [weight(map(codons.__getitem__, hs)) - codons[n] for n, hs in owned]
            ),
            recursive=np.array([not finite.issuperset(holes) for _, holes in owned]),
            min_codons=codons[self.start],
            codon_values=256 if most_choices <= 256 else 65_536,
        )

    def map(self, genome: Sequence[int] | np.ndarray) -> Individual | None:
        """What a genome maps to, or None if it runs out of codons."""
        codons = np.asarray(genome)
        if codons.size == 0:
            return None
        if codons.ndim != 1 or codons.dtype.kind not in "iu" or (codons.astype(int) >> 16).any():
            raise CgplexError("A genome is a list of whole numbers from 0 to 65535.")
        population = map_genomes(self.table, genomes_of([codons]), HUGE)
        return self.individual(population, 0) if population.codons[0] else None

    def individual(self, population: Population, index: int) -> Individual:
        """One valid member of a population."""
        derivation, first = population.derivations.row(index), self.table.first
        remainders = derivation - first[np.searchsorted(first, derivation, "right") - 1]
        return Individual(
            expression=self.spell(derivation.tolist()),
            nodes=int(population.nodes[index]),
            depth=int(population.depth[index]),
            used_codons=len(derivation),
            genome=tuple(population.genomes.row(index).tolist()),
            remainders=tuple(remainders.tolist()),
        )

    def spell(self, derivation: Iterable[int]) -> str:
        """The text of a derivation, which numbers the productions of all rules in order."""
        pieces: list[str] = []
        pending: list[str | None] = [None]
        backwards = self._backwards
        for step in derivation:
            pending[-1:] = backwards[step]
            while pending and (text := pending[-1]) is not None:
                pieces.append(text)
                pending.pop()
        return "".join(pieces)

    @cached_property
    def _backwards(self) -> list[list[str | None]]:
        """Each production from its end to its start, with None for a hole."""
        productions = chain.from_iterable(self.rules.values())
        return [[x for text in p.texts[::-1] for x in (None, text)][1:] for p in productions]

    @cached_property
    def _depths(self) -> dict[str, int]:
        return least(self.rules, height)

    def _cause_of_endlessness(self, name: str) -> str:
        """Follow endless rules until one repeats: the others only depend on that cycle."""
        seen = set()
        while name not in seen:
            seen.add(name)
            name = next(hole for hole in self.rules[name][0].holes if hole not in self._depths)
        return name
