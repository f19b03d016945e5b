"""The leaderboard's front page, its further pages, and the files for a paper."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.harness.storage.format import find_runs
from swarmboard.harness.storage.summary import summarise
from swarmboard.report.averages import _mean_summary
from tests.report.canned import says
from tests.report.test_contrasts import Forty, missing
from tests.support.commands import bench, tables
from tests.support.planted import Riddles


class Other(Forty):
    name = "../other"


def front(*flags):
    result = bench("leaderboard", *flags)
    assert result.exit_code == 0, result.stderr
    return Path("leaderboards/leaderboard.md").read_text()


def findings(*flags):
    return [" ".join(each.split()) for each in front(*flags).split("## ")[1].split("\n- ")[1:]]


def test_findings_say_what_the_tests_show(canned):
    canned(system=[says("long", 3), missing("near", 2), missing("far", 10)], task=Forty, limit=40)
    assert findings() == [
        "On riddles, long beats far by 25.0 points, interval 10.1 to 39.9, at 3 times the tokens; it is not told apart "
        "from 1 other(s). Of those, near trails it by 5.0 points, interval -3.7 to 13.7, at 0.33 times the tokens."
    ]
    assert [each.split(" by ")[0] for each in findings("--reference", "far")] == [
        "On riddles, long beats far",
        "On riddles, near beats far",
    ]


def test_findings_do_not_compare_one_rows_dollars_with_anothers_tokens(canned):
    @sb.system
    async def delegates(problem, model, helper: sb.Model):
        return await missing("near", 2).solve(problem, helper)

    systems = [says("long", 3), says("longer", 4), delegates, missing("far", 10)]
    canned(system=systems, task=Forty, limit=40, backbone="canned:a", model={"helper": "canned:b"})
    assert "Of those, delegates" in findings("--price", "canned:a=1,2")[0]


def test_an_average_over_backbones_counts_all_answers_whose_local_tokens_are_missing(canned):
    canned(system="io", task=Forty, limit=40)
    [run] = find_runs(Path("results"))
    lacking = summarise(run).model_copy(update={"uncounted_computations": 3})
    mean = _mean_summary([summarise(run), lacking, lacking])
    assert (mean.uncounted_computations, mean.records) == (6, 3 * lacking.records)


def test_findings_give_the_cost_and_name_what_is_open(canned):
    canned.replies["wrong"] = canned.replies["think"].__class__("Answer: 2", 100, 10)
    canned(system=[says("long", 3), says("wrong")], task=Forty, limit=40, equal_cost=True)
    canned(system=["io", "cot"], task=Other, limit=40)
    first, *rest = findings()
    assert first.endswith("at 3 times the tokens.") and findings("--price", "1,2")[0].endswith("3 times the price.")
    assert sorted(rest) == [
        "No method is shown to beat voting at equal cost on riddles.",
        "The best system is not shown to beat any other on ../other.",
    ]


def test_smoke_runs_stay_on_their_tasks_page_unless_there_is_nothing_else(canned):
    canned(system="io,cot", task=Riddles, limit=2)
    assert findings() == ["With fewer than 30 items, nothing is ranked on riddles."] and "| cot" in front()
    canned(system="io", task=Other, limit=40)
    assert "| cot" not in front() and "| cot" in Path("leaderboards/tasks/riddles.md").read_text()


def test_every_link_leads_somewhere_and_only_our_own_old_pages_are_removed(canned):
    canned(system=["io", says("long", 2)], task=[Forty, Other], limit=40)
    front()
    for page in Path("leaderboards").rglob("*.md"):
        assert all((page.parent / path).is_file() for path in re.findall(r"\]\((.*?)\)", page.read_text()))
    Path("leaderboards/tasks/mine.md").write_text("Mine.")
    shutil.rmtree(next(Path("results").glob("*other")))
    front()
    assert sorted(page.name for page in Path("leaderboards").rglob("*.md")) == [
        "leaderboard.md",
        "mine.md",
        "riddles.md",
    ]


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_a_sharded_sweep_on_two_backbones_makes_a_paper(canned):
    sweep = {
        "system": [says("ours", 3), "io"],
        "task": [Forty, Other],
        "backbone": ["canned:a", "canned:b"],
        "limit": 40,
    }
    for index in range(2):
        canned(**sweep, shard=f"{index}/2", out=f"shard-{index}")
    bench("merge", "shard-0", "shard-1")
    rows = "[{system = 'ours', label = 'Ours', latex = '\\textsc{Swarm}$_3$'}, 'io']"
    Path("paper.toml").write_text(f"[board]\nreference = 'io'\nrows = {rows}")
    [table] = tables(front("--suite", "paper.toml", "--format", "md,tex,pdf", "--price", "1,2"))
    assert [(line["System"], line["Backbone"], line["Average"]) for line in table] == [
        (system, f"canned:{name}", "1.000") for name in "ab" for system in ("Ours", "io")
    ]
    body = r"""\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\small
    \input{leaderboards/tables/text}\par\input{leaderboards/tables/comparisons-riddles-canned-a}\par
    \includegraphics[width=\linewidth]{leaderboards/plots/score-against-dollars}\end{document}"""
    Path("paper.tex").write_text(body)
    subprocess.run(["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"], check=True, input=b"")
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True)
    assert all(part in text for part in ("Swarm", "Average", "Against", "Ours on canned:b")) and "textsc" not in text
