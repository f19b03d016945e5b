"""Measure how busy a sweep keeps a server that can answer 64 requests at once, from first request to last reply."""

import pytest

import swarmboard as sb
from benchmarks.processes import BENCH, calls_sent, execute
from benchmarks.server import serving
from benchmarks.workloads import DELAY, IN_FLIGHT, SEEDS, as_flags, scaled, swarm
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

    benchmark.extra_info |= vars(served)
    busy = 100 * served.busy_seconds / (IN_FLIGHT * served.span)
    # If this is well above the delay, the server was short of CPU time, and looks busier than we really kept it.
    held = 1000 * served.busy_seconds / served.requests
    figure(f"{sweep}: % busy, {served.requests:,} requests of {held:.0f} ms in {served.span:.0f} s", busy, at_least=90)
