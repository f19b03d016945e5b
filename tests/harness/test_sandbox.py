"""The sandbox's protections, tested only on files, listeners and processes that each test creates."""

import asyncio
import os
import pickle
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import psutil
import pytest

from swarmboard.harness import sandbox
from swarmboard.harness.errors import BadInput, Incomplete
from swarmboard.harness.sandbox import levels, pool
from swarmboard.harness.sandbox import process as sandbox_process
from swarmboard.harness.sandbox.launch import close_idle, launch
from swarmboard.tasks.humaneval import HumanEval
from tests.support.paths import ROOT

LATE = "it ran out of time"
NAME = f"box-{os.getpid()}"
# A program and its forks take this process name, so that the test can find them.
SHOW = f"import ctypes, os, time; ctypes.CDLL(None).prctl(15, b'{NAME}')\n"
SLEEPER = "import os, time\nif not os.fork(): os.setsid(); time.sleep(60); os._exit(0)\n"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and seccomp")


@pytest.fixture(params=[True, False], ids=["bubblewrap", "limits only"])
def isolated_or_not(request):
    if request.param:
        needs_bubblewrap()
    return request.param


@pytest.fixture
def execute(isolated_or_not, monkeypatch):
    monkeypatch.setattr(pool, "level", lambda: sandbox.Level(isolated_or_not))
    return lambda *steps, seconds=3: sandbox.execute(steps, seconds)


@pytest.fixture
def afresh():
    """Forget the detected sandbox level, for tests that change what the machine supports."""

    def forget():
        close_idle()
        sandbox.level.cache_clear()
        sandbox.warn.cache_clear()

    forget()
    yield
    forget()


def needs_bubblewrap():
    if not sandbox.level().isolated:
        pytest.skip("bubblewrap does not run here")


def shown():
    found = psutil.process_iter(["name", "status"])
    return [each for each in found if each.info["name"] == NAME and each.info["status"] != psutil.STATUS_ZOMBIE]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_steps_share_a_namespace_and_fail_one_by_one(execute):
    assert execute("x = 1", "x / 0", "assert x == 1") == [None, "ZeroDivisionError: division by zero", None]


def test_feedback_is_the_same_every_time(execute):
    code = "import random; raise ValueError((object(), set('abcdefgh'), random.random()))"
    assert execute(code) == execute(code)


def test_ordinary_programs_work(execute):
    steps = [
        "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass A: x: int",
        "import concurrent.futures as f; assert sum(f.ThreadPoolExecutor(32).map(abs, range(99))) == 4851",
        "import multiprocessing as m\nwith m.get_context('fork').Pool(2) as p: assert p.map(abs, [-1]) == [1]",
        "import subprocess; subprocess.run('true', shell=True, check=True, start_new_session=True)",
        "import threading\nfor _ in range(80): t = threading.Thread(); t.start(); t.join()",
        "import numpy; assert numpy.eye(2).sum() == 2",
    ]
    assert execute(*steps, seconds=10) == [None] * len(steps)


@pytest.mark.parametrize(
    "code",
    [
        "import sys; sys.exit(0)",
        "import os; os._exit(0)",
        "print('null'); exit()",
        "raise KeyboardInterrupt",
        "class E(Exception):\n def __str__(self): raise SystemExit\nraise E",
        "import atexit, os; atexit.register(os._exit, 0)",
        "import os, time\nif os.fork(): os.wait(); os._exit(0)",
        "import os; os.kill(os.getpid(), 9)",
        "import os; os.killpg(0, 15)",
        "import os; os.closerange(0, 999)",
        "import os\nfor n in range(99):\n try: os.write(n, b'\\0report\\0' + b'\\1\\xff' * 999)\n except OSError: pass",
        "import json, os; json.dumps = lambda *_: 'null'; os.write = os._exit = os.getpid = lambda *_: 0",
        "import builtins as b; b.exec = b.compile = b.abs = b.len = lambda *_: 0; b.Exception = KeyError",
        "__builtins__['abs'] = lambda _: 0",
        "import sys; wire = sys.modules['inside.wire']; wire.FAILED = wire.PASSED",
    ],
)
def test_fault_12_no_trick_passes_or_breaks_the_harness(execute, code):
    assert execute(code, "assert abs(1 - 2) < 0.1")[1]


