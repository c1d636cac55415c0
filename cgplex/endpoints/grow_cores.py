"""Objects from two planes of evidence: for their foreground, and for their cores."""

import numpy as np

from cgplex.endpoints.registry import endpoint
from cgplex.endpoints.threshold import threshold
from cgplex.endpoints.watershed import as_depths, flood_objects, framed, join_lines_to
from cgplex.operators.parameters import Level, Range
from cgplex.operators.regions import label_regions, strips
from cgplex.operators.registry import Plane


def flood_cores(
    foreground: Plane, cores: Plane, level: int, core_level: int, min_core: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The objects that grow from cores of at least `min_core` pixels, and each one's measures."""
    # A huge image is in memory as a whole, so planes are dropped early and labels read in strips.
    inside, heights = framed(threshold(foreground, level, True)), framed(cores)
    heights &= inside
    count, labels = label_regions(heights > core_level, 4)
    sizes, masses, areas = np.zeros((3, count))
    for rows in strips(labels):
        above = heights[rows] > core_level
        own = labels[rows][above]
        sizes += np.bincount(own, minlength=count)
        masses += np.bincount(own, heights[rows][above] - core_level, count)
    for rows in strips(labels):
        above = heights[rows] > core_level
        own = labels[rows][above]
        labels[rows][above] = own * (sizes >= min_core)[own]
    depths = as_depths(heights, inside)
    del inside, heights
    flood_objects(depths, labels, count)
    del depths
    labels *= (framed(foreground) > level) & (labels != count)
    join_lines_to(labels, (-labels.shape[1], -1, 1, labels.shape[1]))
    for rows in strips(labels):
        areas += np.bincount(labels[rows][labels[rows] > 0], minlength=count)
    return labels[2:-2, 2:-2], {"min_mass": masses, "min_area": areas}


@endpoint(
    cost=12,
    level=Level(),
    core_level=Level(),
    min_core=Range(1, 200_000, steps=32, log=True),
    min_mass=Range(1, 40_000_000, steps=54, log=True),
    min_area=Range(1, 2_000_000, steps=58, log=True),
    serves_as="split",
    first_guess=lambda radii: {"min_core": max(0.15 * radii.small**2, 3)},
    scaled_lengths=(),
    scaled_areas=("min_core", "min_mass", "min_area"),
    unfiltered=flood_cores,
    phrase=lambda min_area: (
        "the foreground, divided among the cores"
        + " into objects of at least {min_area:area}" * (min_area > 1)
    ),
)
def grow_cores(
    foreground: Plane,
    cores: Plane,
    level: int,
    core_level: int,
    min_core: int,
    min_mass: int,
    min_area: int,
) -> np.ndarray:
    """Divide the foreground among the cores, and drop the objects that are faint or small.

    A core is a region above `core_level`. Its mass is the sum of its heights above that level.
    """
    labels, measures = flood_cores(foreground, cores, level, core_level, min_core)
    kept = (measures["min_mass"] >= min_mass) & (measures["min_area"] >= min_area)
    numbers = np.cumsum(kept, dtype=np.int32) * kept
    for rows in strips(labels):
        labels[rows] = numbers.take(labels[rows])
    return labels
