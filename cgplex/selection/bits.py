"""Sets of cases or candidates as rows of 64-bit words, lowest bit first."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba.extending import intrinsic

from cgplex.selection.stream import kernel


def pack(flags: np.ndarray) -> np.ndarray:
    """Pack the last axis of a Boolean array into words, padded with zeros."""
    octets = np.packbits(flags, axis=-1, bitorder="little")
    words = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64)), np.uint64)
    words.view(np.uint8)[..., : octets.shape[-1]] = octets
    return words


def unpack(words: np.ndarray, count: int) -> np.ndarray:
    """The first `count` bits of each row of words, as Booleans."""
    return np.unpackbits(words.view(np.uint8), axis=-1, count=count, bitorder="little").view(bool)


@dataclass(frozen=True, eq=False)
class BitMatrix:
    """A Boolean matrix in packed rows, in an eighth of the memory. NumPy unpacks it on demand."""

    words: np.ndarray
    columns: int

    @classmethod
    def of(cls, flags: np.ndarray) -> Self:
        return cls(pack(flags), flags.shape[1])

    def __len__(self) -> int:
        return len(self.words)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(unpack(self.words, self.columns), dtype)

    def row_means(self) -> np.ndarray:
        return np.bitwise_count(self.words).sum(axis=1) / self.columns


@intrinsic
def _popcount(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@kernel
def count_bits(word: np.uint64) -> int:
    """How many bits of a word are set."""
    return int(np.int64(_popcount(word)))  # type: ignore[call-arg]


@kernel
def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest set bit."""
    return count_bits(~word & (word - np.uint64(1)))


@kernel
def nth_bit(words: np.ndarray, n: int) -> int:
    """The position of the set bit that has `n` set bits below it."""
    at = 0
    while count_bits(words[at]) <= n:
        n -= int(count_bits(words[at]))
        at += 1
    word = words[at]
    for _ in range(n):
        word &= word - np.uint64(1)
    return 64 * at + lowest_bit(word)


@kernel
def transpose(rows: np.ndarray) -> np.ndarray:
    """Transpose a matrix of bits, 64 by 64 at a time. Both axes come out padded to 64."""
    columns = np.zeros((64 * rows.shape[1], (len(rows) + 63) // 64), np.uint64)
    block = np.empty(64, np.uint64)
    for band in range(columns.shape[1]):
        for word in range(rows.shape[1]):
            block[:] = 0
            for i in range(min(64, len(rows) - 64 * band)):
                block[i] = rows[64 * band + i, word]
            _transpose_block(block)
            for i in range(64):
                columns[64 * word + i, band] = block[i]
    return columns


@kernel
def _transpose_block(block: np.ndarray) -> None:
    mask = np.uint64(0xFFFFFFFF)
    for width in (32, 16, 8, 4, 2, 1):
        for first in range(0, 64, 2 * width):
            for i in range(first, first + width):
                swapped = ((block[i] >> np.uint64(width)) ^ block[i + width]) & mask
                block[i] ^= swapped << np.uint64(width)
                block[i + width] ^= swapped
        mask ^= mask << np.uint64(width // 2)
