"""The table of figures and their goals that ends a run."""

import pytest
from tabulate import tabulate

FIGURES = pytest.StashKey[list]()


@pytest.fixture
def figure(benchmark, pytestconfig):
    """Puts a number in the table and in `extra_info`. A missed goal fails nothing, since machines differ."""

    def show(name, value, *, at_most=None, at_least=None):
        goal = f"at most {at_most}" if at_most else f"at least {at_least}" if at_least else ""
        met = (at_least or value) <= value <= (at_most or value)
        row = {"value": value, "goal": goal, "verdict": goal and ("met" if met else "MISSED")}
        benchmark.extra_info[name] = row
        pytestconfig.stash.setdefault(FIGURES, []).append({"figure": name} | row)

    return show


@pytest.fixture(scope="module")
def seen():
    """What a file's earlier tests measured. Each contender is a test, so that `-k` can leave it out."""
    return {}


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(FIGURES, []):
        terminalreporter.section("figures")
        terminalreporter.line(tabulate(figures, "keys", floatfmt=",.2f"))
