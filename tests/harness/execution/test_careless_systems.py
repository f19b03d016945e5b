"""Systems that loop, hang, block or cancel, and machines whose folders or terminals are not as they should be."""

import asyncio
import errno
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.harness.models import cache, item_limits
from swarmboard.harness.models.requests import Completion
from swarmboard.harness.models.tape import TapeIndex
from tests.support.commands import bench, only
from tests.support.planted import Riddles
from tests.support.scripted import prompt_of


@sb.system
async def insisting(problem, model, temperature: float = 0):
    reply = ""
    while "Answer" not in reply:
        try:
            reply = await model.ask(problem.prompt, temperature=temperature)
        except Exception:
            continue
    return reply


@sb.system
async def insisting_in_branches(problem, model):
    return (await model.gather(insisting(problem, model), insisting(problem, model)))[0]


@sb.system
async def hanging(problem, model):
    reply = await model.ask(problem.prompt)
    return await asyncio.Future() if problem.id == "43" else reply


def limited():
    records = sb.load()
    assert list(records["item"][records["score"] == 0]) == ["43"]
    return records.set_index("item").loc["43"]


@pytest.fixture(autouse=True)
def no_answer_to_one(server):
    server.script = lambda body: "Hm." if "43" in prompt_of(body) else "Answer: 1"


@pytest.mark.parametrize("system", [insisting, insisting_in_branches])
@pytest.mark.parametrize(("limits", "calls"), [({}, 10_000), ({"max_item_calls": 7}, 7)])
def test_an_endless_loop_costs_only_its_item(run, capsys, system, limits, calls):
    run(system=system, limit=5, **limits)
    assert (limited()["status"], limited()["calls"]) == ("limit", 1)  # the repeats are free, but count as calls
    assert (
        f"item 43: it passed the limit of {calls:,} calls for one item, which --max-item-calls"
        in capsys.readouterr().err
    )
    assert "Limit" in only("leaderboard.md").read_text()


def test_an_item_is_stopped_at_the_first_call_that_passes_its_tokens(run):
    run(system=insisting, limit=5, max_item_tokens=500, set={"temperature": 1})
    spent, calls = limited()["prompt_tokens"] + limited()["completion_tokens"], limited()["calls"]
    assert spent - spent / calls <= 500 < spent


@pytest.mark.parametrize("by_flag", [False, True])
def test_an_endless_wait_costs_only_its_item(run, monkeypatch, capsys, by_flag):
    monkeypatch.setattr(item_limits, "IDLE_SECONDS", 100 if by_flag else 1)
    run(system=hanging, limit=5, **{"max_item_seconds": 1} if by_flag else {})
    assert (limited()["status"], limited()["calls"]) == ("limit", 1)
    assert "--max-item-seconds" in capsys.readouterr().err


def test_waiting_for_a_model_is_not_the_systems_time(run, server, monkeypatch):
    monkeypatch.setattr(item_limits, "IDLE_SECONDS", 0.05)
    server.delay = 0.2
    assert run(limit=3, concurrency=1)["median"][0] == 1


def test_waiting_ones_turn_is_no_endless_wait(run, server, monkeypatch):
    monkeypatch.setattr(item_limits, "IDLE_SECONDS", 0.5)
    server.delay, turn = 0.1, asyncio.Lock()

    @sb.system
    async def queueing(problem, model):
        async with turn:
            return await model.ask(problem.prompt + "?") and "Answer: 1"

    assert run(system=queueing, limit=12)["median"][0] == 1


def test_another_limit_is_another_run_and_each_replays(run, server):
    Path("mine.py").write_text(
        "import swarmboard as sb\n@sb.system\nasync def mine(problem, model):\n"
        "    return [await model.ask(problem.prompt + '?' * n) for n in range(3)][0]\n"
    )
    Path("sums.jsonl").write_text('{"question": "0 + 1?", "answer": "1"}\n')
    settings = {"system": "mine.py", "task": "sums.jsonl", "split": "full"}
    strict, lenient = run(**settings, max_item_calls=2), run(**settings)
    assert (strict["median"][0], lenient["median"][0], len(server.requests)) == (0, 1, 3)
    for flags in ([], ["--grade-only"]):
        done = bench("replay", strict["folder"][0], "--system=mine.py", "--task=sums.jsonl", "--out=again", *flags)
        assert (done.exit_code, set(sb.load("again")["status"])) == (0, {"limit"})


