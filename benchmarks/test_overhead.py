"""Time a whole process that asks, grades and logs one call per item, against bare clients and other harnesses.

`-k "not large"` leaves out the runs of 20,000 items, and `-k "not inspect"` leaves out the slowest contender.
"""

import sys
from dataclasses import dataclass, field

import pytest

import swarmboard as sb
from benchmarks.processes import BENCH, DRIVERS, execute, fresh, peer
from benchmarks.server import serving
from benchmarks.workloads import DELAY, IN_FLIGHT, scaled, write_questions

ROUNDS = scaled(5)
PEERS = ["openai", "lm_eval", "lm_eval_tuned", "inspect"]


@dataclass(frozen=True)
class Load:
    items: int
    delay: float = 0
    goals: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.items:,} items, {self.delay * 1000:.0f} ms"


GOALS = {"aiohttp": 3, "lm_eval": 5, "inspect": 20}
LOADS = {
    "instant": Load(scaled(2000), goals=GOALS),
    "delayed": Load(scaled(2000), DELAY),
    "large": Load(scaled(20_000), goals=GOALS | {"aiohttp": 2.5, "lm_eval_tuned": 1.5}),
}


def command_for(contender, server, questions):
    if contender == "aiohttp":  # run it in our own environment, to get the same version
        return [sys.executable, DRIVERS / "with_aiohttp.py", server.url, questions, IN_FLIGHT]
    if contender != "ours":
        return [*peer("harnesses", f"with_{contender}"), server.url, questions, IN_FLIGHT]
    flags = ["--task", questions, "--split", "full", "--seeds", 1, "--concurrency", IN_FLIGHT]
    return [*BENCH, "run", "--system", "io", *flags, *server.flags]


@pytest.mark.parametrize("contender", ["ours", "aiohttp", *PEERS])
@pytest.mark.parametrize("name", LOADS)
def test_one_call_items(benchmark, figure, seen, tmp_path, name, contender):
    load = LOADS[name]
    questions, expected = write_questions(tmp_path, load.items)
    rounds = 1 if contender == "inspect" or (name != "instant" and contender in PEERS) else ROUNDS
    benchmark.group, folders = str(load), [fresh(tmp_path) for _ in range(rounds)]

    with serving(delay=load.delay, slots=IN_FLIGHT) as server:
        command, unused = command_for(contender, server, questions), iter(folders)
        done = benchmark.pedantic(lambda: execute(command, next(unused)), rounds=rounds)
        assert server.take_statistics().requests == rounds * load.items
    score = sb.load(folders[-1]).score.mean() if contender == "ours" else float(done.stdout.split()[-1])
    assert score == pytest.approx(expected)

    seconds = seen[name, contender] = benchmark.stats["median"]
    if contender != "ours" and (ours := seen.get((name, "ours"))):
        if contender == "aiohttp":
            figure(f"{load}: ours / aiohttp", ours / seconds, at_most=load.goals.get(contender))
        else:
            figure(f"{load}: {contender} / ours", seconds / ours, at_least=load.goals.get(contender))
