"""`--ray`. The cluster runs in namespaces of its own, with no network but loopback, and ends with them."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

import swarmboard as sb
from swarmboard.harness import sandbox
from swarmboard.harness.cluster import worker
from tests.support.paths import MIRROR, ROOT

BOX = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]


def test_on_two_nodes_whose_workers_are_killed_nothing_is_lost_or_counted_twice(tiny_model):
    if sys.platform != "linux" or subprocess.run([*BOX, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    kinds = ["programs", "own", "agent", "learners", "selector", "engine", *["policy"] * (MIRROR / "thor").exists()]
    program = "import sys; from tests.support.two_nodes import main; main(*sys.argv[1:])"
    with TemporaryDirectory(dir="/tmp") as short:  # Ray's sockets need a short path
        places = {"HOME": short, "RAY_TMPDIR": short, "PYTHONPATH": str(ROOT), "RAY_USAGE_STATS_ENABLED": "0"}
        command = [*BOX, sys.executable, "-c", program, tiny_model, *kinds]
        subprocess.run(command, env=os.environ | places, check=True, timeout=600)
    for kind in kinds:
        outcome = json.loads(Path(f"{kind}.json").read_text())
        assert outcome["ray"] == outcome["local"]
        assert outcome["killed"] and outcome["ray"]["lines"] == len(outcome["ray"]["records"]) > 0
    assert [record["score"] for record in json.loads(Path("agent.json").read_text())["ray"]["records"]] == [1, 1]


def test_a_wrong_address_is_named_at_once(run, server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with pytest.raises(sb.BadInput, match="no cluster answers there"):
        run(ray=f"127.0.0.1:{port}")
    with pytest.raises(sb.BadInput, match="HOST:PORT"):
        run(ray="locl")
    assert server.requests == []


def test_a_node_with_other_code_or_a_weaker_sandbox_runs_nothing(monkeypatch):
    level = sandbox.level()
    assert worker.execute(worker.code_hash(), level, ["1 / 0"], 3) == ["ZeroDivisionError: division by zero"]
    with pytest.raises(sb.BadInput, match="another swarmboard"):
        worker.execute("other code", level, ["pass"], 3)
    monkeypatch.setattr(sandbox, "level", lambda: sandbox.Level(False, ("a new gap",)))
    with pytest.raises(sb.Incomplete, match="weaker sandbox"):
        worker.execute(worker.code_hash(), level, ["pass"], 3)