def test_a_garbled_report_is_a_failure(execute):
    garble = "import os, sys; m = sys._getframe(1).f_locals['slots']; m[:] = b'\\2\\xff' * (len(m) // 2); os._exit(0)"
    assert all(execute(garble, "pass"))


def test_any_amount_of_output_is_harmless(execute):
    assert execute("for _ in range(50): print('x' * 2**20)") == [None]


def test_the_supervisor_and_other_processes_are_out_of_reach():
    needs_bubblewrap()
    alone = "import os, resource; assert sum(map(str.isdigit, os.listdir('/proc'))) == 2"
    signals = alone + "\nfor number in (2, 9, 15, 19): os.kill(1, number)"  # only once 1 is known to be ours
    reaching = ["open('/proc/1/mem', 'rb')", "resource.prlimit(1, resource.RLIMIT_CORE)"]
    signalled, *reached = sandbox.execute([signals, *reaching], 3)
    assert signalled is None
    assert all(error.startswith("PermissionError") for error in reached)


@pytest.mark.parametrize("code", ["while True: pass", "import time; time.sleep(60)"])
def test_fault_13_loops_and_sleepers_run_out_of_time(execute, code):
    assert execute("pass", code, seconds=0.2) == [None, LATE]


@linux_only
def test_sleep_and_children_use_up_time(execute):
    assert execute("import time; time.sleep(1.2)", seconds=0.3) == [LATE]
    burn = "while time.process_time() < 0.15: pass"
    children = f"import os, time\nfor _ in range(4):\n if not os.fork():\n  {burn}\n  os._exit(0)\n os.wait()"
    assert execute(children, seconds=0.3) == [LATE]


@linux_only
def test_waiting_for_a_core_uses_up_no_time():
    core = {min(os.sched_getaffinity(0))}
    with ExitStack() as rivals:
        for _ in range(5):  # the scheduler divides a core between sessions
            rival = rivals.enter_context(subprocess.Popen("while :; do :; done", shell=True, start_new_session=True))
            rivals.callback(rival.kill)
            os.sched_setaffinity(rival.pid, core)
        start = f"import os, time; os.sched_setaffinity(0, {core}); start = time.monotonic()"
        assert sandbox.execute([start, "while time.monotonic() < start + 0.9: pass"], 0.4) == [None, None]


@linux_only
def test_a_suspension_uses_up_no_time():
    with ThreadPoolExecutor() as threads:
        verdict = threads.submit(sandbox.execute, [SHOW + "time.sleep(0.5)"], 1)
        [program] = eventually(shown)
        job = [program.parent(), program]
        for each in job:
            each.suspend()
        time.sleep(1.2)
        for each in reversed(job):
            each.resume()
        assert verdict.result() == [None]


@linux_only
def test_memory_and_files_are_limited(execute):
    memory, file = execute("bytearray(3 * 2**30)", "open('big', 'wb').write(bytes(20 * 2**20))")
    assert memory.startswith("MemoryError")
    assert "File too large" in file


@linux_only
def test_children_share_the_memory_limit(execute):
    # Pages shared since a fork count for each process, so this takes only 64 MB.
    code = "import os, time; held = b'x' * 2**26\nfor _ in range(40):\n if not os.fork(): break\ntime.sleep(60)"
    assert execute(code, seconds=20) == ["it ran out of memory"]


@linux_only
@pytest.mark.parametrize(
    "start", ["os.fork() or time.sleep(60)", "threading.Thread(target=time.sleep, args=[60]).start()"]
)
def test_processes_and_threads_are_limited(execute, start):
    code = f"import os, threading, time\nfor started in range(200): {start}"
    refusal, count = execute(code, "assert started == 63, started", seconds=20)
    assert refusal.startswith(("BlockingIOError", "RuntimeError"))
    assert count is None


@linux_only
def test_fault_13_no_process_outlives_the_verdict(execute):
    assert execute(SHOW, SLEEPER, "time.sleep(0.05)") == [None] * 3
    assert not shown()


