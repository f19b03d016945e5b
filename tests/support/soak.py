"""Kills commands at random moments, resumes them, and compares the outcome with that of an unbroken run.

`scripts/soak` runs it at length, and test_interruptions.py briefly.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import swarmboard as sb
from swarmboard.harness.execution.progress import Stage
from swarmboard.harness.execution.recorder import RunFolder
from swarmboard.harness.storage.format import find_runs
from swarmboard.harness.storage.traces import read_traces
from swarmboard.marl import training as policy_training
from swarmboard.tasks.thor import task as thor
from tests.support.commands import timeless
from tests.support.paths import MIRROR
from tests.support.planted import SELECTING, Riddles, planted_model
from tests.support.scripted import ScriptedServer
from tests.support.tiny_models import save_tiny_model

IN_FLIGHT, KILLS_IN_A_ROW = 3, 4
PHASES = ("starting", "graph search", "selector training", "policy training", "solving")
# Commands are forked from a process that has done the slow imports, so that the kills fall on the work.
PROCESSES = multiprocessing.get_context("forkserver")
PRELOADED = ["pandas", "scipy.special", "swarmboard.api", "swarmboard.systems.selector.training", __name__]
PRELOADED += ["transformers.models.llama.modeling_llama"]


def scenarios(url, selector):
    """Without the cache, so that the run folder has to do it all."""
    text = {"task": Riddles, "backbone": "scripted", "base_url": url, "concurrency": IN_FLIGHT, "no_cache": True}
    learning = SELECTING | {"selector": selector, "epochs": 6}
    return {
        "baselines": text | {"system": "cot,self-consistency,tot", "seeds": 2, "limit": 6},
        "dynaswarm": text | {"system": "dynaswarm", "seeds": 1, "limit": 6, "set": learning},
        "mappo": {
            "system": "mappo",
            "task": "thor-bathroom",
            "seeds": 1,
            "limit": 8,
            "set": {"agents": 2, "steps": 8000},
        },
    }


def _command(settings, phase):
    def announcing(method, name_of):
        def announce(*arguments):
            phase.value = PHASES.index(name_of(*arguments))
            return method(*arguments)

        return announce

    def training(_, stage, *left):
        return "selector training" if stage == "selector" else "policy training" if "seed" in stage else "graph search"

    if settings["system"] == "mappo":  # few starts and exams, or most kills would fall on those
        thor.SPLITS, policy_training.POINTS = {"test": 8, "dev": 2, "train": 8}, 2
    Stage.update = announcing(Stage.update, training)
    RunFolder.add = announcing(RunFolder.add, lambda *_: "solving")
    with Path(f"{settings['out']}.log").open("w") as sys.stderr:
        sb.run(**settings)


def _run(settings, out, kill_after=None):
    """The phase in which it was killed, or None if it finished."""
    PROCESSES.set_forkserver_preload(PRELOADED)
    phase = PROCESSES.RawValue("i", 0)
    process = PROCESSES.Process(target=_command, args=(settings | {"out": out}, phase))
    process.start()
    began = time.monotonic()
    process.join(kill_after)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9), Path(f"{out}.log").read_text()
    return PHASES[phase.value] if process.exitcode else None, time.monotonic() - began


def _outcome(out):
    """All that a run folder holds, times apart, and the further parts of journals that a kill brings about."""

    def untimed(entry):
        return {name: value for name, value in entry.items() if name not in ("seconds", "start")}

    traces = {
        (run.folder.name, trace["item"], trace["seed"]): sorted(map(str, map(untimed, trace["calls"])))
        for run in find_runs(out)
        for trace in read_traces(run, prompts=False)
    }
    trained = {path.name: json.loads(path.read_text(), object_hook=untimed) for path in out.rglob("trained/*.json")}
    weights = {path.name: path.read_bytes() for path in out.rglob("*.safetensors")}
    files = (path.relative_to(out) for path in out.rglob("*") if not path.match("*.[0-9]*.jsonl.gz"))
    return timeless(out), traces, trained, weights, sorted(files)


def soak(server, settings, kills, random, folder):
    """Returns the kills by phase, and the number of requests that were repeated."""
    server.script, server.delay, server.requests = planted_model, 0.003, []
    _, seconds = _run(settings, folder / "unbroken")
    wanted, needed = _outcome(folder / "unbroken"), len(server.requests)
    phases, repeated = Counter(), 0
    while (before := phases.total()) < kills:
        server.requests = []
        for _ in range(min(KILLS_IN_A_ROW, kills - before)):
            if phase := _run(settings, folder / "broken", random.uniform(0, 0.8 * seconds))[0]:
                phases[phase] += 1
            else:
                break
        _run(settings, folder / "broken")
        for part, wanted_part in zip(_outcome(folder / "broken"), wanted, strict=True):
            assert part == wanted_part
        assert 0 <= len(server.requests) - needed <= IN_FLIGHT * (phases.total() - before)
        repeated += len(server.requests) - needed
        shutil.rmtree(folder / "broken")
    return phases, repeated


def main():
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if MIRROR.exists():
        os.environ["SWARMBOARD_DATA"] = str(MIRROR)
    random, shares = Random(arguments.seed), {"baselines": 0.25, "dynaswarm": 0.55, "mappo": 0.2}
    with TemporaryDirectory() as scratch, closing(ScriptedServer()) as server:
        for name, settings in scenarios(server.url, save_tiny_model(Path(scratch, "selector"))).items():
            Path(scratch, name).mkdir()
            phases, repeated = soak(
                server, settings, round(shares[name] * arguments.kills), random, Path(scratch, name)
            )
            where = ", ".join(f"{phases[phase]} {phase}" for phase in PHASES if phases[phase])
            print(f"{name}: {phases.total()} kills ({where}), {repeated} requests repeated, same results.", flush=True)
