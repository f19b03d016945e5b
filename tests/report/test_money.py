"""Dollars, and controls that cost the same in dollars."""

import json
from pathlib import Path

import pandas as pd
import pytest

import swarmboard as sb
from swarmboard.harness.contracts import System
from tests.report.canned import says
from tests.support.commands import bench, board_pages, only, read_json, tables

PRICES = {"canned:model": (1, 2), "canned:strong": (10, 20)}
"""A plain call has 100 input and 10 output tokens, so it costs 120 and 1,200 millionths of a dollar."""


async def advised(problem, model, critic: sb.Model):
    await critic.ask(f"Advise on {problem.id}")
    return await model.ask(problem.prompt)


async def rehearse(training):
    await training.trials([(advised, problem) for problem in training.train[:5]])


async def trained(problem, model, critic: sb.Model, result: sb.Trained):
    return await advised(problem, model, critic)


MIXED = {"system": System("advised", advised), "model": {"critic": "canned:strong"}}


def csv(*flags):
    result = bench("leaderboard", "--format", "md,csv", *flags)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv("leaderboards/leaderboard.csv").set_index("label")


@pytest.mark.parametrize(
    ("price", "millionths"), [("1,2", 100 + 2020), ("1,2,0.5", 36 + 32 + 2020), ("1,2,0.5,4", 36 + 32 + 20 + 4000)]
)
def test_cached_and_reasoning_tokens_have_their_own_prices(canned, price, millionths):
    canned(system=says("think"))
    assert csv("--price", f"Canned:Model={price}")["dollars"]["think"] == pytest.approx(millionths / 1e6)
    assert list(sb.load(price={"canned:model": price})["dollars"]) == pytest.approx([millionths / 1e6] * 4)


def test_each_role_is_priced_by_its_own_model_in_training_too(canned):
    canned(**MIXED | {"system": System("trained", trained, fit=rehearse)}, price=PRICES, seeds=2)
    assert list(csv().loc["trained", ["dollars", "training_dollars"]]) == pytest.approx([0.00132, 0.0066])
    assert sb.load()[["dollars", "critic_dollars"]].mean().tolist() == pytest.approx([0.00132, 0.0012])
    for path in Path("results").rglob("seed-*.json"):  # as the first release saved it
        path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "roles"}))
    assert csv()["training_dollars"].isna().all()
    assert csv("--price", "1,2")["training_dollars"]["trained"] == pytest.approx(0.0012)


def test_a_row_with_a_model_that_has_no_price_has_no_dollars(canned):
    canned(**MIXED | {"system": [MIXED["system"], "io"]})
    assert csv()["dollars"].isna().all() and "Dollars" not in board_pages()
    assert csv("--price", "canned:model=1,2")["dollars"].isna().to_dict() == {"io": False, "advised": True}
    assert "canned:strong has no price" in board_pages().replace("\n ", "")


def test_prices_are_no_part_of_a_run_and_the_newest_counts_for_every_row(canned):
    canned(system="io,cot", price=(1, 2))
    before = read_json("run.json", next(Path("results").rglob("io-*")))
    assert canned(system="io", price=(1, 2)).attrs["spent"]["calls"] == 0
    assert read_json("run.json", next(Path("results").rglob("io-*"))) == before
    assert list(canned(system="io")["dollars"]) == pytest.approx([0.00012])
    assert canned(system="io", price=(2, 4)).attrs["spent"]["calls"] == 0
    assert list(csv()["dollars"]) == pytest.approx([0.00024] * 2)
    Path("prices.toml").write_text('[models."canned:model"]\nprice = [3, 6]\n[models.other]\nprice = [1, 1]')
    assert list(csv("--suite", "prices.toml")["dollars"]) == pytest.approx([0.00036] * 2)


@pytest.mark.parametrize(
    ("price", "cause"),
    [
        ("caned:model=1,2", "Did you mean 'canned:model'"),
        ("1,2,3,4,5", "IN,OUT"),
        ("-1,2", "--price"),
        ("a=b", "--price"),
    ],
)
def test_a_bad_price_is_refused(canned, price, cause):
    canned(system="io")
    result = bench("leaderboard", f"--price={price}")
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_backbones_share_the_plot_by_dollars(canned):
    canned(system="io", backbone=list(PRICES), price=PRICES)
    csv()
    plot = only("score-against-dollars.svg", "leaderboards").read_text()
    assert "io on canned:model" in plot and "io on canned:strong" in plot


def test_a_control_matches_dollars_where_roles_use_other_models(canned):
    with pytest.raises(sb.BadInput, match="--price canned:model=IN,OUT --price canned:strong=IN,OUT"):
        canned(**MIXED, equal_cost=True)
    assert not Path("results").exists()
    canned(**MIXED, equal_cost=True, price=PRICES)
    [line] = next(table for table in tables(bench("leaderboard").stdout) if "Control" in table[0])
    assert (line["Samples"], line["Dollars"], line["Its dollars"]) == ("11", r"\$0.00132", r"\$0.00132")
    cheaper = bench("leaderboard", "--price", "canned:strong=5,10").stdout
    assert "| Control" not in cheaper and "none does at these prices" in cheaper.replace("\n", " ")


def test_estimates_include_the_control(canned):
    settings = {"system": ["cot", says("long", calls=8)], "dry_run": True}
    plain, controlled = (canned(**settings, equal_cost=each).set_index("system") for each in (False, True))
    assert list(controlled.index.difference(plain.index)) == ["self-consistency"]
    assert controlled["sent_tokens"]["self-consistency"] == pytest.approx(plain["tokens"]["long"], rel=0.01)
