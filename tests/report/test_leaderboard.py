import json
import re
import shutil
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.harness.contracts import System
from tests.support.commands import bench, board_pages, only, read_json, tables
from tests.support.scripted import error, prompt_of


async def repeat(problem, model, times: int = 1):
    return [await model.ask(problem.prompt, temperature=1) for _ in range(times)][-1]


async def silent(problem, model):
    return "Answer: 2"


def board():
    assert bench("leaderboard").exit_code == 0
    return board_pages()


def column(name):
    """Of the first table that has it."""
    table = next(table for table in tables(board()) if name in table[0])
    return {next(iter(row.values())): row[name] for row in table}


def test_rows_are_ranked_and_token_cost_is_relative_to_the_cheapest(run):
    run(system=[System("repeat", repeat), System("silent", silent)], set={"times": "3,1"})
    assert list(column("Token cost").items()) == [
        ("repeat", "1.00"),
        ("repeat (times=3)", "3.00"),
        (r"silent \[unmetered\]", "-"),
    ]
    assert list(column("Median").values()) == ["1.000", "1.000", "0.000"]


def test_where_nothing_scores_no_row_is_the_best(run):
    run(system=[System("silent", silent), System("mute", silent)])
    assert column("p") == {r"silent \[unmetered\]": "-", r"mute \[unmetered\]": "-"} and "**0.000**" not in board()
    run()
    assert column("p")["io"] == "best"


def test_the_score_is_the_median_over_seeds(run):
    run(seeds=3, limit=4)
    records = [json.loads(line) for line in only("records.jsonl").read_text().splitlines()]
    for record in records:
        record["score"] = int(int(record["item"]) - 40 < {0: 4, 1: 0, 2: 1}[record["seed"]])
    only("records.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records + records[:1]))
    [row] = json.loads(bench("leaderboard", "--json").stdout)["runs"]
    assert (row["per_seed"], row["median"], row["records"]) == ([1, 0, 0.25], 0.25, 12)


def test_rows_with_other_items_or_data_never_share_a_table(run):
    run(limit=2)
    run(system="cot", limit=3)
    run(system=System("silent", silent), limit=2, set={"colours": "green"})
    assert board().count("## riddles (") == len(set(re.findall(r"## riddles .*", board()))) == 3


def test_an_incomplete_run_is_listed_and_not_ranked(run, server):
    server.script = lambda body: error(500) if "41" in prompt_of(body) else "Answer: 1"
    with pytest.raises(sb.Incomplete):
        run(limit=3)
    assert "Median" not in board()
    assert list(column("Records").values()) == ["2/3"]


def test_a_finished_result_stands_until_a_larger_one_is_complete(run, server):
    def shown():
        rows = json.loads(bench("leaderboard", "--json").stdout)["runs"]
        return sorted((row["seeds"], row["items"], row["complete"]) for row in rows)

    run(seeds=3, limit=2)
    run(seeds=1, limit=3)
    assert (shown(), len(sb.load())) == ([(1, 3, True), (3, 2, True)], 7)
    server.script = lambda body: error(401)
    with pytest.raises(sb.BadInput):
        run(seeds=3, limit=4)
    assert shown() == [(1, 3, True), (3, 2, True), (3, 4, False)]
    server.script = lambda body: "Answer: 1"
    run(seeds=3, limit=4)
    assert shown() == [(3, 4, True)]


def test_a_row_shows_its_newest_complete_run(run):
    run(limit=1)
    older = Path(shutil.copytree(only("run.json").parent, "results/older"))
    manifest = json.loads((older / "run.json").read_text()) | {"started": "2001"}
    (older / "run.json").write_text(json.dumps(manifest))
    (older / "records.jsonl").write_text((older / "records.jsonl").read_text().replace('"score": 1.0', '"score": 0'))
    assert column("Median") == {"io": "1.000"}
    assert "1 older run" in board()


def test_names_stay_text(run):
    run(system=System("a|b <i> _c_ `d`\n# e", repeat))
    assert list(column("Median")) == [r"a\|b \<i\> \_c\_ \`d\` # e"]


def test_subtasks_and_further_metrics_are_shown(run, server):
    server.script = lambda body: "Answer: True\nh1. agend"
    run(task="bbh,crosswords", limit=27)
    assert len(read_json("summary.json", "results/bbh")["groups"]) == 27
    assert read_json("summary.json", "results/crosswords")["metrics"]["letter"] > 0
    assert all(part in board() for part in (" Letter |", " Game |")) and "By subject" not in board()
    run(task="bbh", limit=270, seeds=2)
    assert column("Items")["boolean_expressions"] == "10"
    bench("leaderboard", "--stat", "mean-std")
    assert re.search(r"\| boolean_expressions +\| +10 \| 0\.\d+ ± 0\.000", board_pages())


def test_no_runs_or_a_newer_format_exit_2(run):
    assert "no runs" in bench("leaderboard").stderr
    run(limit=1)
    only("run.json").write_text('{"format_version": 3}')
    result = bench("leaderboard")
    assert (result.exit_code, "format 3" in result.stderr) == (2, True)
