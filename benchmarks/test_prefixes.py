"""Measure how much of its prompts a sweep lets a prefix-caching server reuse, on one server and on four replicas."""

from contextlib import ExitStack

import pytest

from benchmarks.processes import BENCH, calls_sent, execute
from benchmarks.server import CACHE_TOKENS, MODEL, serving
from benchmarks.workloads import DELAY, IN_FLIGHT, SEEDS, as_flags, scaled, swarm
from tests.support.paths import MIRROR, needs

SWEEPS = {
    "debate": ("debate", "mmlu", scaled(100), {"rounds": 3}),
    "gptswarm": ("gptswarm", "mmlu", scaled(20), swarm(0.03)),
    "dynaswarm": ("dynaswarm", "bbh", scaled(20), swarm(0.03) | {"selector": "none"}),
}


@pytest.mark.parametrize("replicas", [1, 4])
@pytest.mark.parametrize("sweep", SWEEPS)
def test_reuse(benchmark, figure, tmp_path, sweep, replicas):
    system, task, items, options = SWEEPS[sweep]
    needs(MIRROR / task)
    flags = ["--task", task, "--limit", items, "--seeds", SEEDS, "--concurrency", IN_FLIGHT, "--backbone", MODEL]

    with ExitStack() as stack:
        slots = IN_FLIGHT // replicas
        servers = [stack.enter_context(serving("capable", DELAY, slots, caching=True)) for _ in range(replicas)]
        urls = [part for server in servers for part in ("--base-url", server.url)]
        done = benchmark.pedantic(
            execute, ([*BENCH, "run", "--system", system, *flags, *as_flags(options), *urls], tmp_path)
        )
        served = [server.take_statistics() for server in servers]
    assert sum(each.requests for each in served) == calls_sent(done)

    name, read = f"{sweep} on {replicas}", sum(each.prompt_tokens for each in served)
    for index, size in enumerate(CACHE_TOKENS):
        reused = sum(each.reused_tokens[index] for each in served)
        figure(f"{name}: % of prompt tokens reused, with {size:,} cached on each", 100 * reused / read)
    span = max(each.last_reply for each in served) - min(each.first_request for each in served)
    figure(f"{name}: % busy for {span:.0f} s", 100 * sum(each.busy_seconds for each in served) / (IN_FLIGHT * span))
