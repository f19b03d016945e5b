"""`bench list`, and `bench list NAME`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from swarmboard.built_in import SYSTEMS, TASKS
from swarmboard.cli.common import to_json
from swarmboard.harness.planning.catalogue import catalogue
from tests.support.commands import bench

MINE = '''
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

import swarmboard as sb
from swarmboard.harness.options import Formerly

print("Importing.")

@dataclass(frozen=True)
class Sampling:
    top_p: Annotated[float, Field(gt=0, le=1), Formerly("nucleus")] = 0.9
    """Probability mass to sample from."""

@sb.system(version=3)
async def Panel(
    problem, model, judge: sb.Model, style: Literal["short", "long"] = "short", rounds: int | None = None,
    sampling: Sampling = Sampling(), greeting="Hello, all",
):
    """Let a panel discuss the problem.

    A judge has the last word.

    Args:
        judge: The model that decides.
        style: How much each member says.
    """

verbose = Panel.variant("panel-long", style="long", nucleus=0.5)

@sb.task
def sums(count: int = 3):
    """Add two numbers.

    Args:
        count: Number of questions.
    """
    raise AssertionError("Describing a task must not load it.")
'''


def described(name):
    result = bench("list", name, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_the_overview_fits_the_terminal_and_points_to_the_details(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    printed = bench("list").stdout
    assert max(map(len, printed.splitlines())) < 80
    assert "`bench list NAME`" in printed
    assert "A variant of dynaswarm with k=8." in printed


def test_the_overview_is_current_and_imports_no_method():
    today = json.loads(to_json(catalogue(plug_ins=False)))
    assert json.loads(bench("list", "--json").stdout) == today, "Run scripts/list-built-ins."
    command = [sys.executable, "-X", "importtime", "-m", "swarmboard", "list"]
    imported = {line.split("|")[-1].strip() for line in subprocess.getoutput(shlex.join(command)).splitlines()}
    assert imported & {"typer", "torch", "numba", "numpy"} == {"typer"}


def test_the_overviews_json_has_the_keys_of_the_first_release():
    listed = json.loads(bench("list", "--json").stdout)
    assert {section: list(entries[0]) for section, entries in listed.items()} == {
        "systems": ["name", "track", "about", "options"],
        "tasks": ["name", "track", "about", "options"],
        "backbones": ["name", "model", "context", "max_tokens"],
        "suites": ["name", "about"],
    }
    options = {system["name"]: system["options"] for system in listed["systems"]}
    assert (options["dynaswarm-3"], options["mappo"]["rate"], options["mappo"]["trace"]) == ({"k": 8}, 0.002, 0.9)


def test_everything_in_the_overview_can_be_shown_in_any_letter_case(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for section, entries in json.loads(bench("list", "--json").stdout).items():
        for name in (entry["name"] for entry in entries):
            [found] = described(name.upper())
            assert (f"{found['kind']}s", found["name"]) == (section, name)
            assert bench("list", name).stdout.startswith(f"{name} ({found['kind']})\n")


@pytest.mark.parametrize("name", [*SYSTEMS, *TASKS])
def test_every_built_in_has_a_summary_and_help_for_every_option(name):
    [found] = described(name)
    assert found["about"]
    assert [option for option, about in found["options"].items() if not about["help"]] == []


def test_a_file_shows_its_systems_variants_and_tasks():
    Path("mine.py").write_text(MINE)
    panel, variant, task = described("mine.py")
    assert (panel["about"], panel["details"]) == ("Let a panel discuss the problem.", "A judge has the last word.")
    assert (panel["track"], panel["version"], panel["roles"]) == ("text", 3, {"judge": "The model that decides."})
    assert {name: list(option.values()) for name, option in panel["options"].items()} == {
        "style": ["short or long", ["short", "long"], "short", "How much each member says.", None],
        "rounds": ["integer or none", None, None, None, None],
        "top_p": ["number > 0 and <= 1", None, 0.9, "Probability mass to sample from.", "nucleus"],
        "greeting": ["text", None, "Hello, all", None, None],
    }
    assert (panel["variant_of"], variant["variant_of"]) == (None, "panel")
    assert list(variant["options"]) == ["rounds", "greeting"]
    assert {name: option["value"] for name, option in variant["fixed"].items()} == {"style": "long", "top_p": 0.5}
    assert (task["about"], task["options"]["count"]["help"]) == ("Add two numbers.", "Number of questions.")
    assert [described(f"mine.py:{name}") for name in ("Panel-Long", "sums")] == [[variant], [task]]


def test_the_text_has_all_that_is_known_about_an_option():
    Path("mine.py").write_text(MINE)
    printed = " ".join(bench("list", "mine.py").stdout.split())
    for part in (
        "judge The model that decides.",
        "top_p (number > 0 and <= 1; default: 0.9; formerly nucleus) Probability mass to sample from.",
        'greeting (text; default: "Hello, all")',
        "Variant of: panel",
        "this variant fixes: style=long How much each member says.",
    ):
        assert part in printed


def test_files_of_questions_and_suites_and_model_ids_can_be_shown():
    Path("quiz.csv").write_text("question,answer\nTwo and two?,4\n")
    Path("mine.toml").write_text("# A small\n# experiment.\nsystem = 'io'\n[set]\nfold = 1\n")
    assert described("quiz.csv")[0]["name"] == "quiz"
    [suite] = described("mine.toml")
    assert (suite["about"], suite["settings"]) == ("A small experiment.", {"system": ["io"], "set": {"fold": 1}})
    assert described("Qwen/Qwen2.5-3B-Instruct") == described("qwen2.5-3b")


def test_a_presets_page_has_its_sampling_fields_and_says_if_the_model_is_shut_down():
    qwen, gpt = (" ".join(bench("list", name).stdout.split()) for name in ("qwen3-8b", "gpt-4"))
    assert "Sampling: top_p=0.95, top_k=20" in qwen
    assert "Warning" not in qwen
    assert "Warning: OpenAI's SDK lists gpt-4 as shut down" in gpt


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dynaswam", "Did you mean 'dynaswarm'?"),
        ("MMUL", "Did you mean 'mmlu'?"),
        ("qwen2.5-4b", "Did you mean 'qwen2.5-3b'?"),
        ("quickstrat", "Did you mean 'quickstart'?"),
        ("mien.py", "Did you mean 'mine.py'?"),
        ("mine.py:panle", "Did you mean 'panel'?"),
        ("empty.py", "defines no system"),
        ("broken.py", "ZeroDivisionError"),
        ("", "No system, task, backbone or suite"),
    ],
)
def test_a_bad_name_exits_2(name, message):
    for file, text in {"mine.py": MINE, "empty.py": "", "broken.py": "1 / 0"}.items():
        Path(file).write_text(text)
    result = bench("list", name, "--json")
    assert (result.exit_code, result.stdout, result.stderr.count(message)) == (2, "", 1)


def test_one_name_imports_only_what_it_shows():
    script = (
        "import sys; from swarmboard.cli import app; app(['list', 'cot'], standalone_mode=False); print(*sys.modules)"
    )
    imported = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "swarmboard.baselines.cot" in imported
    assert not imported & {"torch", "numba", "swarmboard.baselines.tot", "swarmboard.systems", "swarmboard.tasks"}
