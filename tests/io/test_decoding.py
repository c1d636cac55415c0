import logging
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from cgplex.io.decoding import captured_log, decoding

LOG = logging.getLogger("tifffile")
ORDERS = sorted(set(permutations([0, 0, 1, 1, 2, 2])))


def warn_as(module):
    warnings.warn_explicit("odd", UserWarning, "a.py", 1, module)


def test_only_the_decoders_are_quiet_and_only_meanwhile(caplog):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        with decoding("a", "an image"), captured_log() as lines, ThreadPoolExecutor(1) as other:
            warn_as("PIL.Image"), warn_as("users"), LOG.error("ours")
            other.submit(LOG.error, "another thread's").result()
        warn_as("PIL.Image"), LOG.error("later")
    assert len(shown) == 2
    assert (lines, caplog.messages) == (["ours"], ["another thread's", "later"])


def test_calls_that_overlap_in_any_order_leave_nothing_behind():
    """Each number enters or leaves a block: two that decode, and a user's own on a third thread."""
    before = list(warnings.filters)
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b, ThreadPoolExecutor(1) as c:
        for order in ORDERS:
            blocks = decoding("a", ""), decoding("b", ""), warnings.catch_warnings()
            for step, at in enumerate(order):
                leave = blocks[at].__exit__, None, None, None
                (a, b, c)[at].submit(
                    *leave if at in order[:step] else [blocks[at].__enter__]
                ).result()
            assert (warnings.filters, LOG.filters) == (before, []), order


def test_a_filter_that_is_added_meanwhile_stays():
    with decoding("a", "an image"):
        warnings.filterwarnings("error", module="users")
    with pytest.raises(UserWarning):
        warn_as("users")
