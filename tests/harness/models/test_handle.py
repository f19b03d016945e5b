"""Seeds, clocks and metering, on an engine whose call times are given by the prompts."""

import asyncio

import pytest

from swarmboard.harness.models.requests import Completion
from tests.support.timed_engine import play


def test_latency_and_depth_follow_the_critical_path():
    async def chain(model):
        for _ in range(3):
            await model.ask("1", temperature=1)

    async def system(model):
        await model.ask("2")
        await model.gather(chain(model), model.ask("5"))
        await model.ask("0.5")

    _, meter, requests = play(system)
    assert (meter.clock.seconds, meter.clock.depth) == (7.5, 5)
    assert (len(meter.calls), meter.tokens, len(requests)) == (6, 66, 6)


def test_plain_asyncio_is_timed_as_serial():
    _, meter, _ = play(lambda model: asyncio.gather(model.ask("2"), model.ask("3")))
    assert (meter.clock.seconds, meter.clock.depth) == (5, 2)


def test_a_branch_starts_when_what_it_awaits_has_ended():
    async def system(model):
        slow, quick = model.start("slow", model.ask("9")), model.start("quick", model.ask("1"))

        async def follower():
            await quick
            await model.ask("2")

        await model.start("follower", follower())
        await slow

    _, meter, _ = play(system)
    assert {call.path: call.start for call in meter.calls} == {("slow",): 0, ("quick",): 0, ("follower",): 1}
    assert (meter.clock.seconds, meter.clock.depth) == (9, 2)


def test_equal_greedy_requests_in_flight_are_sent_and_charged_once():
    _, meter, requests = play(lambda model: model.gather(*(model.ask("1") for _ in range(5))))
    assert [request.seed for request in requests] == [None]
    assert meter.tokens == 11


def test_every_sample_has_a_stable_seed_of_its_own():
    async def system(model):
        again = [await model.ask("1", temperature=1), await model.ask("1", temperature=1)]
        return [*await model.sample("1", 5), *again, await model.agent("other").ask("1", temperature=1)]

    draws = play(system)[0]
    assert len(set(draws)) == 8
    assert all(0 <= int(seed) < 2**31 for seed in draws)
    assert play(system)[0] == draws
    assert not set(draws) & {*play(system, seed=1)[0], *play(system, item="1")[0]}


def test_a_seed_does_not_depend_on_what_other_paths_did():
    async def busy(model):
        await model.agent("a").ask("1", temperature=1)
        return await model.agent("b").ask("1", temperature=1)

    assert play(busy)[0] == play(lambda model: model.agent("b").ask("1", temperature=1))[0]


@pytest.mark.parametrize(
    ("backbone", "completion", "text"),
    [
        ("any", Completion("Perhaps the answer is (A).</think>(D)"), "(D)"),
        ("any", Completion("<think>The answer is (A)", finish="length"), ""),
        ("any", Completion("    return 1\nSTOP more"), "    return 1\n"),
        ("deepseek-r1-7b", Completion("The answer is (A), or", finish="length"), ""),
        ("deepseek-r1-7b", Completion("The answer", reasoning="Hm.", finish="length"), "The answer"),
        ("deepseek-r1-7b", Completion("STOP?</think>\n\n(D)STOP(A)"), "(D)"),
    ],
)
def test_a_reply_holds_no_reasoning_and_ends_at_a_stop(backbone, completion, text):
    reply, _, _ = play(lambda model: model.ask("1", stop="STOP"), lambda _: completion, backbone=backbone)
    assert (reply, reply.truncated) == (text, completion.finish == "length")


def test_a_reasoning_model_gets_its_advised_settings():
    _, _, [request] = play(
        lambda model: model.ask("Why?", system="Be brief.", stop="\n"),
        lambda _: Completion(""),
        backbone="deepseek-r1-7b",
    )
    assert request.messages == ({"role": "user", "content": "Be brief.\n\nWhy?"},)
    assert (request.temperature, request.max_tokens, request.stop) == (0.6, 32768, ())
    assert request.seed is not None
