"""What reports say of refusals, limits, reasoning and cached tokens, estimated counts and dropped fields."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pandas as pd
import pytest

import swarmboard as sb
from swarmboard.harness.contracts import System
from swarmboard.report.wording import ESTIMATE_LEGEND, format_share
from tests.report.canned import PLAIN, says
from tests.support.commands import bench, only, read_json, tables
from tests.support.planted import Riddles
from tests.support.planted_rooms import Kitchen

NEW_HEADINGS = {"Reasoning", "Cached", "Refused", "Limit"}


class Puzzles(Riddles):
    name = "puzzles"


def board(*flags):
    """The leaderboard in every format, with the printed one's lines joined."""
    result = bench("leaderboard", "--format", "md,tex,csv,html", *flags)
    assert result.exit_code == 0, result.stderr
    tex, html = (Path("leaderboards", name).read_text("utf-8") for name in ("leaderboard.tex", "index.html"))
    csv = pd.read_csv("leaderboards/leaderboard.csv", keep_default_na=False).set_index("label")
    return SimpleNamespace(printed=result.stdout, words=" ".join(result.stdout.split()), tex=tex, html=html, csv=csv)


def column(text, heading, number=0):
    """One column of the `number`-th table that has it, by the first cell of each line."""
    table = [table for table in tables(text) if heading in table[0]][number]
    return {next(iter(line.values())): line[heading] for line in table}


def test_a_board_with_none_of_them_shows_none(canned):
    canned(system=[says("plain")])
    shown = board()
    assert not any(NEW_HEADINGS & table[0].keys() for table in tables(shown.printed))
    assert not any(word in shown.words for word in ("≈", "estimated", "refused", "Reasoning", "Cached", "Limit"))
    added = shown.csv.loc["plain", "refused":].to_dict()
    assert not any(added.values()) and len(added) == 18


@pytest.mark.parametrize("task", [Riddles, Kitchen])
def test_refused_and_limited_items_have_columns_with_a_legend(canned, task):
    async def filtered(problem, model):
        return await model.ask(f"{'refuse' if problem.id in ('1', '41') else 'plain'} {problem.id}")

    track = task.track
    canned(system=[System("filtered", filtered, track=track), says("plain", track=track)], task=task)
    records = only("records.jsonl", next(Path("results").rglob("plain-*")))
    first, *rest = map(json.loads, records.read_text().splitlines())
    records.write_text("".join(f"{json.dumps(each)}\n" for each in (first | {"status": "limit", "score": 0}, *rest)))
    shown = board()
    assert column(shown.printed, "Refused") == {"filtered": "25.0%", "plain": "0.0%"}
    assert column(shown.printed, "Limit") == {"filtered": "0.0%", "plain": "25.0%"}
    assert shown.csv.loc[["filtered", "plain"], ["refused", "limit"]].values.tolist() == [[0.25, 0], [0, 0.25]]
    for text in (shown.words, shown.tex, shown.html):
        assert all(part in text for part in ("Refused is the share", "Limit is the share", "1 refused", "1 limit"))
    assert "1 of 4 answers had a prompt that the server refused" in bench("compare", "plain", "filtered").stdout


def test_one_item_in_ten_thousand_does_not_read_as_none():
    assert list(map(format_share, (0, 1e-4, 1e-3))) == ["0.0%", "<0.1%", "0.1%"]


def test_reasoning_and_cached_tokens_have_figures_of_their_own(canned):
    frame = canned(system=[says("plain"), says("think")]).set_index("system")
    assert frame.loc["think", ["tokens", "reasoning_tokens", "cached_tokens"]].tolist() == [1110, 1000, 64]
    shown = board()
    for text in (shown.printed, bench("compare", "plain", "think").stdout):
        assert list(column(text, "Reasoning").values()) == ["0", "1,000"]
        assert list(column(text, "Cached").values()) == ["0", "64"]
    assert shown.csv.loc["think", ["reasoning_tokens", "cached_tokens"]].tolist() == [1000, 64]
    assert all("Reasoning is the part of Tokens" in text for text in (shown.words, shown.tex, shown.html))
    assert sb.load().groupby("system").reasoning_tokens.sum().to_dict() == {"plain": 0, "think": 4000}


