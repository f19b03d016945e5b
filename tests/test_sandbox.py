import asyncio
import shutil
import socket
import uuid

import psutil
import pytest

from swarmboard.harness import sandbox
from swarmboard.harness.errors import Incomplete


@pytest.fixture(params=[True, False], ids=["bubblewrap", "limits only"])
def execute(request):
    if request.param:
        needs_bubblewrap()
    return lambda *steps: sandbox._execute(steps, 1, isolated=request.param)[0]


def needs_bubblewrap():
    if not sandbox.probe()[0]:
        pytest.skip("bubblewrap does not run here")


def test_steps_share_a_namespace_and_fail_one_by_one(execute):
    assert execute("x = 1", "x / 0", "assert x == 1") == [None, "ZeroDivisionError: division by zero", None]


@pytest.mark.parametrize("code", ["import sys; sys.exit(0)", "import os; os._exit(0)", "print('null'); exit()"])
def test_exiting_early_passes_nothing(execute, code):
    assert all(execute(code, "pass"))


def test_a_loop_runs_out_of_time(execute):
    assert execute("pass", "while True: pass") == [None, "it ran out of time"]


def test_a_sleeper_runs_out_of_time(execute, monkeypatch):
    monkeypatch.setattr(sandbox, "WALL_FACTOR", 2)
    assert execute("import time; time.sleep(60)") == ["it ran out of time"]


def test_memory_and_files_are_limited(execute):
    memory, file = execute("bytearray(3 * 2**30)", "open('big', 'wb').write(bytes(20 * 2**20))")
    assert memory.startswith("MemoryError")
    assert "File too large" in file


def test_any_amount_of_output_is_harmless(execute):
    assert execute("for _ in range(50): print('x' * 2**20)") == [None]


def test_no_child_outlives_the_verdict(execute):
    mark = uuid.uuid4().hex
    start = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)', '{mark}'])"
    assert execute(start) == [None]
    survivors = [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())]
    psutil.wait_procs(survivors, timeout=3)
    assert not [each for each in survivors if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


def test_the_environment_and_other_packages_stay_outside(execute, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    key, package = execute("import os; os.environ['OPENAI_API_KEY']", "import human_eval")
    assert key.startswith("KeyError")
    assert package.startswith("ModuleNotFoundError")


def test_feedback_is_the_same_every_time(execute):
    code = "import random; raise ValueError((object(), set('abcdefgh'), random.random()))"
    assert execute(code) == execute(code)


def test_bubblewrap_hides_files_and_the_network(tmp_path):
    needs_bubblewrap()
    (tmp_path / "private").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        steps = [f"open('{tmp_path}/private')", f"import socket; socket.create_connection({listener.getsockname()})"]
        assert sandbox._execute(steps, 1, isolated=False)[0] == [None, None]
        assert all(asyncio.run(sandbox.Sandbox(1).run(steps)))


def test_a_sandbox_that_cannot_start_is_no_verdict(monkeypatch):
    monkeypatch.setattr(sandbox, "PYTHON", shutil.which("false"))
    with pytest.raises(Incomplete, match="could not start"):
        sandbox._execute(["pass"], 1, isolated=False)


def test_without_bubblewrap_the_user_is_told(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert sandbox.probe.__wrapped__() == (False, "limits only")
    assert "can reach your files" in capsys.readouterr().err
