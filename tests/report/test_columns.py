"""A leaderboard's columns are one list, which every format reads."""

from pathlib import Path

import pandas as pd
import pytest

from swarmboard.harness.contracts import System
from swarmboard.report.columns import COLUMNS, COSTS, EPISODE_COSTS, OVERVIEW, Column
from tests.support.commands import bench, board_pages, tables
from tests.support.planted import Riddles
from tests.support.planted_rooms import Kitchen

LEGEND = "Coins is the mean price of an item."


class Puzzles(Riddles):
    name = "puzzles"


async def asks(problem, model):
    for _ in range(3):
        await model.ask("Plan", temperature=1)
    return "episode"


@pytest.fixture
def add_column():
    before = list(COLUMNS)
    yield COLUMNS.append
    COLUMNS[:] = before


def test_a_column_added_to_the_list_appears_in_every_format(run, add_column):
    shown_in = [COSTS, OVERVIEW, EPISODE_COSTS]
    add_column(Column("Coins", lambda row: row.summary.calls / 4, "${:.2f}", shown_in, "coins", LEGEND))
    run(task=[Riddles, Puzzles], limit=2)
    run(system=System("asks", asks, track="embodied"), task=Kitchen)
    terminal = bench("leaderboard", "--format", "md,tex,csv,html").stdout
    markdown = board_pages()
    latex, html = (Path("leaderboards", name).read_text() for name in ("leaderboard.tex", "index.html"))

    prices = ["0.25", "0.25", "0.25", "0.75"]  # the overview, two text tasks and a scene
    for text, shown in ((terminal, prices), (markdown, [*prices[:1], *prices[3:], *prices[:3]])):
        assert [table[0]["Coins"] for table in tables(text) if "Coins" in table[0]] == [rf"\${p}" for p in shown]
    assert [latex.count(part) for part in (r"& Coins \\", r"& \$0.25 \\", r"& \$0.75 \\")] == [5, 4, 1]
    assert [html.count(part) for part in (">Coins</th>", '"0.25">$0.25</td>', '"0.75">$0.75</td>')] == [5, 4, 1]
    assert list(pd.read_csv("leaderboards/leaderboard.csv")["coins"]) == [0.25, 0.25, 0.75]
    assert [f"- {LEGEND}" in terminal, f"- {LEGEND}" in markdown, rf"\item {LEGEND}" in latex] == [True] * 3
    assert f"<li>{LEGEND}</li>" in html and f'<th title="{LEGEND}">' in html


def test_a_column_that_no_row_has_is_empty_in_the_csv_and_absent_elsewhere(run, add_column):
    add_column(Column("Coins", lambda row: 1 / 0, tables=[COSTS], csv="coins", legend=LEGEND, when=lambda _: False))
    run(limit=1)
    assert "Coins" not in bench("leaderboard", "--format", "csv").stdout
    assert pd.read_csv("leaderboards/leaderboard.csv")["coins"].isna().all()


def test_the_csv_keeps_its_released_columns_in_order(run):
    run(limit=1)
    bench("leaderboard", "--format", "csv")
    assert (
        Path("leaderboards/leaderboard.csv")
        .read_text()
        .startswith(
            "table,backbone,task,split,label,system,options,backend,items,seeds,median,mean,std,same_for_all_seeds,"
            "lowest_seed,highest_seed,interval_low,interval_high,p_against_best,tied_with_best,latency,calls,depth,tokens,"
            "token_cost,training_tokens,unparsed,truncated,overflow,error,run"
        )
    )
