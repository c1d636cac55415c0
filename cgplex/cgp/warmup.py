"""Loading the compiled kernels before a time budget starts to run."""

import time

import numpy as np
from numba.core import event

from cgplex.cgp import kernels
from cgplex.selection import lexicase


def warm_up() -> float:
    """BoundOperator each kernel once, and return the seconds lost if any had to be compiled."""
    began = time.monotonic()
    with event.install_recorder("numba:compile") as compiled:
        plane, curves = np.zeros((1, 1), np.uint8), np.zeros((2, 2 * kernels.LEVELS))
        index = np.zeros(1, np.int64)
        kernels.threshold_curve(plane, plane, 1.0, curves[0])
        kernels.soft_precision(plane.astype(np.int32), index, index, index, 1.0)
        kernels.standing(curves, curves, index, curves.copy())
        lexicase(curves, 1, np.random.default_rng(0), epsilon="semi_dynamic", sizes=np.zeros(2))
    return time.monotonic() - began if compiled.buffer else 0.0
