"""Which rows should share a pass of the model, given that each is padded to the longest."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def by_length(rows: Iterable[T], length: Callable[[T], int], overhead: float, most: float = math.inf) -> list[list[T]]:
    """The cheapest groups, shortest first, where a pass costs `overhead` tokens and those of its padded rows.

    Only a single row may make a group of more than `most` tokens.
    """
    ordered = sorted(rows, key=length)
    best = [(0.0, 0)]  # for the first so many rows: their least cost, and where their last group starts
    for end, width in enumerate(map(length, ordered), 1):
        starts = (start for start in range(end) if (end - start) * width <= max(most, width))
        best.append(min((best[start][0] + overhead + (end - start) * width, start) for start in starts))
    groups: list[list[T]] = []
    end = len(ordered)
    while end:
        groups.insert(0, ordered[best[end][1] : end])
        end = best[end][1]
    return groups