def test_a_trial_that_passes_a_limit_scores_zero_and_training_goes_on(run, server):
    async def fit(training: sb.Training) -> list[float]:
        return [trial.score for trial in await training.trials([(insisting, training.train[0])])]

    @sb.system(fit=fit)
    async def learner(problem: sb.Problem, model: sb.Model, trained: sb.Trained[list[float]]) -> str:
        return f"Answer: {1 + sum(trained.artifact):.0f}"

    server.script = lambda body: "Hm."
    assert run(system=learner, limit=2, max_item_calls=5)["median"][0] == 1


def test_a_blocking_system_is_named_and_other_replies_are_timed_meanwhile(run, server, capsys, monkeypatch):
    from swarmboard.harness.engines.openai import engine

    blocking, timed, read = threading.Event(), threading.Event(), engine.read_completion
    monkeypatch.setattr(engine, "read_completion", lambda *arguments: timed.set() or read(*arguments))
    server.script = lambda body: blocking.wait(20) and "Answer: 1"

    @sb.system
    async def sleeper(problem, model):
        while not server.requests:
            await asyncio.sleep(0.01)
        blocking.set()
        time.sleep(1)
        return f"Answer: {timed.wait(20):d}"

    assert list(run(system=["cot", sleeper], limit=1)["median"]) == [1, 1]
    assert f"sleeper blocks all other items while it runs {__file__}" in capsys.readouterr().err


@pytest.mark.parametrize("cancels", [False, True])
def test_every_call_that_is_started_is_charged_whatever_the_cache_holds(run, server, cancels):
    @sb.system
    async def first_of_five(problem, model):
        tasks = [asyncio.create_task(model.ask(problem.prompt, temperature=1)) for _ in range(5)]
        done, rest = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in rest if cancels else ():
            task.cancel()
        return done.pop().result()

    server.delay = 0.002
    for out in ("cold", "warm"):
        run(system=first_of_five, limit=10, concurrency=2, out=out)
        records = sb.load(out)
        assert set(records["calls"]) == {5}
        assert dict(records[list(server.usage)].sum()) == server.usage


async def awaits_what_it_cancelled():
    (task := asyncio.create_task(asyncio.sleep(1))).cancel()
    await task


async def cancels_itself():
    asyncio.current_task().cancel()
    await asyncio.sleep(1)


@pytest.mark.parametrize("mistake", [awaits_what_it_cancelled, cancels_itself])
@pytest.mark.parametrize("in_training", [False, True])
def test_a_cancellation_that_escapes_is_a_crash(run, mistake, in_training):
    async def fit(training: sb.Training) -> None:
        await (mistake() if in_training else asyncio.sleep(0))

    @sb.system(fit=fit)
    async def careless(problem: sb.Problem, model: sb.Model, trained: sb.Trained[None]) -> str:
        return await mistake() if problem.id == "43" else "Answer: 1"

    with pytest.raises(sb.SystemCrash, match="CancelledError"):
        run(system=careless, limit=5)


@pytest.mark.parametrize("removed", ["results", "records.jsonl"])
def test_results_that_are_removed_in_mid_run_are_missed(run, server, removed):
    def script(body):
        if len(server.requests) == 10:
            shutil.rmtree("results") if removed == "results" else only(removed).unlink()
        return "Answer: 1"

    server.script = script
    with pytest.raises(sb.Incomplete, match="removed"):
        run(concurrency=1)
    assert run()["median"][0] == 1


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_the_board_prints_in_any_encoding(server, encoding):
    Path("größe†.jsonl").write_text('{"question": "0 + 1?", "answer": "1"}\n')
    command = [sys.executable, "-m", "swarmboard", "run", "--system=io,cot", "--task=größe†.jsonl", "--split=full"]
    command += ["--backbone=m†", f"--base-url={server.url}"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True, check=False)
    assert (done.returncode, b"m+" in done.stdout) == (0, True)


def test_a_full_temporary_folder_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    index = TapeIndex()
    index._db.execute("PRAGMA max_page_count = 4")
    for _ in range(2):
        with pytest.raises(sb.Incomplete, match=f"temporary folder {tmp_path} is full"):
            index.put(0, "key", Completion("long " * 10_000))


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES])
def test_a_cache_that_cannot_be_written_is_named(run, monkeypatch, code):
    def refuse(path):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(cache, "FileLock", refuse)  # permissions do not hold for root
    with pytest.raises(sb.BadInput, match=rf"replies-.*sqlite cannot be written: {os.strerror(code)}.*--no-cache"):
        run(task=Riddles)
