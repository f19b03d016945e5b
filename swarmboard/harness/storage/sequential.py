"""A confidence interval for the difference of two runs that holds whenever one stops adding items, and when to stop.

It is a confidence sequence by betting (Waudby-Smith and Ramdas, 2024). A gambler bets, item by item, that the true
difference is above some value. If it is not, the game is fair or worse, and by Ville's inequality the capital ever
reaches 1 / alpha with a chance of at most alpha. The values against which it has grown that far are ruled out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, hypot, log, sqrt
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from swarmboard.harness.storage.format import Outcome
from swarmboard.harness.storage.statistics import ALPHA, Component, between_seeds, combine, quantile

STAKES = np.geomspace(0.9, 0.02, 10)
"""The capital is split evenly among gamblers who each stake one of these shares of theirs on every item."""
FIRST_LOOK, GROWTH = 10, 1.02
"""The interval is first looked at after this many items, and then whenever their number has grown by this factor."""
SEED_SHARE = 0.5
"""The share of the significance level that the t interval over seeds gets, since it is recomputed at every look."""
HALVINGS = 24
"""The number of steps in a bisection."""


@dataclass(frozen=True)
class AnytimeDifference:
    """The difference between the mean scores of two runs on their first items, however that number was chosen."""

    gaps: NDArray[Any]
    """Each item's mean score in the second run, minus that in the first."""
    seed_variance: float
    """The variance of the difference that comes from what a seed does to all items at once."""
    seed_df: float
    """The degrees of freedom of that variance."""
    comparisons: int = 1
    """The number of comparisons among which the chance of an error is shared, by Bonferroni's rule."""

    @property
    def items(self) -> int:
        """The number of items."""
        return len(self.gaps)

    @property
    def mean(self) -> float:
        """The second run's mean score minus the first's."""
        return round(float(self.gaps.mean()), 12)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the difference."""
        return self._lower_end(self.gaps, ALPHA), -self._lower_end(-self.gaps, ALPHA)

    @cached_property
    def p(self) -> float:
        """The smallest level at which the interval excludes 0."""
        upwards = self.gaps if self.mean > 0 else -self.gaps
        return float(np.exp(_boundary(lambda power: self._lower_end(upwards, np.exp(power)) <= 0, log(1e-9), 0)))

    def outcome(self, margin: float, *, one_sided: bool = False) -> Outcome | None:
        """Return what the interval decides about the second run, or None if it leaves the question open.

        Args:
            margin: The largest difference that does not matter.
            one_sided: Whether the only question is if the score has dropped by more than the margin, as in the gate.
        """
        low, high = self.interval
        if one_sided:
            return "no worse" if low >= -margin else "worse" if high < 0 and self.mean < -margin else None
        return "better" if low > 0 else "worse" if high < 0 else "level" if max(-low, high) <= margin else None

    def _lower_end(self, gaps: NDArray[Any], alpha: float) -> float:
        level, mean = alpha / self.comparisons / 2, float(gaps.mean())
        values, counts = np.unique(gaps, return_counts=True)

        def is_ruled_out(difference: float) -> bool:
            winnings = np.log1p(STAKES[:, None] * (values - difference) / (1 + difference)) @ counts
            return bool(np.logaddexp.reduce(winnings) >= log(len(STAKES) / level))

        # More items do not make up for few seeds, so what those leave open is added to the width.
        for_seeds = (
            quantile(1 - level * SEED_SHARE, self.seed_df) * sqrt(self.seed_variance) if self.seed_variance else 0
        )
        for_items = mean - _boundary(is_ruled_out, -1, mean) if mean > -1 else 0
        return max(mean - hypot(for_items, for_seeds), -1)


def anytime_difference(
    first: ArrayLike, second: ArrayLike, comparisons: int = 1, trained: tuple[bool, bool] = (False, False)
) -> AnytimeDifference:
    """Estimate the second table's mean minus the first's.

    Args:
        first: The scores of one run, with a row for every item and a column for every seed.
        second: Those of the other run, on the same items.
        comparisons: The number of comparisons that share the chance of an error.
        trained: Whether each run has a training of its own for every seed.
    """
    one, other = np.asarray(first, float), np.asarray(second, float)
    variance, df = combine((0, np.inf), *map(_of_seeds, (one, other), trained))
    gaps = (other.mean(axis=1) - one.mean(axis=1)).round(9).clip(-1, 1)
    return AnytimeDifference(gaps, variance if variance > 1e-12 else 0, df, comparisons)


def _of_seeds(table: NDArray[Any], is_trained: bool) -> Component:
    """Estimate the variance due to seeds. Trainings that happen to score alike must not count as being the same."""
    if is_trained and (seeds := table.shape[1]) > 1:
        return float(table.mean(axis=0).var(ddof=1)) / seeds, seeds - 1
    return between_seeds(table)


def looks(items: int) -> Iterator[int]:
    """Yield the numbers of items after which a comparison is judged. The last is all of them."""
    count = FIRST_LOOK
    while count < items:
        yield count
        count = ceil(count * GROWTH)
    yield items


def _boundary(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Find by bisection the point up to which something holds."""
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low
