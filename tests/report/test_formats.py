"""The leaderboard's statistics, layouts, controls, formats and plots."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import swarmboard as sb
from swarmboard.harness.contracts import System
from swarmboard.report.plots.costs import CostPoint, pareto_front
from tests.support.commands import bench, board_pages, only
from tests.support.odd_names import ODD_NAMES, knows
from tests.support.planted import SELECTING, Riddles, planted_model


async def guesses(problem, model):
    return await model.ask(problem.prompt, temperature=1)


class Puzzles(Riddles):
    name = "puzzles"


def board(*flags):
    result = bench("leaderboard", "--format", "md,csv", *flags)
    assert result.exit_code == 0, result.stderr
    return board_pages(), pd.read_csv("leaderboards/leaderboard.csv")


def table_under(heading, text):
    lines = re.search(rf"# {heading}.*?\n\n(\|.*?)\n\n", text + "\n", re.DOTALL)[1].splitlines()
    head, _, *body = ([cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines)
    return {cells[0]: dict(zip(head[1:], cells[1:], strict=True)) for cells in body}


def files(root="leaderboards"):
    return {path.relative_to(root): path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def test_systems_by_tasks_with_unchanging_seeds_marked(run, server):
    server.script = lambda body: f"Answer: {1 + body['seed'] % 2}"
    run(
        system=[System("knows", knows), System("guesses", guesses)],
        task=[Riddles, Puzzles],
        seeds=3,
        set={"below": "60,59,44"},
    )
    text, rows = board()
    overview = table_under("Systems by tasks on scripted", text)
    assert [overview[f"knows{options}"]["puzzles"] for options in ("", " (below=59)", " (below=44)")] == [
        "1.000†",
        "0.950†",
        "0.200†",
    ]
    assert re.fullmatch(r"0\.\d{3}", overview["guesses"]["riddles"])
    [guessed] = rows.query("task == 'riddles' and system == 'guesses'").to_dict("records")
    seeds = sb.load().query("task == 'riddles' and system == 'guesses'").groupby("seed")["score"].mean()
    assert [guessed[name] for name in ("median", "lowest_seed", "std")] == pytest.approx(
        [seeds.median(), seeds.min(), seeds.std()]
    )
    assert f"{seeds.mean():.3f} ± {seeds.std():.3f}" in board("--stat", "Mean-Std")[0]


def test_a_suite_selects_orders_and_labels(run):
    run(system=[System("knows", knows), "io", "cot"], task=[Riddles, Puzzles], set={"below": "60,44"}, limit=8)
    rows = '[[board.rows]]\nsystem = "Knows"\nset = {below = 44}\nlabel = "Ours"\n[[board.rows]]\nsystem = "io"\n'
    Path("paper.toml").write_text(f'[board]\ntasks = ["riddles", "puzzles"]\n{rows}')
    overview = table_under("Systems by tasks", board("--suite", "paper.toml")[0])
    assert (list(overview), list(overview["io"])[:2]) == (["Ours", "io"], ["riddles", "puzzles"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seeds = 1", "no [board]"),
        ('[board]\ntasks = ["ridles"]', "Did you mean 'riddles'"),
        ('[[board.rows]]\nsystem = "tot"', "no complete run matches tot"),
        ('[[board.rows]]\nsystem = "knows"\nlabel = "Ours"', "fits several rows"),
        ('[[board.rows]]\nsystem = "knows"\nlable = "Ours"', "Did you mean 'label'"),
    ],
)
def test_a_layout_that_does_not_fit_says_why(run, text, cause):
    run(system=System("knows", knows), set={"below": "60,44"}, limit=1)
    Path("paper.toml").write_text(text)
    result = bench("leaderboard", "--suite", "paper.toml")
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_the_control_gets_as_many_tokens_and_shows_what_they_alone_would_buy(run, server):
    server.script = lambda body: "Thinking. " * 300 + f"Answer: {1 + (body.get('seed', 0) % 3 == 0)}"
    run(system=System("knows", knows), set={"calls": "3,9"}, equal_cost=True)
    text, rows = board()
    lines = table_under("Against self-consistency at equal cost", text)
    assert {label: line["Samples"] for label, line in lines.items()} == {"knows (calls=3)": "3", "knows (calls=9)": "9"}
    for line in lines.values():
        assert int(line["Its tokens"].replace(",", "")) == pytest.approx(int(line["Tokens"].replace(",", "")), rel=0.1)
        assert float(line["Gain"].strip("*")) == pytest.approx(1 - float(line["Control"]))
    assert set(rows["system"]) == {"knows"}
    assert run(system="self-consistency", set={"samples": 3}).attrs["spent"]["calls"] == 0
    run(system=System("knows", knows), set={"calls": "3,9"}, equal_cost=True)
    text, rows = board()
    assert (len(rows), table_under("Against self-consistency", text)) == (3, lines)


def test_every_format_is_the_same_each_time_and_check_finds_what_is_stale(run):
    run(system="io,cot", limit=3)
    everything = ("leaderboard", "--format", "md,tex", "--format", "CSV,html,pdf,png")
    assert bench(*everything, "--check").exit_code == 1
    bench(*everything)
    shutil.copytree("results", "moved")
    for records in Path("moved").rglob("records.jsonl"):
        records.write_text("".join(reversed(records.read_text().splitlines(keepends=True))))
    bench(*everything, "moved", "--out", "again")
    assert (files() == files("again"), bench(*everything, "--check").exit_code) == (True, 0)
    before = files()
    shutil.rmtree(next(Path("results").rglob("cot-*")))
    result = bench(*everything, "--check")
    assert (result.exit_code, "plots/score-against" in result.stdout, files()) == (1, True, before)
    bench(*everything)
    assert (bench(*everything, "--check").exit_code, list(Path("leaderboards/plots").iterdir())) == (0, [])
    assert bench("leaderboard", "--format", "doc").exit_code == bench("leaderboard", "--stat", "mode").exit_code == 2


def test_odd_names_stay_text_in_markdown_csv_and_plots(run):
    run(system=[System(name, knows) for name in ODD_NAMES], limit=2)
    text, rows = board()
    assert sorted(re.sub(r"\\(.)", r"\1", name) for name in table_under("riddles", text)) == sorted(ODD_NAMES)
    assert sorted(rows["label"]) == sorted(["'=sum(a1)", *ODD_NAMES[1:]])
    assert set(ODD_NAMES) <= set(ElementTree.parse(only("*.svg", "leaderboards")).getroot().itertext())


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
def test_the_latex_compiles_and_odd_names_stay_text(run):
    run(system=[System(name, knows) for name in [*ODD_NAMES, r"\input{x}"]], task=[Riddles, Puzzles], limit=2, seeds=2)
    run(task="mmlu", limit=114)
    assert bench("leaderboard", "--format", "tex", "--stat", "mean-std").exit_code == 0
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "leaderboards/leaderboard.tex"], check=True, input=b""
    )
    text = subprocess.check_output(["pdftotext", "-layout", "leaderboard.pdf", "-"], text=True)
    assert all(
        part in text for part in ("=sum(a1)", "5%", "a|b", r"\input{x}", "(U+4E2D)", "By subject", "not reproduced")
    )
    assert not re.search("Overfull|Missing character", Path("leaderboard.log").read_text(errors="replace"))
    assert r"\toprule" in Path("leaderboards/leaderboard.tex").read_text()


def test_the_papers_figures_stand_apart_and_only_beside_their_tasks(run):
    run(limit=1)
    assert "eported" not in board()[0]
    run(task="game24", limit=1)
    text, rows = board()
    assert table_under("Reported by the papers, and not reproduced", text)["DynaSwarm"]["mmlu"] == "0.661"
    assert ("Leong and Wu" in text, "Jia et al." in text, set(rows["system"])) == (True, False, {"io"})


def test_the_front_is_what_nothing_beats_on_both_counts():
    points = [
        CostPoint(tokens, score, (0, 1), "") for tokens, score in [(1, 0.3), (1, 0.4), (2, 0.4), (3, 0.2), (9, 0.5)]
    ]
    assert [point[:2] for point in pareto_front(points)] == [(1, 0.4), (9, 0.5)]


def test_a_swarm_s_graphs_curves_and_wins_are_drawn_and_linked(run, server, tiny_model):
    server.script = planted_model
    search = SELECTING | {"selector": tiny_model}
    run(system="dynaswarm", limit=4, set=search)
    linked = re.findall(r"!\[(.*?):.*\]\((.*)\)", board()[0])
    texts = {
        kind: " ".join(ElementTree.parse(f"leaderboards/tasks/{path}").getroot().itertext()) for kind, path in linked
    }
    assert list(texts) == ["Learned graphs", "Training", "Which graph wins"]
    assert all(
        part in text for part, text in zip(("Graph 3, dev score", "Selector", "43"), texts.values(), strict=True)
    )


def test_runs_lists_current_superseded_and_incomplete(run):
    run(limit=2)
    for name, started in (("older", "2001"), ("broken", "2999")):
        folder = Path(shutil.copytree(next(Path("results").rglob("io-*")), f"results/{name}"))
        (folder / "run.json").write_text(
            json.dumps(json.loads((folder / "run.json").read_text()) | {"started": started})
        )
    Path("results/broken/records.jsonl").unlink()
    found = json.loads(bench("runs", "--json").stdout)
    assert [(line["state"], line["records"]) for line in found] == [
        ("incomplete", "0/2"),
        ("superseded", "2/2"),
        ("current", "2/2"),
    ]
    assert "results/older" in bench("runs").stdout
    assert bench("compare", "io", "results/older").exit_code == 0  # the name stands for the current one


def test_the_order_is_the_same_whichever_statistic_is_shown(run):
    async def uneven(problem, model):
        return f"Answer: {1 + (model._meter.seed == 0)}"

    run(system=[System("uneven", uneven), System("knows", knows)], set={"below": 56}, seeds=3)
    assert [board(*flags)[1]["label"][0] for flags in ([], ["--stat", "mean-std"])] == ["knows", "knows"]


def test_no_board_is_written_over_a_user_s_page_or_from_scripted_runs_alone(run):
    sb.run(system="io", task=Riddles, backbone=sb.ScriptedModel("Answer: 1"), limit=1, seeds=1)
    assert ("used a ScriptedModel" in bench("leaderboard").stderr, Path("leaderboards").exists()) == (True, False)
    run(limit=1)
    Path("index.html").write_text("Mine.")
    assert (bench("leaderboard", "--format", "html", "--out", ".").exit_code, Path("index.html").read_text()) == (
        2,
        "Mine.",
    )
