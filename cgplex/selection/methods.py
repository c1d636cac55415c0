"""The selection methods: checked wrappers over the compiled loops."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from cgplex.errors import CgplexError
from cgplex.selection.binary import select_binary
from cgplex.selection.bits import BitMatrix
from cgplex.selection.graded import population_epsilons, select_graded, select_tournament
from cgplex.selection.stream import stream_from

Epsilon = Literal["static", "semi_dynamic", "dynamic"]
_EPSILONS = get_args(Epsilon)


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen candidates, and how many of the choices each step decided.

    `by_tiebreak` goes by position in the shuffled order of criteria, not by criterion.
    """

    indices: np.ndarray
    by_error: int
    by_tiebreak: tuple[int, ...]
    at_random: int


def lexicase(
    errors: ArrayLike,
    count: int,
    rng: np.random.Generator,
    *,
    epsilon: Epsilon | None = None,
    sizes: ArrayLike | None = None,
) -> Selection:
    """Choose `count` candidates, with replacement, by filtering on cases in random order.

    Parameters
    ----------
    errors : (candidates, cases) array
        Lower is better, and NaN is worst. Booleans, True for a failed case, are fastest.
    epsilon : None, "static", "semi_dynamic" or "dynamic"
        Also keep candidates within a case's median absolute deviation of the best. Static takes
        best and deviation from the population, dynamic from the pool, and semi-dynamic takes
        only the best from the pool.
    sizes : (candidates,) or (candidates, criteria) array
        Lexi²: of those that the cases leave, keep the smallest by each criterion in random order.

    References
    ----------
    La Cava, Helmuth, Spector and Moore, "A probabilistic and multi-objective analysis of lexicase
    selection and epsilon-lexicase selection". De Lima et al., doi:10.1145/3512290.3528803.

    Examples
    --------
    >>> lexicase([[0, 1], [0, 1], [1, 1]], 3, np.random.default_rng(0), sizes=[9, 4, 1]).indices
    array([1, 1, 1])
    """
    if epsilon is not None and epsilon not in _EPSILONS:
        raise CgplexError(
            f"epsilon must be None or one of {', '.join(_EPSILONS)}, not {epsilon!r}."
        )
    matrix = errors if isinstance(errors, BitMatrix) else _error_matrix(errors)
    rest = _at_least(0, "count", count), _size_matrix(sizes, len(matrix)), stream_from(rng)
    if epsilon is None and (isinstance(matrix, BitMatrix) or matrix.dtype == bool):
        return _pass_or_fail(matrix, *rest)
    matrix = _floats(matrix)
    from_population = epsilon in ("static", "semi_dynamic")
    epsilons = population_epsilons(matrix) if from_population else np.zeros(matrix.shape[1])
    if epsilon == "static":
        return _pass_or_fail(matrix > matrix.min(axis=0) + epsilons, *rest)
    return _selection(*select_graded(matrix, epsilons, epsilon == "dynamic", *rest))


def tournament(
    errors: ArrayLike,
    count: int,
    rng: np.random.Generator,
    *,
    entrants: int = 7,
    sizes: ArrayLike | None = None,
) -> Selection:
    """Choose `count` times the lowest mean error among `entrants` different random candidates.

    `errors` and `sizes` are as for `lexicase`.
    """
    matrix = _error_matrix(errors)
    entrants = min(_at_least(1, "entrants", entrants), len(matrix))
    rest = _at_least(0, "count", count), _size_matrix(sizes, len(matrix)), stream_from(rng)
    return _selection(*select_tournament(_floats(matrix.mean(axis=1)), entrants, *rest))


def _pass_or_fail(
    failed: np.ndarray | BitMatrix, count: int, sizes: np.ndarray, stream: np.ndarray
) -> Selection:
    bits = failed if isinstance(failed, BitMatrix) else BitMatrix.of(failed)
    return _selection(*select_binary(bits.words, bits.columns, count, sizes, stream))


def _selection(indices: np.ndarray, tally: np.ndarray) -> Selection:
    by_error, *by_tiebreak, at_random = tally.tolist()
    return Selection(indices, by_error, tuple(by_tiebreak), at_random)


def _at_least(low: int, name: str, value: int) -> int:
    if not isinstance(value, int | np.integer) or value < low:
        raise CgplexError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    return int(value)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise CgplexError(f"{name} must have rows of equal length.") from error
    if array.dtype.kind not in "biuf":
        raise CgplexError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def _floats(array: ArrayLike) -> np.ndarray:
    """A C-ordered float64 copy, with infinity for NaN."""
    return np.fmin(array, np.inf, dtype=np.float64, order="C")


def _error_matrix(errors: ArrayLike) -> np.ndarray:
    matrix = _numbers("errors", errors)
    if matrix.ndim != 2 or matrix.size == 0:
        raise CgplexError(
            f"errors must have shape (candidates, cases), at least (1, 1), not {matrix.shape}."
        )
    return matrix


def _size_matrix(sizes: ArrayLike | None, candidates: int) -> np.ndarray:
    if sizes is None:
        return np.empty((candidates, 0))
    matrix = _numbers("sizes", sizes)
    if matrix.ndim not in (1, 2) or len(matrix) != candidates:
        raise CgplexError(
            f"sizes must have shape ({candidates},) or ({candidates}, criteria) to match the "
            f"errors, not {matrix.shape}."
        )
    return _floats(matrix if matrix.ndim == 2 else matrix[:, None])
