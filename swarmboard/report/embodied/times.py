"""Intervals and tests for the time that a team takes. Only a successful episode has a time."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from swarmboard.harness.storage.statistics import difference, half_width, holm

Times = Mapping[str, Mapping[int, float]]
"""The simulated seconds of a run's successful episodes, by start and then by seed."""


def interval_around(mean: float, times: Times) -> tuple[float, float] | None:
    """Return the mean time's 95% confidence interval over starts and seeds, or None without two different times."""
    if len(times) < 2 or not (half := half_width(_table(times, sorted(times)))):
        return None
    return round(max(mean - half, 0), 6), round(mean + half, 6)


def against_fastest(runs: Sequence[Times]) -> list[float]:
    """Return the corrected p-value of each further run's time against the first's, on the starts that both completed.

    The first was picked for being the fastest, so Holm's correction is applied over all pairs of runs.
    """

    def p(one: Times, other: Times) -> float:
        if len(starts := sorted(one.keys() & other.keys())) < 2:
            return 1.0
        return difference(_table(one, starts), _table(other, starts)).p

    return holm([p(*pair) for pair in combinations(runs, 2)])[: len(runs) - 1]


def _table(times: Times, starts: Sequence[str]) -> NDArray[np.float64]:
    """Lay out times by start and seed. A failure gets its start's mean time, shifted by how slow its seed is."""
    seeds = sorted({seed for start in starts for seed in times[start]})
    table = np.array([[times[start].get(seed, np.nan) for seed in seeds] for start in starts])
    usual = np.nanmean(table, axis=1, keepdims=True)
    return np.where(np.isnan(table), usual + np.nanmean(table - usual, axis=0), table)
