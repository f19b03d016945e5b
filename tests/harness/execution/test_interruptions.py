"""Signals, kills, full disks, damaged files, and commands that get in each other's way."""

import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from itertools import count
from pathlib import Path
from random import Random

import pytest

import swarmboard as sb
from swarmboard.harness import sandbox
from swarmboard.harness.contracts import System
from swarmboard.harness.models.cache import cache_file
from swarmboard.harness.storage.traces import read_tape
from tests.support.commands import only, read_json, timeless
from tests.support.paths import MIRROR, ROOT, needs
from tests.support.scripted import error, prompt_of
from tests.support.soak import scenarios, soak


@pytest.fixture
def start(server):
    """Give a function that starts `bench run` on ten questions, in a process of its own."""
    Path("sums.csv").write_text("question,answer\n" + "".join(f"What is {n} + 1?,{n + 1}\n" for n in range(10)))
    server.script = lambda body: f"Answer: {body.get('seed', 1) % 3}"
    flags = f"--task sums.csv --split full --backbone scripted --base-url {server.url} --seeds 1 --concurrency 2"

    def go(*more, system="self-consistency", program=(sys.executable, "-m", "swarmboard", "run"), **options):
        command = [*program, "--system", system, *flags.split(), *more]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)

    return go


def ended(child):
    complaint = child.communicate(timeout=120)[1]
    assert "Traceback" not in complaint
    return child.returncode, complaint


def stall_at(server, requests):
    """Make the server stop replying from this request on. Return an event that is set when that request arrives."""
    script, reached = server.script, threading.Event()

    def stall(body):
        if len(server.requests) >= requests and not reached.is_set():
            server.delay = 60
            reached.set()
        return script(body)

    server.script = stall
    return reached


@pytest.mark.parametrize("name", ["baselines", "dynaswarm", "mappo"])
def test_after_random_kills_a_command_ends_as_if_unbroken(server, tiny_model, tmp_path, name):
    if name == "mappo":
        needs(MIRROR / "thor")
    phases, _ = soak(server, scenarios(server.url, tiny_model)[name], 3, Random(0), tmp_path)
    assert phases.total() == 3


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_run_and_says_how_to_resume(start, server, how):
    reached, child = stall_at(server, 20), start("--no-cache")
    assert reached.wait(120)
    child.send_signal(how)
    code, complaint = ended(child)
    assert (code, "run the same command again" in complaint, read_json("summary.json")["complete"]) == (3, True, False)
    server.delay = 0
    assert ended(start("--no-cache"))[0] == 0
    assert len(server.requests) - sb.load()["calls"].sum() in (0, 1, 2)


def test_a_system_that_blocks_does_not_hold_up_a_signal(start):
    Path("stuck.py").write_text(
        "import sys, time, swarmboard as sb\n@sb.system\nasync def stuck(problem, model):\n"
        "    print('stuck now', file=sys.stderr, flush=True)\n    time.sleep(1000)\n"
    )
    child = start(system="stuck.py")
    assert "stuck now\n" in child.stderr
    child.terminate()
    code, complaint = ended(child)
    assert (code, "run the same command again" in complaint) == (3, True)


def test_the_slurm_example_stops_cleanly_and_queues_itself_again(start, server, tmp_path):
    for name, line in {"bench": f'exec {sys.executable} -m swarmboard "$@"', "scontrol": 'echo "$@" >> asked'}.items():
        Path(name).write_text(f"#!/bin/sh\n{line}\n")
        Path(name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    job = {"program": ("bash", ROOT / "examples" / "sweep.sbatch"), "env": environment}
    reached, child = stall_at(server, 20), start(**job)
    assert reached.wait(120)
    child.send_signal(signal.SIGUSR1)
    assert ended(child)[0] == 3
    server.delay = 0
    assert ended(start("--max-total-tokens=1", **job))[0] == 3
    assert (ended(start(**job))[0], Path("asked").read_text()) == (0, "requeue 7\n")


def test_fault_6_killed_after_five_records_and_an_error_and_resumed_twice(start, server):
    attempts = count()
    server.script = lambda body: error(500) if "What is 2 " in prompt_of(body) and not next(attempts) else "Answer: 3"
    reached, child = stall_at(server, 6), start("--no-cache", system="io")
    assert reached.wait(120)
    while only("run.json").with_name("records.jsonl").read_text().count("\n") < 5:
        assert child.poll() is None
    child.kill()
    child.communicate()
    answered = sum(bool(entry["prompt_tokens"]) for entry in read_tape(only("tape.jsonl.gz")))  # some lack a record
    left, server.delay, server.requests = 10 - answered, 0, []
    for expected in (left, 0):
        assert ended(start("--no-cache", system="io"))[0] == 0
        assert len(set(map(prompt_of, server.requests))) == expected  # the killed run's last request may be late
        server.requests = []
    summary = read_json("summary.json")
    assert (summary["records"], summary["median"]) == (10, 0.1)
    assert only("records.jsonl").read_text().count("\n") == 10


def test_a_full_disk_is_named_and_loses_nothing(start, server):
    def with_room_for(size):
        return start("--no-cache", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))

    for size in (500, 1900, 2300):  # the first file that does not fit is the manifest, the tape, the records
        code, complaint = ended(with_room_for(size))
        assert (code, "cannot be written: File too large" in complaint) == (3, True)
    assert ended(start("--no-cache"))[0] == 0
    assert len(server.requests) - sb.load()["calls"].sum() <= 2 * 2
    assert ended(start("--out=unbroken"))[0] == 0
    assert timeless() == timeless("unbroken")
    assert not list(Path().rglob("*.draft"))


