"""Two planes, pixel by pixel."""

import cv2

from cgplex.operators.parameters import Range
from cgplex.operators.registry import Plane, operator


@operator(
    cost=0.04, reach=0, phrase="places [bright in {first} or|dark in both {first} and] {second}"
)
def maximum(first: Plane, second: Plane) -> Plane:
    """The brighter of the two."""
    return cv2.max(first, second)


@operator(
    cost=0.04, reach=0, phrase="places [bright in both {first} and|dark in {first} or] {second}"
)
def minimum(first: Plane, second: Plane) -> Plane:
    """The darker of the two."""
    return cv2.min(first, second)


@operator(cost=0.13, reach=0, phrase="places [bright|dark] in the mean of {first} and {second}")
def mean(first: Plane, second: Plane) -> Plane:
    """The average of the two."""
    return cv2.addWeighted(first, 0.5, second, 0.5, 0.25)


@operator(cost=0.04, reach=0, phrase="places [bright|dark] in the sum of {first} and {second}")
def add(first: Plane, second: Plane) -> Plane:
    """The sum, up to 255."""
    return cv2.add(first, second)


@operator(cost=0.04, reach=0, phrase="places brighter in {first} than in {second}")
def subtract(first: Plane, second: Plane) -> Plane:
    """The first less the second, down to 0."""
    return cv2.subtract(first, second)


@operator(cost=0.04, reach=0, phrase="high bits set in both {first} and {second}")
def bitwise_and(first: Plane, second: Plane) -> Plane:
    """The bits set in both."""
    return first & second


@operator(cost=0.04, reach=0, phrase="high bits set in {first} or {second}")
def bitwise_or(first: Plane, second: Plane) -> Plane:
    """The bits set in either."""
    return first | second


@operator(cost=0.04, reach=0, phrase="high bits set in just one of {first} and {second}")
def bitwise_xor(first: Plane, second: Plane) -> Plane:
    """The bits set in just one."""
    return first ^ second


@operator(cost=0.08, reach=0, phrase="{first}, only where {second} is not black")
def masked(first: Plane, second: Plane) -> Plane:
    """The first where the second is not zero."""
    return first & cv2.threshold(second, 0, 255, cv2.THRESH_BINARY)[1]


@operator(cost=0.08, reach=0, phrase="places where {first} and {second} [agree|differ]")
def similarity(first: Plane, second: Plane) -> Plane:
    """The inverted absolute difference: bright where the two agree."""
    return ~cv2.absdiff(first, second)


@operator(
    cost=0.13, reach=0, phrase="places [bright in both {first} and|dark in {first} or] {second}"
)
def multiply(first: Plane, second: Plane) -> Plane:
    """The product, over 256."""
    return cv2.multiply(first, second, scale=1 / 256)


@operator(cost=0.2, reach=0, phrase="places [bright|dark] in {first} relative to {second}")
def ratio(first: Plane, second: Plane) -> Plane:
    """The first over the second, with 128 where they are equal and 0 where the second is."""
    return cv2.divide(first, second, scale=128)


@operator(
    cost=0.13,
    reach=0,
    weight=Range(-0.9, 0.9, steps=37),
    phrase=lambda weight: (
        "places [bright|dark] in {first} and "
        + ("[dark|bright] " if weight < 0 else "")
        + "in {second}"
        if weight
        else "{first}, [unchanged]"
    ),
)
def blend(first: Plane, second: Plane, weight: float) -> Plane:
    """Mix a share of the second into the first; with a negative weight, of its inverse."""
    share = round(weight * 256) / 256  # Binary fractions round alike on every processor.
    return cv2.addWeighted(first, 1 - abs(share), second, share, 255 * max(-share, 0) + 1 / 512)


@operator(
    cost=0.13,
    reach=0,
    gain=Range(1, 8),
    phrase="places [brighter|darker] in {first} than in {second}",
)
def difference(first: Plane, second: Plane, gain: int) -> Plane:
    """The first less the second, amplified, with 128 where they are equal."""
    return cv2.addWeighted(first, gain, second, -gain, 128)
