"""Flags, suites and the commands' output."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import pytest
import typer

import swarmboard as sb
from swarmboard.cli import app
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.config.suites import configure, read_suite
from swarmboard.harness.contracts import System
from swarmboard.harness.errors import BadInput
from swarmboard.harness.planning.selection import select
from tests.support.commands import bench, read_json
from tests.support.paths import ROOT

RIGHT = "```python\ndef strlen(s):\n    return len(s)\n```"


def flags(server, text=""):
    return f"run --task humaneval --backbone scripted --base-url {server.url} --limit 2 --seeds 1 {text}".split()


def test_results_go_to_stdout_and_plain_progress_to_stderr(server):
    result = bench(*flags(server, "--system IO,cot --system io"))
    assert result.exit_code == 0
    assert result.stdout.strip() == Path("results/leaderboard.md").read_text().strip()
    assert "too small to rank by" in result.stdout
    assert all(part in result.stderr for part in ("io: 2/2 items, score 0.000", "tokens/s", "left"))
    assert "\x1b" not in result.stderr
    printed = json.loads(bench(*flags(server, "--system io,cot --json")).stdout)
    assert sorted(row["system"] for row in printed["runs"]) == ["cot", "io"]
    assert printed["spent"] == {"calls": 0, "prompt_tokens": 0, "completion_tokens": 0}


def test_a_terminal_gets_a_live_display_that_covers_training(server):
    server.delay, (ours, theirs) = 0.1, pty.openpty()
    options = "--system gptswarm --set fold=0 --set steps=2 --set dev_items=1 --set tree_depth=1"
    command = [sys.executable, "-m", "swarmboard", *flags(server, options)]
    child = subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"})
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    assert child.wait() == 0
    assert all(part in screen for part in (b"\x1b[", b"training: edges, step 1/2", b"2/2 items", b"tokens/s"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "Name a suite, or a --system"),
        ("--system dynaswam", "Did you mean 'dynaswarm'"),
        ("--system io --task mmul", "Did you mean 'mmlu'"),
        ("--system io --backbone scripted --limit -1", "greater than 0"),
        ("--system io --seeds 0", "--seeds 0"),
        ("--system io --split dev", "uses cross-validation"),
        ("--system io --split val", "'test', 'dev' or 'full'"),
        ("--system io --base-url localhost:8000", "should look like"),
        ("--system io --set fold", "NAME=VALUE"),
        ("--system io --set fold=4", "less than 4"),
        ("--system gptswarm --set step=2", "Did you mean 'steps'? Known: adversaries, baseline"),
        ("--system gptswarm --set steps=many", "valid integer"),
        ("--system gptswarm --set dynaswarm.steps=2", "Unknown system or task of this run"),
        ("--system io --request n=2", "sets n itself"),
        ("--system io --request temperature=hot", "must be a number"),
        ("--system io --request a={1", "not valid JSON"),
        ("--system io --engine-arg=--x", "is on a server"),
        ("quickstrat", "Did you mean 'quickstart'"),
        ("nowhere/suite.toml", "cannot be read"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_request(server, text, message):
    result = bench(*flags(server, text))
    assert (result.exit_code, result.stdout, server.requests) == (2, "", [])
    assert message in result.stderr
    assert not Path("results").exists()


def test_an_empty_list_of_tasks_does_not_mean_all():
    assert "names nothing" in bench("run", "--system", "io", "--task", "").stderr


def test_a_suite_runs_and_flags_override_it(server):
    Path("suite.toml").write_bytes(
        b'\xef\xbb\xbfSystem = "io, gptswarm"\r\nseeds = 3\r\nmax-tokens = 5\r\n[request]\r\ntop_p = 0.5\r\n'
        b"[set]\r\nfold = 1\r\n[set.gptswarm]\r\nsteps = 1\r\n"
    )
    assert bench(*flags(server, "suite.toml --system io --request effort=low")).exit_code == 0
    manifest = read_json("run.json")
    assert manifest["scope"]["seeds"] == 1
    assert manifest["changed"] == {"fold": 1, "max_tokens": 5, "top_p": 0.5, "effort": "low"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sedes = 2", "Did you mean 'seeds'"),
        ("seeds = 'x'", "suite.toml: seeds ="),
        ("\nseeds 2", "line 2"),
        ("[request]\nwhen = 2020-01-01", "JSON"),
    ],
)
def test_a_bad_suite_names_the_place(text, message):
    Path("suite.toml").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_suite("suite.toml")


def test_options_sweep_and_qualified_names_win():
    given = {"dynaswarm.steps": "7", "steps": "1,2", "k": "2, 3"}
    chosen = select(configure(None, {"system": "io,gptswarm,dynaswarm", "set": given})).systems
    assert [(system.name, values.get("steps"), values.get("k")) for system, values in chosen] == [
        ("io", None, None),
        ("gptswarm", 1, None),
        ("gptswarm", 2, None),
        ("dynaswarm", 7, 2),
        ("dynaswarm", 7, 3),
    ]


def test_a_bare_flag_overrides_a_suites_qualified_option():
    chosen = select(configure("suites/quickstart.toml", {"system": "dynaswarm", "set": {"steps": "9"}})).systems
    assert [(values["steps"], values["k"]) for _, values in chosen] == [(9, 2)]


def test_a_name_shared_by_different_kinds_must_be_qualified():
    async def walk(problem, model, steps: int = 1): ...

    with pytest.raises(BadInput, match=r"gptswarm\.steps or walk\.steps"):
        select(configure(None, {"system": ["gptswarm", System("walk", walk)], "set": {"steps": 2}}))


def test_score_keeps_the_order_and_skips_reasoning():
    lines = [{"item": "HumanEval/23", "output": text} for text in (RIGHT, f"{RIGHT}</think>No.", None, "    return 1")]
    Path("replies.jsonl").write_text("\n\n".join(map(json.dumps, lines)))
    printed = bench("score", "--task", "humaneval", "replies.jsonl", "--json").stdout
    verdicts = [(verdict["status"], verdict["score"]) for verdict in map(json.loads, printed.splitlines())]
    assert verdicts == [("ok", 1), ("unparsed", 0), ("unparsed", 0), ("ok", 0)]
    assert bench("score", "--task", "humaneval", "replies.jsonl").stdout.split()[-3:] == ["4", "2", "0.2500"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nonsense", "one JSON object"),
        ('{"item": "HumanEval/0"}', "'output' is missing"),
        ('{"item": 999, "output": ""}', "no item '999'"),
    ],
)
def test_a_bad_reply_names_its_line(line, message):
    Path("replies.jsonl").write_text(f'{{"item": "HumanEval/0", "output": ""}}\n{line}\n')
    result = bench("score", "--task", "humaneval", "replies.jsonl")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "line 2" in result.stderr
    assert message in result.stderr


CHATTY = """
from fractions import Fraction
import swarmboard as sb