def test_nothing_more_is_paid_for_once_the_tape_cannot_be_written(run, server, monkeypatch):
    def full(journal, entry):
        raise sb.Incomplete("No space left on device.")

    monkeypatch.setattr("swarmboard.harness.storage.journal.Journal.append", full)
    with pytest.raises(sb.Incomplete, match="No space left"):
        run(system="self-consistency", set={"samples": 50}, concurrency=2, no_cache=True)
    assert len(server.requests) <= 2


def test_a_torn_last_record_is_made_again_from_the_tape(run):
    run(no_cache=True)
    whole, path = sb.load(), only("records.jsonl")
    path.write_bytes(path.read_bytes()[:-30])
    assert run(no_cache=True).attrs["spent"]["calls"] == 0
    assert sb.load().equals(whole)


def test_a_resumed_run_still_shares_the_replies_of_a_finished_one(run):
    async def plain(problem, model):
        return await model.ask(problem.prompt)

    one, other = System("one", plain), System("other", plain)
    assert run(system=one, no_cache=True).attrs["spent"]["calls"] == 20
    assert run(system=[one, other], no_cache=True).attrs["spent"]["calls"] == 0


def test_commands_share_a_new_cache(start, server):
    server.delay = 0.01
    assert [ended(child)[0] for child in [start(f"--out={out}", f"--max-tokens={out}") for out in (7, 8)]] == [0, 0]
    with closing(sqlite3.connect(cache_file())) as cache:
        assert cache.execute("SELECT count(*) FROM replies").fetchone() == (len(server.requests),)


def test_a_run_folder_is_locked_only_while_its_command_lives(start, server):
    reached, first = stall_at(server, 20), start()
    assert reached.wait(120)
    second = start()
    assert any("Another command is working on" in str(line) for line in second.stderr)
    server.delay = 0
    first.kill()
    first.communicate()
    assert (ended(second)[0], only("records.jsonl").read_text().count("\n")) == (0, 10)


@pytest.mark.parametrize("damage", [lambda db: b"junk" * 9 + db, lambda db: db[:4096] + bytes(len(db) - 4096), "rows"])
def test_a_damaged_cache_is_named_and_deleting_it_mends_it(run, damage):
    run()
    content = (path := cache_file()).read_bytes()
    path.write_bytes(content.replace(b'{"text"', b'["text"') if damage == "rows" else damage(content))
    with pytest.raises(sb.BadInput, match=f"{path} is damaged.*Delete it"):
        run(out="again")
    path.unlink()
    assert run(seeds=2).attrs["spent"]["calls"] == 0
    assert run(out="again")["median"][0] == 1


def test_a_cache_that_stays_locked_costs_no_reply(run, monkeypatch, capsys):
    monkeypatch.setattr("swarmboard.harness.models.cache.BUSY_SECONDS", 0.01)
    run(limit=1)
    with closing(sqlite3.connect(cache_file())) as other:
        other.execute("BEGIN IMMEDIATE")
        assert run().attrs["spent"]["calls"] == 19
    assert capsys.readouterr().err.count("takes no more replies") == 1


def test_damaged_weights_are_named_and_trained_again(run):
    async def fit(training):
        (training.weights / "answer").write_text("Answer: 1")

    async def solve(problem, model, trained):
        return (trained.weights / "answer").read_text()

    run(system=(learner := System("learner", solve, fit)), limit=1)
    (weights := only("answer")).write_text("Answer: 2")
    with pytest.raises(sb.BadInput, match=f"weights in {weights.parent} are damaged"):
        run(system=learner, limit=2)
    shutil.rmtree(weights.parent)
    assert run(system=learner, limit=2)["median"][0] == 1


def out_of_memory(workbench):
    raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")


@pytest.mark.parametrize("fault", ["sandbox", "device", "engine"])
def test_neither_a_system_nor_on_error_zero_turns_the_machine_s_fault_into_a_score(run, monkeypatch, fault):
    def unable(steps, seconds):
        raise sb.Incomplete("The sandbox could not start.")

    async def broken(engine, request):
        raise OSError(12, "out of memory")

    async def careless(problem, model):
        try:
            if fault == "sandbox":
                await sandbox.Sandbox(1).run(["pass"])
            await (model.compute(None, out_of_memory) if fault == "device" else model.ask("Hello"))
        except Exception:
            return "Answer: 2"

    monkeypatch.setattr("swarmboard.harness.engines.openai.engine.ServerEngine.complete", broken)
    monkeypatch.setattr(sandbox.pool, "execute", unable)
    with pytest.raises(sb.Incomplete, match=r"could not start|out of memory"):
        run(system=System("careless", careless), limit=1, on_error="zero")
    assert sb.load().empty


def test_a_weaker_sandbox_is_refused_on_request_and_stays_on_record(run, monkeypatch):
    weak = sandbox.Level(False, ("can use the network",), "Install it.")
    with monkeypatch.context() as patch:
        for module in (sandbox, sandbox.levels):
            patch.setattr(module, "level", lambda: weak)
        with pytest.raises(sb.BadInput, match=r"can use the network\. Install it"):
            run(task="humaneval", limit=1, require_sandbox=True)
        assert run(limit=1, require_sandbox=True, out="no code")["median"][0] == 1
        run(task="humaneval", limit=1)
    run(task="humaneval", limit=2)
    assert read_json("run.json")["environment"] == {"sandbox": f"{weak} | {sandbox.level()}"}
