"""Confidence intervals and significance tests for tables of scores, with a row per item and a column per seed.

The seeds of one item are not independent samples. So the variance of a mean score has two components, each with its own
degrees of freedom (`df`): the variance between items, and that of whatever a seed does to all items at once, as when
each seed has its own training run. docs/statistics.md explains the methods.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
"""The significance level. Confidence intervals cover 1 - ALPHA."""
POWER = 0.8
"""The probability with which a test must find a difference for that difference to count as detectable."""
FEW_FLIPS = 50
"""The test is exact if at most this many items differ, and all by the same amount."""
Component = tuple[float, float]
"""A component of variance, and its degrees of freedom."""


@dataclass(frozen=True)
class Difference:
    """The difference between the mean scores of two runs on the same items."""

    mean: float
    """The second run's mean score minus the first's."""
    standard_error: float
    """The standard error of that difference."""
    df: float
    """The degrees of freedom of its t distribution."""
    items: int
    """The number of items."""
    flips: tuple[int, int] | None = None
    """The numbers of items that rose and that fell, if they are few and all changed by the same amount."""
    seeds_vary: bool = False
    """Whether the seeds of either run differ by more than the noise of single items explains."""

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the difference. It includes 0 unless the test finds a difference."""
        half = quantile(1 - ALPHA / 2, self.df) * self.standard_error
        low, high = max(self.mean - half, -1.0), min(self.mean + half, 1.0)
        return (min(low, 0.0), max(high, 0.0)) if self.p >= ALPHA else (low, high)

    @property
    def p(self) -> float:
        """The two-sided p-value for no difference: that of McNemar's exact test if flips are few, or of a t-test.

        The exact test knows nothing of what a seed does to all items at once. Where that shows, the larger one counts.
        """
        exact = _sign_test(*self.flips) if self.flips else 0.0
        if self.flips and not self.seeds_vary:
            return exact
        from scipy.special import stdtr  # slow to import

        return 1.0 if self.items < 2 else max(exact, float(2 * stdtr(self.df, -abs(self.mean) / self.standard_error)))

    def detectable(self, alpha: float = ALPHA) -> float:
        """Return the smallest difference that a test at level `alpha` detects with a power of at least 80%.

        It assumes that the difference comes from whole items going wrong, which adds variance of its own.
        """
        errors = quantile(1 - alpha / 2, self.df) + quantile(POWER, self.df)
        own = errors**2 / self.items
        return min((own + sqrt(own**2 + 4 * (errors * self.standard_error) ** 2)) / 2, 1.0)


def interval(scores: ArrayLike) -> tuple[float, float]:
    """Return the 95% Wilson interval of the mean score.

    It uses an effective sample size: the number of independent 0/1 samples that would have the same variance.
    """
    table = np.asarray(scores, float)
    items, mean = len(table), float(np.clip(table.mean(), 0, 1))
    spread = mean * (1 - mean)
    # Add one item of maximal variance, so that a few items that happen to agree do not give a narrow interval.
    between_items = (float(table.mean(axis=1).var()) * items + spread) / (items + 1) / items
    variance, df = combine((between_items, np.inf), between_seeds(table))
    weight = quantile(1 - ALPHA / 2, df) ** 2 * (variance / spread if spread else 1 / items)
    centre, half = mean + weight / 2, sqrt(weight * spread + weight**2 / 4)
    return max((centre - half) / (1 + weight), 0.0), min((centre + half) / (1 + weight), 1.0)


def half_width(values: ArrayLike) -> float:
    """Return half the width of the 95% t interval of the mean, for values without bounds, such as times."""
    table = np.asarray(values, float)
    between_items = float(table.mean(axis=1).var(ddof=1)) / len(table), len(table) - 1
    variance, df = combine(between_items, between_seeds(table))
    return quantile(1 - ALPHA / 2, df) * sqrt(variance)


def difference(first: ArrayLike, second: ArrayLike) -> Difference:
    """Estimate the second table's mean minus the first's, paired by item. Their numbers of seeds may differ."""
    tables = np.asarray(first, float), np.asarray(second, float)
    gaps = tables[1].mean(axis=1) - tables[0].mean(axis=1)
    items, df = len(gaps), max(len(gaps) - 1, 1)
    # Count one more differing item, so that runs that agree on every item so far are not taken to be certainly equal.
    squares = float(gaps.var()) * items + (float(np.square(gaps).max()) or 1)
    of_seeds = list(map(between_seeds, tables))
    variance, joined = combine((squares / items / df, df), *of_seeds)
    changes = (rounded := gaps.round(9))[rounded != 0]
    are_flips = len(changes) <= FEW_FLIPS and len(set(np.abs(changes))) <= 1
    flips = (int((changes > 0).sum()), int((changes < 0).sum())) if are_flips else None
    seeds_vary = any(each > 1e-12 for each, _ in of_seeds)
    return Difference(round(float(gaps.mean()), 12), sqrt(variance), joined, items, flips, seeds_vary)


def holm(values: Sequence[float]) -> list[float]:
    """Apply the Holm-Bonferroni correction for multiple comparisons to these p-values, keeping their order."""
    order = np.argsort(values, kind="stable")
    raised = np.maximum.accumulate(np.take(values, order) * np.arange(len(values), 0, -1))
    return [min(float(value), 1.0) for value in raised[np.argsort(order)]]


def against_first(tables: Sequence[ArrayLike]) -> list[float]:
    """Return the corrected p-value of each further table's difference from the first.

    The first was picked for being the best, so Holm's correction is applied over all pairs of tables.
    """
    arrays = [np.asarray(table, float) for table in tables]
    pairs = [difference(one, other).p for place, one in enumerate(arrays) for other in arrays[place + 1 :]]
    return holm(pairs)[: len(tables) - 1]


def _sign_test(rose: int, fell: int) -> float:
    """Return the chance of so uneven a split, if each of these items was as likely to rise as to fall."""
    return min(2 * sum(comb(rose + fell, count) for count in range(min(rose, fell) + 1)) / (1 << rose + fell), 1.0)


def between_seeds(table: NDArray[Any]) -> Component:
    """Estimate the variance due to seeds: the spread of their means beyond what the noise of single items explains."""
    items, seeds = table.shape
    if items < 2 or seeds < 2:
        return 0.0, 1.0
    means = table.mean(axis=0)
    residuals = table - table.mean(axis=1, keepdims=True) - means + table.mean()
    noise = np.square(residuals).sum() / (items - 1) / (seeds - 1) / items
    return max(float(means.var(ddof=1) - noise), 0) / seeds, seeds - 1


def combine(between_items: Component, *of_seeds: Component) -> Component:
    """Add up components of variance, and find the degrees of freedom of their sum.

    Only the seeds' components are pooled by Satterthwaite's formula. With three seeds, it would give the whole sum too
    many degrees of freedom.
    """
    shared = sum(each for each, _ in of_seeds)
    total = between_items[0] + shared
    divisor = between_items[0] / between_items[1] + sum(each**2 / df for each, df in of_seeds) / (shared or 1)
    return total, total / divisor if divisor else np.inf


def quantile(level: float, df: float) -> float:
    """Return a quantile of Student's t distribution."""
    if df == np.inf:  # a run with one seed then avoids the slow import of scipy
        return NormalDist().inv_cdf(level)
    from scipy.special import stdtrit

    return float(stdtrit(min(df, 1e9), level))