def test_every_token_figure_of_an_estimated_row_is_marked(canned, capsys):
    frame = canned(system=[says("plain"), says("guess", calls=2)], task=[Riddles, Puzzles])
    assert "Spent 1,320 tokens (estimated) in 12 calls" in capsys.readouterr().err  # the tasks share replies
    assert frame.attrs["spent"]["estimated_calls"] == 8
    assert frame.groupby("system").estimated_calls.sum().to_dict() == {"guess": 16, "plain": 0}
    shown = board()
    assert column(shown.printed, "Tokens") == {"plain": "110", "guess": "≈220"}
    for overview_or_task in range(3):
        assert column(shown.printed, "Token cost", overview_or_task) == {"plain": "1.00", "guess": "≈2.00"}
    assert ESTIMATE_LEGEND in shown.words and "guess: the tokens of 8 call(s) are estimated." in shown.words
    assert r"$\approx$220" in shown.tex and '<td data-number="220.0">≈220</td>' in shown.html
    assert shown.csv.groupby("label").tokens_estimated.all().to_dict() == {"guess": True, "plain": False}
    [plot] = Path("leaderboards/plots").iterdir()
    assert [f"{name} (estimated tokens)" in plot.read_text("utf-8") for name in ("guess", "plain")] == [True, False]


def test_a_cost_relative_to_an_estimate_is_an_estimate(canned):
    canned(system=[says("plain", calls=2), says("guess")], task=[Riddles, Puzzles])
    shown = board()
    assert column(shown.printed, "Tokens")["plain"] == "220"
    assert [column(shown.printed, "Token cost", number)["plain"] for number in range(3)] == ["≈2.00"] * 3
    assert shown.csv.token_cost_estimated.all()


def test_one_estimated_call_in_one_seed_s_training_marks_the_training_alone(canned):
    async def fit(training):
        prompt = "plain training" if training.seed else "guess training"
        await training.consult(lambda problem, model: model.ask(prompt), training.train[0])

    async def solve(problem, model, trained):
        return await model.ask(f"plain {problem.id}")

    canned(system=System("learner", solve, fit=fit), seeds=3)
    shown = board()
    assert [column(shown.printed, name)["learner"] for name in ("Tokens", "Training")] == ["110", "≈110"]
    assert ESTIMATE_LEGEND in shown.words and "the tokens of training are estimated" in shown.words
    assert shown.csv.loc["learner", ["tokens_estimated", "training_tokens_estimated"]].tolist() == [False, True]


def test_a_role_s_estimated_share_is_marked(canned):
    async def judged(problem, model, judge: sb.Model):
        return await model.ask(f"plain {problem.id}") + await judge.ask(f"guess {problem.id}")

    canned(system=System("judged", judged), model={"judge": "canned:judge"})
    assert "judge on canned:judge uses ≈110 of the tokens per item" in board().words


def test_an_equal_cost_control_is_marked_and_says_what_it_went_without(canned):
    canned.replies["A"] = replace(PLAIN, estimated=True, dropped_fields=["temperature"])  # the task's own prompts
    canned(system=says("plain", calls=3), equal_cost=True)
    shown = board()
    assert [column(shown.printed, *each)["plain"] for each in (("Tokens", 1), ("Its tokens",))] == ["330", "≈330"]
    assert "The control of plain: requests went without temperature, which the server refused" in shown.words
    assert ESTIMATE_LEGEND in shown.words


