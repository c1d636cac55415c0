"""Loading the compiled kernels before a time budget starts to run."""

import time

import numpy as np
from numba.core import event

from cgplex.cgp import matching, thresholds
from cgplex.cgp.cases import Case
from cgplex.cgp.curves import FLAT, solve
from cgplex.cgp.gain import Gain
from cgplex.cgp.graph import InputNode, SumNode
from cgplex.cgp.pixels import PixelSample
from cgplex.cgp.planes import Planes
from cgplex.selection import lexicase


def warm_up() -> float:
    """Call each kernel once, and return the seconds lost if any had to be compiled."""
    began = time.monotonic()
    with event.install_recorder("numba:compile") as compiled:
        plane, rng = np.eye(2, dtype=np.uint8), np.random.default_rng(0)
        case = Case((plane,), plane.astype(np.int32), (plane,), 0)
        groups, weights = (Planes([case]), Planes([case])), [plane.astype(np.float32)] * 2
        sample = PixelSample(groups, 0, weights, None, rng, 0)
        total = solve(SumNode((InputNode(0),), (FLAT,), 0, 0), sample, 1).node
        Gain(total, sample)(InputNode(0))
        thresholds.count_greys(plane, plane, case.labels, plane > 0, np.zeros((2, 257)))
        matching.match_objects(case.labels.ravel(), *case.objects)
        lexicase(np.zeros((2, 2)), 1, rng, epsilon="semi_dynamic", sizes=np.zeros(2))
    return time.monotonic() - began if compiled.buffer else 0.0
