"""Random numbers for compiled loops: a SplitMix64 stream seeded from the caller's generator.

Handing a `Generator` to compiled code costs more than a whole small selection does.
"""

import numpy as np

from cgplex.compiling import compiled

kernel = compiled(error_model="numpy")


def stream_from(rng: np.random.Generator) -> np.ndarray:
    """A fresh stream, whose whole state is one word drawn from `rng`."""
    return np.array([rng.integers(1 << 63)], np.uint64)


@kernel
def mix(word: np.uint64) -> np.uint64:
    """Scramble a word, so that each bit of the result depends on all of its bits."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel
def _next_word(stream: np.ndarray) -> np.uint64:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return mix(stream[0])


@kernel
def below(stream: np.ndarray, bound: int) -> int:
    """A whole number in 0..bound-1, for a bound under 2**32."""
    scaled = (_next_word(stream) >> np.uint64(32)) * np.uint64(bound)
    return int(np.int64(scaled >> np.uint64(32)))


@kernel
def uniform(stream: np.ndarray) -> float:
    """A number in [0, 1)."""
    return float(_next_word(stream) >> np.uint64(11)) * 2.0**-53


@kernel
def draw_next(stream: np.ndarray, items: np.ndarray, drawn: int) -> int:
    """One step of a shuffle: move a random one of `items[drawn:]` to the front and return it."""
    other = drawn + below(stream, len(items) - drawn)
    items[drawn], items[other] = items[other], items[drawn]
    return items[drawn]
