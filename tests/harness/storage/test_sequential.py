"""The interval that holds under stopping, by simulation and on published replies."""

from itertools import combinations

import numpy as np
import pytest

from swarmboard.harness.storage.format import find_runs
from swarmboard.harness.storage.sequential import anytime_difference, looks
from swarmboard.harness.storage.statistics import difference
from tests.harness.storage.test_statistics import simulate
from tests.support.paths import ROOT

DRAWS = 400
CASES = {
    "one seed": {"items": 2000, "seeds": 1},
    "five seeds": {"items": 1000, "seeds": 5},
    "rarely right": {"items": 2000, "seeds": 1, "level": -3},
    "fractions": {"items": 500, "seeds": 1, "parts": 10},
    "trained": {"items": 1000, "seeds": 5, "training": 0.3},
    "trained, two seeds": {"items": 1000, "seeds": 2, "training": 0.3},
}


def decided(first, second, comparisons=1, margin=0.0, trained=False):
    """The outcome and the items that it took. To save time, a look is skipped if the gap is plainly too small."""
    gaps = second.mean(axis=1) - first.mean(axis=1)
    is_notable = np.cumsum(gaps) ** 2 > 4 * np.cumsum(gaps**2)
    for items in (items for items in looks(len(gaps)) if margin or is_notable[items - 1]):
        if outcome := anytime_difference(first[:items], second[:items], comparisons, (trained, trained)).outcome(
            margin
        ):
            return outcome, items
    return None, len(gaps)


@pytest.mark.parametrize("case", CASES)
def test_equal_systems_are_seldom_told_apart_however_often_one_looks(case):
    random = np.random.default_rng(0)
    pairs = (simulate(random, 2, **CASES[case]) for _ in range(DRAWS))
    alarms = np.mean([bool(decided(*pair, trained="training" in CASES[case])[0]) for pair in pairs])
    print(f"{case}: false alarms {alarms:.3f}")
    assert alarms < 0.05


def test_nor_is_any_of_five_from_one_reference():
    random = np.random.default_rng(0)
    teams = (simulate(random, 6, **CASES["one seed"]) for _ in range(DRAWS))
    alarms = np.mean([any(decided(first, each, 5)[0] for each in others) for first, *others in teams])
    print(f"five comparisons: false alarms {alarms:.3f}")
    assert alarms < 0.05


def test_nor_are_systems_with_opposite_strengths_in_a_stratified_order():
    random, strength = np.random.default_rng(0), np.tile([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2], 250)[:, None]
    pairs = ([1.0 * (random.random((2000, 1)) < chance) for chance in (strength, 1.1 - strength)] for _ in range(DRAWS))
    alarms = np.mean([bool(decided(*pair)[0]) for pair in pairs])
    print(f"opposite strengths: false alarms {alarms:.3f}")
    assert alarms < 0.05


def test_looking_with_the_usual_test_would_fail_that():
    random = np.random.default_rng(0)
    pairs = (simulate(random, 2, **CASES["one seed"]) for _ in range(100))
    alarms = np.mean([any(difference(a[:n], b[:n]).p < 0.05 for n in range(50, 2001, 50)) for a, b in pairs])
    print(f"the usual test after every 50 items: false alarms {alarms:.3f}")
    assert alarms > 0.15


def test_the_p_value_agrees_with_the_interval_and_both_are_symmetric():
    random = np.random.default_rng(0)
    for lead in np.linspace(0, 0.4, 40):
        first, second = (1.0 * (random.random((60, 3)) < chance) for chance in (0.4, 0.4 + lead))
        gap, back = anytime_difference(first, second, 2), anytime_difference(second, first, 2)
        assert (gap.p < 0.05) == (gap.outcome(0) is not None)
        assert (*gap.interval, gap.p) == pytest.approx((-back.interval[1], -back.interval[0], back.p))
        assert gap.interval[0] < gap.mean < gap.interval[1]


def test_runs_that_always_agree_or_never_do_are_decided():
    right, wrong = np.ones((1000, 1)), np.zeros((1000, 1))
    assert decided(wrong, right) == ("better", 10)
    assert anytime_difference(right, wrong).interval[0] == -1
    outcome, items = decided(right, right, margin=0.02)
    assert (outcome, 250 < items < 350) == ("level", True)


def test_eight_published_models_are_told_apart_on_a_tenth_of_the_items():
    tables = []
    for run in find_runs(ROOT / "results" / "voters"):
        if run.manifest.options.get("only") is not None:
            scores = {record.item: record.score for record in run.records()}
            tables.append(np.array([[scores[item]] for item in run.manifest.scope.items]))
    found = [(difference(*pair), *decided(*pair, margin=0.01)) for pair in combinations(tables, 2)]
    stopped = [(full, outcome) for full, outcome, _ in found if outcome]
    assert all(full.p < 0.05 and (full.mean > 0) == (outcome == "better") for full, outcome in stopped)
    assert (len(found), len(stopped), np.median([items for *_, items in found])) == (28, 23, 125.5)
