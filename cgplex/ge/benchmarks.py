"""The four problems of the Lexi² paper, and the Boolean ones at other sizes."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

from cgplex.errors import CgplexError, did_you_mean
from cgplex.ge.grammar import Grammar
from cgplex.ge.problems import BOOLEAN_OPERATORS, LogicProblem
from cgplex.ge.samples import Samples, read_samples
from cgplex.ge.settings import PAPER_PROBLEMS

_DATA = Path(str(files("cgplex.data")))
_MUX_ADDRESS_BITS = {"mux3": 1, "mux6": 2, "mux11": 3, "mux20": 4}
_PARITY_BITS = {f"parity{bits}": bits for bits in range(2, 19)}
_TEST_SHARE = 0.3

CAR_CLASSES = ("unacc", "acc", "good", "vgood")
LED_SAMPLES = 2000
# Top, upper left, upper right, middle, lower left, lower right, bottom.
LED_DIGITS = (
    *("1110111", "0010010", "1011101", "1011011", "0111010"),
    *("1101011", "1101111", "1010010", "1111111", "1111011"),
)


def benchmark(name: str) -> LogicProblem:
    """`mux11`, `parity5`, `car` or `led` as in the paper, or another `muxN`, `parityN`."""
    name = name.lower()
    if name in _MUX_ADDRESS_BITS:
        samples = _multiplexer(_MUX_ADDRESS_BITS[name])
        return LogicProblem(_grammar(name, samples, BOOLEAN_OPERATORS), samples)
    if name in _PARITY_BITS:
        samples, without_if = _even_parity(_PARITY_BITS[name]), BOOLEAN_OPERATORS[:3]
        return LogicProblem(_grammar(name, samples, without_if), samples, population=2000)
    if name in ("car", "led"):
        samples = _car() if name == "car" else _led()
        return LogicProblem(_grammar(name, samples), samples, _TEST_SHARE, population=1000)
    raise CgplexError(
        f"There is no problem '{name}'.{did_you_mean(name, PAPER_PROBLEMS)} Choose from "
        f"{', '.join(_MUX_ADDRESS_BITS)}, parity2 to parity18, car and led, "
        "or give a table and its `target`."
    )


def _grammar(name: str, samples: Samples, operators: tuple[str, ...] = ()) -> Grammar:
    if name in PAPER_PROBLEMS:
        return Grammar.read(_DATA / "grammars" / f"{name}.bnf")
    return Grammar.parse("<e> ::= " + " | ".join([*operators, *samples.names]), source=name)


def _truth_table(bits: int) -> np.ndarray:
    rows = np.arange(2**bits)
    return np.column_stack([(rows >> bit & 1).astype(bool) for bit in range(bits)])


def _multiplexer(address_bits: int) -> Samples:
    inputs = _truth_table(address_bits + 2**address_bits)
    rows = np.arange(len(inputs))
    return Samples(inputs, inputs[rows, address_bits + rows % 2**address_bits])


def _even_parity(bits: int) -> Samples:
    inputs = _truth_table(bits)
    return Samples(inputs, inputs.sum(axis=1) % 2 == 0)


def _car() -> Samples:
    samples = read_samples(_DATA / "car" / "car.csv", "class")
    renumbered = np.array([CAR_CLASSES.index(name) for name in samples.classes])
    classes = {name: number for number, name in enumerate(CAR_CLASSES)}
    return replace(samples, target=renumbered[samples.target], classes=classes)


def _led() -> Samples:
    """The same samples every time: each digit equally often, each segment wrong one time in ten."""
    segments = np.array([[lit == "1" for lit in digit] for digit in LED_DIGITS])
    digits = np.arange(LED_SAMPLES) % 10
    flipped = np.random.default_rng(0).random((LED_SAMPLES, 7)) < 0.1
    return Samples(segments[digits] ^ flipped, digits)
