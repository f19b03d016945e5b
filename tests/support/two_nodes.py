"""A real Ray cluster of two nodes, and runs on it during which workers die. test_cluster.py runs this in a box."""

import fcntl
import json
import os
import secrets
import socket
import struct
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

import swarmboard as sb
from swarmboard.harness.sandbox import printing
from swarmboard.harness.storage.traces import read_tape
from swarmboard.tasks.thor import task as thor
from tests.support import capable
from tests.support.commands import timeless
from tests.support.planted import SELECTING, SMALL_LEARNERS, Riddles, planted_model
from tests.support.scripted import ScriptedServer, calling, prompt_of, results_in

LEARNERS = ["agentprune", "agentdropout", "g-designer", "maas", "aflow"]
HEAD = "127.0.0.1:6379"
OWN_SYSTEM = """
import time, swarmboard as sb

def learn(workshop):
    time.sleep(1)
    (workshop.weights / "answer").write_text("Answer: 1")

async def fit(training):
    await training.offload(learn)

@sb.system(fit=fit)
async def mine(problem, model, trained):
    return (trained.weights / "answer").read_text()
"""
AGENT = """
import aiohttp, swarmboard as sb

@sb.system
async def agent(problem, model):
    async def python(code: str) -> str:
        "Run a program."
        return str(await model.run_python(code))

    found = await model.use_tools(problem.prompt, [python])
    async with model.endpoint() as api, aiohttp.ClientSession() as client:
        body = {"model": "any", "messages": [{"role": "user", "content": found}]}
        key = {"Authorization": f"Bearer {api.api_key}"}
        async with client.post(f"{api.base_url}/chat/completions", json=body, headers=key) as response:
            return (await response.json())["choices"][0]["message"]["content"]
"""
TUNNELS = ("tunl", "sit", "gre", "erspan", "ip_vti", "ip6")  # some kernels put these, unconnected, in every namespace


def start_node(*flags):
    ray = [Path(sys.executable).with_name("ray"), "start", "--block", "--disable-usage-stats", "--num-cpus=1"]
    ray += ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
    node = psutil.Popen([*ray, *flags], stdout=subprocess.PIPE, text=True, env=os.environ | {"PYTHONUNBUFFERED": "1"})
    assert any("Ray runtime started" in line for line in node.stdout)
    return node


def workers(nodes, title):
    found = []
    for process in (each for node in nodes for each in node.children(recursive=True)):
        with suppress(psutil.Error):
            found += [process] * " ".join(process.cmdline()).startswith(f"ray::{title}")
    return found


@contextmanager
def killing(victims, when):
    """Kills what `victims()` finds at the first moment at which `when()` holds. Yields the list of the dead."""
    dead, over = [], threading.Event()

    def lie_in_wait():
        while not over.wait(0.01) and not dead:
            for victim in victims() if when() else ():
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
                    dead.append(victim)

    (thread := threading.Thread(target=lie_in_wait)).start()
    try:
        yield dead
    finally:
        over.set()
        thread.join()


def lines(out, name="records.jsonl"):
    return sum(path.read_text().count("\n") for path in Path(out).rglob(name))


def twice(name, victims, when, **settings):
    """On this machine, and then on the cluster with a kill."""

    def outcome(out, **more):
        printing._sandbox.cache_clear()  # or the second run would get the first one's results of `run_python`
        spent = sb.run(**{"seeds": 1, "no_cache": True, "out": out} | settings | more).attrs["spent"]
        sums = [json.loads(path.read_text())["checksum"] for path in sorted(Path(out).rglob("seed-*.json"))]
        tapes = Path(out).rglob("tape.jsonl.gz")
        replies = sorted((entry["key"], entry["text"]) for path in tapes for entry in read_tape(path))
        return {"records": timeless(out), "lines": lines(out), "spent": spent, "weights": sums, "replies": replies}

    local = outcome(f"{name}-local")
    with killing(victims, when) as dead:
        remote = outcome(name, ray=HEAD)
    Path(f"{name}.json").write_text(json.dumps({"local": local, "ray": remote, "killed": len(dead)}, default=str))


def coder(body):
    """Programs that are slow enough to be caught running."""
    name = prompt_of(body).partition("function `")[2].partition("(")[0]
    return f"```python\nimport time\ntime.sleep(0.2)\ndef {name}(*given):\n    return False\n```"


def helper(body):
    """Plays the judge, and the model of `AGENT`: it runs a slow program that gives 42, and then passes that on."""
    if body["model"] == "judge":
        return f"Verdict: {'correct' if 'It is 42' in str(body['messages']) else 'incorrect'}"
    if body.get("tools") and not results_in(body):
        return calling(("python", {"code": "import time; time.sleep(0.5); print(6 * 7)"}))
    return f"It is {results_in(body)[0]}" if body.get("tools") else prompt_of(body)


def raise_loopback():
    """It is down in a new network namespace, and the only interface there."""
    assert [name for _, name in socket.if_nameindex() if not name.startswith(TUNNELS)] == ["lo"]
    set_flags, up = 0x8914, 1
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH14x", b"lo", up))


def main(tiny_model, *names):
    raise_loopback()
    os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    head = start_node("--head", "--port=6379", "--include-dashboard=false")
    nodes = [head, other := start_node(f"--address={HEAD}")]
    with closing(ScriptedServer(coder)) as server:
        served = {"backbone": "scripted", "base_url": server.url}
        if "programs" in names:
            running = lambda: workers(nodes, "execute")[:1]  # noqa: E731
            twice("programs", running, lambda: lines("programs"), system="io", task="humaneval", limit=12, **served)
        if "own" in names:
            Path("mine.py").write_text(OWN_SYSTEM)
            twice("own", lambda: workers(nodes, "train")[:1], lambda: True, system="mine.py", task=Riddles, **served)
        if "policy" in names:
            thor.SPLITS = {"test": 4, "dev": 2, "train": 8}
            settings = {"system": "mappo", "task": "thor-bathroom", "set": {"agents": 2, "steps": 4000}}
            twice("policy", lambda: workers(nodes, "train")[:1], lambda: True, **settings)
        if "agent" in names:
            Path("agent.py").write_text(AGENT)
            Path("sums.csv").write_text("question,answer\nSix sevens?,42\nSeven sixes?,42\n")
            server.script, server.models = helper, [{"id": name, "root": name} for name in ("scripted", "judge")]
            judged = {"task": "sums.csv", "split": "full", "set": {"grader": "judge"}, "model": {"grader": "judge"}}
            twice("agent", lambda: workers(nodes, "execute")[:1], lambda: True, system="agent.py", **judged, **served)
        if "learners" in names:
            server.script = capable.served
            brief = SMALL_LEARNERS | {"train_items": 2, "dev_items": 2, "epochs": 1, "embedder": tiny_model}
            del brief["candidates"]
            settings = {"system": LEARNERS, "task": Riddles, "limit": 2, "set": brief, **served}
            twice("learners", lambda: workers(nodes, "train")[:1], lambda: True, **settings)
        if "selector" in names:
            server.script = planted_model
            twice(
                "selector",
                lambda: workers(nodes, "Host"),
                lambda: any(Path("selector").rglob("checkpoint.safetensors")),
                system="dynaswarm",
                task=Riddles,
                limit=4,
                set=SELECTING | {"selector": tiny_model, "epochs": 12},
                **served,
            )
    if "engine" in names:
        twice(
            "engine",
            lambda: [*other.children(recursive=True), other],
            lambda: lines("engine") >= 5,
            system="self-consistency",
            task=Riddles,
            backbone=tiny_model,
            max_tokens=12,
            concurrency=4,
        )