def test_a_row_says_which_fields_its_requests_went_without(canned):
    canned(system=[says("plain"), says("drop")])
    assert read_json("summary.json", next(Path("results").rglob("drop-*")))["dropped_fields"] == {
        "response_format": 4,
        "temperature": 4,
    }
    shown, compared = board(), " ".join(bench("compare", "plain", "drop").stdout.split())
    remark = (
        "the schema was only asked for in the prompt, not enforced, for 4 of 4 answers; "
        "requests went without temperature, which the server refused, for 4 of 4 answers."
    )
    assert (
        all(f"drop: {remark}" in text for text in (shown.words, shown.tex, shown.html)) and f"B: {remark}" in compared
    )
    assert shown.csv.dropped_fields.to_dict() == {"plain": "", "drop": "response_format temperature"}
    assert set(sb.load().dropped_fields) == {"", "response_format temperature"}


def test_comparisons_and_the_gate_mark_estimates_and_warn_even_when_they_pass(canned):
    canned(system=says("guess"), out="baseline")
    canned.replies["guess"] = replace(PLAIN, prompt_tokens=210, dropped_fields=["temperature"])
    canned(system=says("guess"), no_cache=True)
    folders = [only("run.json", root).parent for root in ("baseline", "results")]
    compared = bench("compare", *folders).stdout
    assert list(column(compared, "Tokens").values()) == ["≈110", "220"] and "B uses ≈2.00 times A's tokens" in compared
    figures = json.loads(bench("compare", *folders, "--json").stdout)
    assert [figures[name] for name in ("tokens_estimated", "estimated_calls")] == [True, [4, 0]]

    passed = bench("check", "--baseline", "baseline", "--junit", "gate.xml")
    caveats = [
        "Baseline: the tokens of 4 call(s) are estimated.",
        "Now: requests went without temperature, which the server refused, for 4 of 4 answers.",
    ]
    assert (passed.exit_code, list(column(passed.stdout, "Tokens").values())) == (0, ["≈200%"])
    assert " ".join(caveats) in " ".join(passed.stdout.split())
    assert ElementTree.parse("gate.xml").find(".//system-out").text.splitlines() == caveats
    [failed] = json.loads(bench("check", "--baseline", "baseline", "--cost-tolerance", "10%", "--json").stdout)
    assert "from ≈110.0 to 220.0" in failed["reasons"][0] and failed["caveats"] == caveats


def test_one_item_shows_them_for_each_call(canned, capsys):
    async def asks_all(problem, model):
        for prompt in ("think", "guess", "drop", "refuse"):
            await model.ask(prompt)

    assert canned(system=System("asks-all", asks_all), item="40", limit=None).status[0] == "refused"
    printed = capsys.readouterr().out
    parts = (
        "100 + 1010 tokens (64 cached, 1000 reasoning)",
        "100 + 10 tokens (estimated)",
        "Sent without response_format, temperature, which the server refused. The schema was only asked for",
        "the server's reason:\n    The prompt was flagged.",
        "300 + 1030 tokens (estimated, 64 cached, 1000 reasoning)",
    )
    assert [part for part in parts if part not in printed] == []


def test_a_user_s_column_keeps_a_name_that_records_now_have_too(canned):
    async def notes(problem, model, judge: sb.Model, cached_tokens: int = 1):
        model.note(reasoning_tokens="mine", record_reasoning_tokens="also mine", judge_estimated_calls=7, calls=9)
        return await model.ask(f"think {problem.id}")

    canned(system=System("notes", notes), set={"cached_tokens": [1, 2]}, model={"judge": "canned:judge"}, limit=1)
    canned(system=says("think"), limit=1)
    loaded = sb.load().sort_values(["system", "cached_tokens"]).astype(object).fillna("")
    assert loaded.reasoning_tokens.tolist() == ["mine", "mine", ""]
    assert loaded.cached_tokens.tolist() == [1, 2, ""]
    assert loaded.judge_estimated_calls.tolist() == [7, 7, ""]
    assert (
        loaded[["record_record_reasoning_tokens", "record_cached_tokens", "calls"]].values.tolist()
        == [[1000, 64, 1]] * 3
    )
