"""Time `bench --help` against the help of a Typer program that does nothing."""

import sys

import pytest

from benchmarks.processes import BENCH, DRIVERS, execute
from benchmarks.workloads import scaled

ROUNDS = scaled(20)
PROGRAMS = {"typer": [sys.executable, DRIVERS / "with_typer.py"], "ours": BENCH}


@pytest.mark.parametrize("program", PROGRAMS)
def test_help(benchmark, figure, seen, tmp_path, program):
    benchmark.group = "--help"
    done = benchmark.pedantic(execute, ([*PROGRAMS[program], "--help"], tmp_path), rounds=ROUNDS, warmup_rounds=1)
    assert "Usage:" in done.stdout and "leaderboard" in done.stdout

    seen[program] = benchmark.stats["median"]
    if len(seen) == len(PROGRAMS):
        figure("--help: ours / bare Typer", seen["ours"] / seen["typer"], at_most=2)


@pytest.mark.parametrize("command", ["--help", "list"])
def test_list(benchmark, figure, seen, tmp_path, command):
    benchmark.group = "list"
    done = benchmark.pedantic(execute, ([*BENCH, command], tmp_path), rounds=ROUNDS, warmup_rounds=1)
    assert "run" in done.stdout

    seen[command] = benchmark.stats["median"]
    if command == "list" and "--help" in seen:
        figure("bench list / bench --help", seen["list"] / seen["--help"], at_most=3)
