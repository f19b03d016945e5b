"""The manual's links lead somewhere, its commands exist, and its examples run."""

import asyncio
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import swarmboard as sb
from swarmboard.built_in import SYSTEMS
from swarmboard.cli import app
from swarmboard.report.columns import SAME
from tests.support import capable
from tests.support.commands import bench, tables
from tests.support.paths import MIRROR, ROOT, needs

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("bench ")]


@every_page
def test_links_lead_somewhere_and_commands_parse(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors or anchors.count(anchor.removesuffix("-1")) > 1
    for name, *arguments in commands(page):
        typer.main.get_command(app).commands[name].make_context(name, arguments)


def test_every_system_is_in_the_table_of_methods():
    listed = set(re.findall(r"`([a-z-]+)`", prose(ROOT / "docs" / "methods.md")))
    assert {name for name in SYSTEMS if not re.search(r"-(\d|wo-\w+|replay)$", name)} <= listed


@pytest.mark.parametrize(
    ("page", "file"),
    [("README.md", "mine.py"), ("docs/own-system.md", "mine.py"), ("docs/own-task.md", None), ("docs/gate.md", None)],
)
def test_the_quick_runs_work_as_written_but_for_the_model(page, file, server):
    server.script = capable.served
    shutil.copytree(ROOT / "examples", "examples")
    Path(file or "my_method.py").write_text(blocks(page if file else "README.md", "python")[0])
    quick = [each for each in commands(page) if each[0] == "run" and {"--task", "--system"} <= set(each)]
    for command in quick:
        switches = [word for word in command if word == "--until-decided"]
        pairs = [word for word in command[1:] if word not in switches]
        flags = dict(zip(pairs[::2], pairs[1::2], strict=True))
        flags |= {"--backbone": "scripted", "--base-url": server.url, "--seeds": 1}
        flags |= {"--limit": 2} if "--limit" in flags else {}
        result = bench("run", *switches, *(word for pair in flags.items() for word in pair))
        assert result.exit_code == 0, result.stderr
    assert quick and sb.load(".")["status"].eq("ok").any()


def test_the_tutorial_gives_the_figures_that_it_states():
    needs(MIRROR / "mmlu-pro")
    page, text = "docs/tutorial.md", " ".join((ROOT / "docs/tutorial.md").read_text().split())
    Path("cascade.py").write_text(blocks(page, "python")[0])
    Path("study.toml").write_text(blocks(page, "toml")[0])
    results = [bench(*command) for command in commands(page)]
    assert {result.exit_code for result in results} == {0}
    printed = " ".join(result.stdout for result in results)
    assert all(figure in printed for figure in re.findall(r"[-+]?0\.\d{3}\b|\d+ of 2000|level, within 0.03", text))
    [stated], [made] = (tables(each.read_text()) for each in (ROOT / page, Path("leaderboards/leaderboard.md")))
    assert (stated, Path("leaderboards/tables/text.tex").exists()) == (made, True)


def test_the_api_reference_is_current():
    written = runpy.run_path(ROOT / "scripts" / "api-reference")["page"]()
    assert (ROOT / "docs" / "api.md").read_text() == written, "Run scripts/api-reference."


def test_the_gates_commands_work_on_a_committed_run():
    shutil.copytree(ROOT / "results" / "estimate-check", "baseline")
    replay, check = (each for each in commands("docs/gate.md") if each[0] in ("replay", "check"))
    assert [bench(*replay).exit_code, bench(*check).exit_code] == [0, 0]


@pytest.mark.parametrize(
    ("page", "task", "mark", "rows"),
    [("README.md", "aime-2025", "the average model", 5), ("docs/reference-results.md", "humaneval", "fold=3", 11)],
)
def test_a_table_of_results_is_the_committed_one(page, task, mark, rows):
    sections = (ROOT / "leaderboards" / "tasks" / f"{task}.md").read_text().replace(SAME, "").split("\n## ")
    [section] = (section for section in sections if mark in section)
    published = {(row.get("System"), *cell) for table in tables(section) for row in table for cell in row.items()}
    [shown] = (table for table in tables((ROOT / page).read_text()) if "Median" in table[0])
    assert len(shown) == rows and {(row["System"], *cell) for row in shown for cell in row.items()} <= published


@pytest.mark.parametrize("grader", ["text", "number", "math"])
def test_the_graders_score_their_examples_as_their_page_says(grader):
    section = (ROOT / "docs" / "graders.md").read_text().split(f"\n## {grader}\n")[1].partition("\n## ")[0]
    rows = [[re.findall("`(.+?)`", cell) for cell in line.split(" | ")] for line in re.findall(r"(?m)^\| `.*", section)]
    said = {(label, answer): score for [label], *cells in rows for score in (1, 0) for answer in cells[1 - score]}
    task = sb.task(grader=grader)(lambda label="": [("What is it?", label)])
    found = {pair: asyncio.run(task(pair[0]).grade("0", f"Answer: {pair[1]}")).score for pair in said}
    assert len(said) > 10 and found == said
