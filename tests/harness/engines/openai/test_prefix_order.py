"""Requests are ordered and routed so that a server's prefix cache can serve them."""

import asyncio
from collections import Counter
from contextlib import closing

import swarmboard as sb
from swarmboard.harness.engines.openai import affinity
from swarmboard.harness.engines.openai.affinity import BLOCK_CHARACTERS, RecentPrompts, blocks_of
from swarmboard.harness.util.slots import TURN, Slots
from tests.support.scripted import ScriptedServer, prompt_of


@sb.system
async def dialogue(problem, model, speakers: int = 1):
    """Hold four rounds, in which each prompt begins with that of the round before."""
    prompt = f"{problem.prompt}|"
    for _ in range(4):
        prompt += "Go on. " * 40
        replies = await asyncio.gather(*(model.ask(f"{prompt}{speaker}") for speaker in range(speakers)))
    return replies[0]


@sb.system
async def same_preamble(problem, model):
    """Ask once, after a long text that is the same for all items."""
    return await model.ask("Think hard. " * 100 + problem.prompt)


def items_of(server):
    return [prompt_of(body).split("|")[0] for body in server.requests]


def test_the_lowest_turn_goes_first_and_equal_turns_go_as_they_came():
    async def main():
        slots, entered = Slots(1), []

        async def enter(name, turn):
            TURN.set(turn)
            async with slots:
                entered.append(name)

        async with slots:
            waiting = [asyncio.create_task(enter(*each)) for each in zip("abcd", (2, 1, 2, 0), strict=True)]
            await asyncio.sleep(0)
        await asyncio.gather(*waiting)
        return "".join(entered), slots.are_taken

    assert asyncio.run(main()) == ("dbac", False)


def test_only_a_common_beginning_counts_and_the_end_of_a_prompt_is_forgotten_first(monkeypatch):
    def blocks(letters):
        return blocks_of("".join(letter * BLOCK_CHARACTERS for letter in letters))

    monkeypatch.setattr(affinity, "MOST_BLOCKS", 4)
    recent = RecentPrompts()
    recent.add(blocks("abc"))
    assert [recent.shared_with(blocks(letters)) for letters in ("abcd", "abx", "axc", "bc")] == [3, 2, 1, 0]
    recent.add(blocks("xy"))
    assert [recent.shared_with(blocks(letters)) for letters in ("abc", "xy")] == [2, 2]


def test_the_oldest_item_goes_on_before_a_younger_one_ends_its_round(run, server):
    run(system=dialogue, set={"speakers": 6}, limit=2, concurrency=1)
    items = items_of(server)
    assert items[:30].count(items[0]) == 24


def test_a_dialogue_stays_on_its_replica_when_the_other_is_idle(run, server):
    with closing(ScriptedServer()) as other:
        server.delay, other.delay = 0.05, 0.2
        run(system=dialogue, base_url=[server.url, other.url], limit=2, concurrency=2)
        assert [list(Counter(items_of(each)).values()) for each in (server, other)] == [[4], [4]]


def test_a_common_preamble_leaves_no_replica_idle(run, server):
    with closing(ScriptedServer()) as other:
        server.delay = other.delay = 0.05
        run(system=same_preamble, base_url=[server.url, other.url], concurrency=8)
        assert max(server.most_in_flight, other.most_in_flight) <= 5
        assert min(len(server.requests), len(other.requests)) >= 5