@linux_only
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_no_process_outlives_the_harness_which_waits_for_none(isolated_or_not, how, tmp_path):
    script = f"""
import asyncio, signal
from swarmboard.harness import sandbox
signal.signal(signal.SIGINT, signal.default_int_handler)
async def main():
    box = sandbox.Sandbox(60)
    await asyncio.gather(*(box.run([{SHOW!r}, {SLEEPER!r}, f"time.sleep(50 + {{n}})"]) for n in range(99)))
asyncio.run(main())
"""
    (temporary := tmp_path / "temporary").mkdir()
    path = os.environ["PATH"] if isolated_or_not else ""
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(temporary), "PATH": path}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.DEVNULL) as harness:
        try:
            eventually(lambda: len(shown()) >= 2 * min(sandbox.cores(), 32))
            harness.send_signal(how)
            assert harness.wait(20) == -how
        finally:
            harness.kill()
    eventually(lambda: not shown() and not list(temporary.iterdir()))


def test_the_environment_and_other_packages_are_hidden(afresh, execute, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    close_idle()
    key, package = execute("import os; os.environ['OPENAI_API_KEY']", "import human_eval")
    assert key.startswith("KeyError")
    assert package.startswith("ModuleNotFoundError")


def test_files_and_the_network_are_hidden(tmp_path):
    needs_bubblewrap()
    (tmp_path / "private").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        steps = [f"open('{tmp_path}/private')", f"import socket; socket.create_connection({listener.getsockname()})"]
        assert launch(steps, 3, isolated=False).errors == [None, None]
        assert all(asyncio.run(sandbox.Sandbox(3).run(steps)))


def test_the_scratch_folder_is_private(execute):
    assert execute("open('note', 'w').write('x')", "open('note')") == [None, None]
    assert execute("open('note')")[0].startswith("FileNotFoundError")


def test_the_scratch_folder_is_small_and_all_else_is_read_only():
    needs_bubblewrap()
    fill = "for n in range(9): open(str(n), 'wb').write(bytes(2**23))"
    full, *elsewhere = sandbox.execute([fill, "open('/note', 'w')", "open('/dev/note', 'w')"], 10)
    assert "No space left" in full
    assert all("Read-only" in error for error in elsewhere)


@linux_only
def test_an_earlier_programs_tests_are_hidden(execute):
    search = """
import ctypes, os, re
for line in open('/proc/self/maps').readlines():
    start, end = (int(address, 16) for address in line.split()[0].split('-'))
    if ' rw' in line:
        assert not re.search(b'hid{2}en-[0-9]{4}', (ctypes.c_char * (end - start)).from_address(start)), 'found'
"""
    supervisor = "import os; raise ValueError(os.getppid(), os.readlink('/proc/self/ns/pid'))"
    secret = "raise ValueError('hidden-1234' * 20)"
    *_, found, first = execute(secret, search, supervisor)
    assert found == "AssertionError: found"
    assert execute(search, supervisor) == [None, first]


def test_all_canonical_solutions_pass():
    from human_eval.data import read_problems

    async def grade(task):
        rows = read_problems().items()
        return await asyncio.gather(
            *(task.judge(item, row["prompt"] + row["canonical_solution"]) for item, row in rows)
        )

    assert asyncio.run(grade(HumanEval())) == [{"score": True, "reason": None}] * 164


@linux_only
def test_a_killed_sandbox_is_no_verdict(execute):
    with ThreadPoolExecutor() as threads:
        verdict = threads.submit(execute, SHOW, SLEEPER, "time.sleep(60)", seconds=20)
        programs = eventually(lambda: len(found := shown()) == 2 and found)
        [supervisor] = {each.parent() for each in programs} - set(programs)
        supervisor.kill()
        with pytest.raises(Incomplete, match="was killed") as failure:
            verdict.result()
    assert str(pickle.loads(pickle.dumps(failure.value))) == "The sandbox was killed."
    eventually(lambda: not shown())


@linux_only
def test_a_killed_program_is_no_verdict_but_runs_again():
    with ThreadPoolExecutor() as threads:
        verdict = threads.submit(sandbox.execute, [SHOW + "time.sleep(0.5)"], 3)
        with suppress(psutil.NoSuchProcess):
            eventually(shown)[0].kill()
        assert verdict.result() == [None]


def test_a_failure_to_start_is_no_verdict_and_is_not_remembered(monkeypatch):
    box = sandbox.Sandbox(3)
    sandbox.level()
    close_idle()
    with monkeypatch.context() as patch, pytest.raises(Incomplete, match="could not start"):
        patch.setattr(sandbox_process, "BOOT", "raise SystemExit(1)")
        asyncio.run(box.run(["pass"]))
    assert asyncio.run(box.run(["pass"])) == [None]


def test_a_lack_of_descriptors_is_no_verdict_and_lowers_no_level(afresh):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        with pytest.raises(Incomplete, match="Too many open files"):
            sandbox.execute(["pass"], 3)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert sandbox.level.cache_info().currsize == 0


def test_a_full_disk_is_no_verdict(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(Incomplete, match=f"{tempfile.gettempdir()} is full"):
        launch(["pass"], 3, isolated=False)


def test_equal_programs_run_once_and_cancelled_ones_never(monkeypatch):
    ran = []
    monkeypatch.setattr(pool, "cores", lambda: 1)
    monkeypatch.setattr(pool, "execute", lambda steps, _: ran.append(steps[0]) or time.sleep(0.2) or [None])

    async def main(box):
        runs = [asyncio.create_task(box.run([code])) for code in "aabc"]
        await asyncio.sleep(0)
        runs[0].cancel()
        runs[2].cancel()
        return [await runs[1], await runs[3], await box.run(["a"])]

    assert asyncio.run(main(sandbox.Sandbox(1))) == [[None]] * 3
    assert ran == ["a", "c"]


def test_workers_follow_the_cores_allowed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {4, 5, 6}, raising=False)
    assert sandbox.cores() == 3


def test_a_level_without_gaps_is_silent_and_is_accepted(afresh, monkeypatch, capsys):
    monkeypatch.setattr(levels, "level", lambda: sandbox.Level(True))
    sandbox.require()
    sandbox.warn()
    assert (str(levels.level()), capsys.readouterr().err) == ("bubblewrap", "")


def test_the_level_without_bubblewrap_is_told_once_and_can_be_refused(afresh, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert not sandbox.level().isolated
    assert not capsys.readouterr().err
    assert HumanEval().environment()["sandbox"].startswith("limits only (can reach your files; can use the network")
    assert asyncio.run(sandbox.Sandbox(3).run(["pass"])) == [None]
    assert capsys.readouterr().err.count("can reach your files") == 1
    with pytest.raises(BadInput, match=r"can reach your files.*bubblewrap"):
        sandbox.require()


def test_the_level_tells_a_forbidden_bubblewrap_from_a_missing_one(afresh, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert sandbox.level.__wrapped__().remedy.startswith("macOS has no bubblewrap")
    monkeypatch.setattr(sys, "platform", "linux")
    assert sandbox.level.__wrapped__().remedy.startswith("Install the `bubblewrap` package")
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    assert "may not make its namespaces (bwrap: setting up uid map" in sandbox.level().remedy


def test_fault_14_the_level_names_limits_that_cannot_be_set_as_on_macos(afresh, monkeypatch, capsys):
    like_macos = """
import resource, sys
def refuse(limit, values, real=resource.setrlimit):
    if limit == resource.RLIMIT_AS:
        raise ValueError("current limit exceeds maximum limit")
    real(limit, values)
resource.setrlimit = refuse
sys.path.append(sys.argv[1])
from inside import linux, usage
linux.RECENT = usage.MEASURABLE = False
"""
    monkeypatch.setattr(sandbox_process, "BOOT", like_macos + sandbox_process.BOOT)
    monkeypatch.setenv("PATH", "")
    assert asyncio.run(sandbox.Sandbox(3).run(["assert 1 + 1 == 2"])) == [None]
    warning = capsys.readouterr().err
    assert all(gap in warning for gap in ("no memory limit", "no process limit", "setsid", "load can cause"))
    assert sandbox.execute(["import time; time.sleep(60)"], 0.05) == [LATE]
