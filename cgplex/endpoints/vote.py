"""Joining the results of an ensemble's members."""

from collections.abc import Sequence

import cv2
import numpy as np

from cgplex.endpoints.declaration import Part
from cgplex.endpoints.registry import endpoint
from cgplex.endpoints.watershed import watershed


def agreement(result: np.ndarray, results: Sequence[np.ndarray]) -> np.ndarray:
    """For each pixel, how many of the results equal this one."""
    count = np.zeros(result.shape, np.uint8)
    for other in results:
        count += other == result
    return count


@endpoint(
    cost=1,
    reach=0,
    gives_objects=False,
    serves_as="vote",
    phrase="the most common answer at each pixel",
)
def vote(*results: np.ndarray) -> np.ndarray:
    """The most common answer at each pixel. A tie goes to the earlier pipeline."""
    winner, most = results[0].copy(), agreement(results[0], results)
    for result in results[1:]:
        count = agreement(result, results)
        np.copyto(winner, result, where=count > most)
        np.maximum(most, count, out=most)
    return winner


def interior(labels: np.ndarray) -> np.ndarray:
    """The pixels of objects that have no other object beside them."""
    inside = labels > 0
    for here, there in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        seam = (labels[here] != labels[there]) & (labels[here] > 0) & (labels[there] > 0)
        inside[here] &= ~seam
        inside[there] &= ~seam
    return cv2.erode(inside.view(np.uint8), np.ones((3, 3), np.uint8))


def zones(labels: np.ndarray) -> np.ndarray:
    """0 outside the objects, 1 on their rims and 2 inside: a quarter of the labels' memory."""
    return (labels > 0) + interior(labels)


def vote_foreground(*members: np.ndarray) -> np.ndarray:
    """255 where most members' zones have an object."""
    return vote(*((member > 0) * np.uint8(255) for member in members))


def vote_interiors(*members: np.ndarray) -> np.ndarray:
    """1 where most members' zones have the interior of an object."""
    return vote(*(member // 2 for member in members))


def grow_interiors(foreground: np.ndarray, interiors: np.ndarray) -> np.ndarray:
    """Divide the foreground among the interiors."""
    # Within the foreground, only the interiors stand out from what is 8 pixels around them.
    return watershed(foreground, interiors, level=0, spacing=8, depth=0)


def zones_part(member: str) -> Part:
    return Part(f"{member}:zones", zones, (member,), 2)


def _parts(name: str, members: Sequence[str]) -> list[Part]:
    """In one call, all members' labels would be in memory at once."""
    parts = [zones_part(member) for member in members]
    zoned = tuple(part.name for part in parts)
    foreground = Part(f"{name}:foreground", vote_foreground, zoned, 0)
    interiors = Part(f"{name}:interiors", vote_interiors, zoned, 0)
    whole = Part(name, grow_interiors, (foreground.name, interiors.name), None)
    return [*parts, foreground, interiors, whole]


@endpoint(
    cost=1, serves_as="vote", in_parts=_parts, phrase="the objects that most members agree on"
)
def vote_objects(*results: np.ndarray) -> np.ndarray:
    """Vote on the foreground and on the objects' interiors, then grow those to fill it."""
    members = [zones(labels) for labels in results]
    return grow_interiors(vote_foreground(*members), vote_interiors(*members))