class Share(sb.Problem):
    prompt = "Half of one?"

    def answer(self, reply):
        return Fraction(reply)

class Shares(sb.Task):
    name = "shares"

    def __init__(self):
        self.problems, self.labels = {"0": Share("0", "")}, {"0": "1/2"}

    def folds(self):
        return {0: sb.Fold([], [], ["0"])}

    async def judge(self, item, answer):
        print("Judging.")
        return {"score": 1 / answer == 2}
"""


def test_score_prints_only_json_and_blames_a_grader_that_raises():
    Path("shares.py").write_text(CHATTY)
    Path("half.jsonl").write_text('{"item": "0", "output": "1/2"}')
    Path("none.jsonl").write_text('{"item": "0", "output": "0"}')
    verdict = json.loads(bench("score", "--task", "shares.py:shares", "half.jsonl", "--json").stdout)
    assert (verdict["answer"], verdict["score"]) == ("1/2", 1)
    crash = bench("score", "--task", "shares.py:shares", "none.jsonl")
    assert (crash.exit_code, "in grading item 0" in crash.stderr) == (4, True)


def test_version():
    result = bench("--version")
    assert (result.exit_code, result.stdout) == (0, f"swarmboard {metadata.version('swarmboard')}\n")


COMMANDS = typer.main.get_command(app).commands


def test_help_shows_every_summary_whole_at_80_columns_and_imports_little():
    command = [sys.executable, "-X", "importtime", "-m", "swarmboard", "--help"]
    done = subprocess.run(command, env=os.environ | {"COLUMNS": "80"}, capture_output=True, text=True, check=True)
    lines = [line.split(maxsplit=1) for line in done.stdout.splitlines()]
    assert [name for name, each in COMMANDS.items() if [name, each.help.split("\n")[0]] not in lines] == []
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert not {"rich", "pydantic", "numpy", "asyncio"} & set(done.stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_has_help_and_is_shown(name):
    page = "".join(bench(name, "--help").stdout.split())
    for parameter in COMMANDS[name].params:
        assert parameter.help.endswith(".")
        assert "".join(parameter.help.split()) in page


def test_run_from_python_documents_every_keyword_and_refuses_any_other():
    documented = set(re.findall(r"^ {4,8}(\w+): ", sb.run.__doc__, re.M))
    assert documented >= set(Settings.model_fields)
    with pytest.raises(sb.BadInput, match="Did you mean 'limit'"):
        sb.run(system="io", task="mmlu", backbone=sb.ScriptedModel("A"), limt=1)


def test_list_shows_names_and_defaults():
    listed = json.loads(bench("list", "--json").stdout)
    assert {system["name"]: system["options"].get("k") for system in listed["systems"]}["dynaswarm"] == 4
    printed = bench("list").stdout
    assert all(entry["name"] in printed for entries in listed.values() for entry in entries)


def test_a_built_wheel_works_outside_the_checkout(server, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    assert Path("site/swarmboard/tasks/checksums.txt").exists()
    shutil.copy("site/swarmboard/suites/quickstart.toml", "site/swarmboard/suites/only-in-the-wheel.toml")
    command = [sys.executable, "-m", "swarmboard", *flags(server, "suites/only-in-the-wheel.toml --system io")]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": "site"}, check=True)
    assert read_json("summary.json", "runs/quickstart")["complete"]
