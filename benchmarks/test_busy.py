"""Measure how busy a sweep keeps a server that can answer 64 requests at once, from first request to last reply."""

import pytest

import swarmboard as sb
from benchmarks.processes import BENCH, calls_sent, execute
from benchmarks.server import serving
from benchmarks.workloads import DELAY, IN_FLIGHT, SEEDS, as_flags, scaled, swarm
from swarmboard.harness.engines.weights import locate
from swarmboard.learning.controllers import MINI_LM
from tests.support.paths import MIRROR, needs

NO_SELECTOR = {"selector": "none"}
SWEEPS = {
    "tot": ("tot", ["game24"], scaled(15), {}),
    "got": ("got", ["game24"], scaled(30), {}),
    "dynaswarm-one-task": ("dynaswarm", ["game24"], scaled(6), swarm(0.06) | NO_SELECTOR),
    "dynaswarm-three-tasks": ("dynaswarm", ["game24", "mmlu", "bbh"], scaled(2), swarm(0.02) | NO_SELECTOR),
}


@pytest.mark.parametrize("sweep", SWEEPS)
def test_sweep(benchmark, figure, tmp_path, sweep):
    system, tasks, items, options = SWEEPS[sweep]
    for task in tasks:
        needs(MIRROR / task)
    flags = ["--task", ",".join(tasks), "--limit", items, "--seeds", SEEDS, "--concurrency", IN_FLIGHT]

    with serving("capable", DELAY, IN_FLIGHT) as server:
        command = [*BENCH, "run", "--system", system, *flags, *as_flags(options), *server.flags]
        benchmark.group = "sweeps"
        done = benchmark.pedantic(execute, (command, tmp_path))
        served = server.take_statistics()
    assert served.requests == calls_sent(done)
    assert list(sb.load(tmp_path / "results").status) == ["ok"] * len(tasks) * items * SEEDS

    report(benchmark, figure, sweep, served)


def test_multi_agent_suite(benchmark, figure, tmp_path):
    """Run the suite on one of its tasks, with every training cut down. g-designer and maas need MiniLM's weights."""
    needs(MIRROR / "gsm8k")
    brief = swarm(0.02) | NO_SELECTOR | {"train_items": scaled(4), "epochs": 1, "draws": 4, "edits": scaled(3)}
    flags = ["--task", "gsm8k", "--limit", scaled(10), "--seeds", 2, "--concurrency", IN_FLIGHT]
    embedder = {"embedder": locate(MINI_LM).fetch()}

    with serving("capable", DELAY, IN_FLIGHT) as server:
        command = [*BENCH, "run", "multi-agent", *flags, *as_flags(brief | embedder), *server.flags]
        done = benchmark.pedantic(execute, (command, tmp_path))
        served = server.take_statistics()
    assert served.requests == calls_sent(done)
    report(benchmark, figure, "multi-agent", served)


def report(benchmark, figure, sweep, served):
    benchmark.extra_info |= vars(served)
    busy = 100 * served.busy_seconds / (IN_FLIGHT * served.span)
    # If this is well above the delay, the server was short of CPU time, and looks busier than we really kept it.
    held = 1000 * served.busy_seconds / served.requests
    figure(f"{sweep}: % busy, {served.requests:,} requests of {held:.0f} ms in {served.span:.0f} s", busy, at_least=90)
