"""The settings of grammatical evolution. The defaults are the Lexi² paper's."""

from dataclasses import dataclass

from cgplex.errors import CgplexError, did_you_mean
from cgplex.options import check, option

PAPER_PROBLEMS = ("mux11", "parity5", "car", "led")
CRITERIA = ("nodes", "depth", "codons")


@dataclass(frozen=True)
class Settings:
    """Everything that a result depends on, beside the problem."""

    selection: str = option(
        "lexi2", "How parents are chosen.", choices=("lexi2", "lexicase", "tournament")
    )
    tiebreak: tuple[str, ...] = option(
        "nodes",
        "For lexi2, the sizes that break ties, in random order: any of nodes,depth,codons.",
        many=True,
        metavar="SIZES",
    )
    epsilon: str | None = option(
        None,
        "For continuous errors, the kind of epsilon-lexicase.",
        choices=("static", "semi_dynamic", "dynamic"),
    )
    entrants: int = option(7, "Individuals in each tournament.", kind=int, low=1)
    runs: int = option(1, "Independent runs.", kind=int, low=1, high=100_000)
    seed: int = option(0, "Seed of all random choices.", kind=int, low=0)
    generations: int = option(200, "Generations in each run.", kind=int, low=0, high=1_000_000)
    population: int | None = option(
        None, "Individuals. By default the paper's number, or 500.", kind=int, low=2, high=100_000
    )
    elitism: float = option(0.01, "Share of the best kept unchanged.", kind=float, low=0, high=0.5)
    crossover: float = option(0.8, "Chance that a pair is crossed.", kind=float, low=0, high=1)
    mutation: float = option(0.01, "Chance that a used codon mutates.", kind=float, low=0, high=1)
    initial_depth: int = option(10, "Depth of the deepest first trees.", kind=int, low=2, high=1000)
    max_depth: int = option(90, "Deeper trees are invalid.", kind=int, low=2, high=10_000)

    def __post_init__(self) -> None:
        check(self)
        names = ",".join(map(str, self.tiebreak)).lower().replace(",", " ").split()
        for name in names or [""]:
            if name not in CRITERIA:
                raise CgplexError(
                    f"`tiebreak` takes any of {','.join(CRITERIA)}, not '{name}'."
                    + did_you_mean(name, CRITERIA)
                )
        object.__setattr__(self, "tiebreak", tuple(name for name in CRITERIA if name in names))
        if self.epsilon and self.selection == "tournament":
            raise CgplexError("epsilon is for lexicase and lexi2. Leave it out for tournaments.")


@dataclass(frozen=True)
class Spread:
    """Where runs are made, which changes no result."""

    jobs: int | None = option(
        None, "Runs at a time. By default, one for each core.", kind=int, low=1, high=1024
    )
    scheduler: str | None = option(None, "Make the runs on this Dask cluster.", metavar="ADDRESS")

    def __post_init__(self) -> None:
        check(self)
