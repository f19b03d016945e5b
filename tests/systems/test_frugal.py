"""The two systems that spend tokens only where they help."""

import asyncio
from collections import Counter
from itertools import cycle
from pathlib import Path
from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

import swarmboard as sb
from swarmboard.baselines.adaptive_consistency import adaptive_consistency, chance_of_lead
from swarmboard.built_in import TASKS
from swarmboard.systems import frugal
from tests.support.commands import bench, only, read_json, timeless
from tests.support.planted import SMALL_SWARM, Riddle
from tests.support.scripted import prompt_of

MIX = {"colours": "red" + " blue" * 9}


def test_the_stopping_rule_is_the_beta_distribution():
    for first, second in [(0, 0), (3, 0), (4, 0), (6, 1), (20, 19), (520, 480)]:
        assert chance_of_lead(first, second) == pytest.approx(beta(first + 1, second + 1).sf(0.5))


@given(st.lists(st.sampled_from(["1", "1", "1", "2", "3", None]), min_size=1, max_size=12), st.integers(1, 25))
def test_drawing_together_stops_where_one_at_a_time_would(pattern, cap):
    votes, drawn = Counter(), 0
    for drawn, answer in zip(range(1, cap + 1), cycle(pattern)):  # noqa: B007
        votes.update(filter(None, [answer]))
        first, second, *_ = sorted([*votes.values(), 0, 0], reverse=True)
        if chance_of_lead(first, second) >= 0.95:
            break
    replies = cycle(f"Answer: {answer}" for answer in pattern)
    model, problem = sb.ScriptedModel(lambda _: next(replies)), Riddle("0", "A riddle")
    reply = asyncio.run(adaptive_consistency.variant("capped", max_samples=cap)(problem, model))
    assert (len(model.prompts), problem.answer(reply)) == (drawn, max(votes, key=votes.get, default=None))


def test_agreement_costs_four_calls_at_once_and_discord_the_cap(run, server):
    server.script = lambda body: f"Answer: {body['seed'] if ' red ' in prompt_of(body) else 1}"
    run(system="self-consistency", set={"samples": 9}, limit=2)
    spent = run(system="adaptive-consistency", set={"max_samples": 9}, limit=2, out="adaptive").attrs["spent"]
    assert sb.load("adaptive")[["calls", "score"]].to_numpy().tolist() == [[9, 0], [4, 1]]
    assert (sb.load("adaptive")["depth"][1], spent["calls"]) == (1, 0)


def easy_and_hard(body):
    """Blue riddles yield to any prompt. Red ones need the plan that a swarm's reflection writes."""
    prompt = prompt_of(body)
    if "sure, likely or impossible" in prompt:
        return "sure"
    if "plan a better attempt" in prompt:
        return "Read it backwards."
    return "Answer: 1" if " blue " in prompt or "backwards" in prompt else "No idea."


@pytest.fixture
def options(server, tiny_model):
    server.script = easy_and_hard
    search = {"steps": 2, "checkpoint_every": 1, "k": 2, "dev_items": 10}
    return MIX | search | {"selector": tiny_model, "epochs": 3, "selector_lr": 2e-3}


def test_dynaswarms_score_for_a_third_of_its_tokens_and_one_training_for_every_price(run, options, monkeypatch):
    trainings, fit_selector = [], frugal.fit_selector
    monkeypatch.setattr(frugal, "fit_selector", lambda *given: trainings.append(1) or fit_selector(*given))
    [whole] = run(system="dynaswarm", set=options, out="whole").itertuples()
    curve = run(system="dynaswarm-frugal", set=options | {"price": [0.1, 5]}).sort_values("tokens")
    assert [whole.median, *curve["median"]] == [1, 0.9, 1]
    assert curve["tokens"].max() < whole.tokens / 3
    choices = sb.load().groupby("price")["chose"].value_counts()
    assert (choices[5]["io"], choices[0.1]["io"], choices[0.1].sum()) == (20, 18, 20)
    assert curve["training"][0] == curve["training"][1]

    run(system="dynaswarm-frugal", set=options | {"price": 0.2}, split="dev")
    assert len(trainings) == 1
    monkeypatch.setitem(TASKS, "riddles", "tests.support.planted:Riddles")
    assert bench("replay", "results", "--out", "again").exit_code == 0
    assert bench("check", "--baseline", "results", "again", "--cost-tolerance", 0).exit_code == 0


def test_the_loss_is_the_one_that_forecasts_dev_best(run, options):
    options |= SMALL_SWARM | {"epochs": 2, "train_items": 5, "dev_items": 5}
    learned = {}
    for loss in ("auto", *frugal.LOSSES):
        run(system="dynaswarm-frugal", set=options | {"loss": loss}, limit=1, out=loss)
        learned[loss] = read_json("seed-0-fold-0.json", loss)["artifact"]
    auto = learned.pop("auto")
    least = {loss: min(epoch["dev_loss"] for epoch in each["selector"]["epochs"]) for loss, each in learned.items()}
    assert len(set(least.values())) == 3
    assert auto["loss"] == min(least, key=least.get)
    assert auto["selector"]["checksum"] == learned[auto["loss"]]["selector"]["checksum"]


def test_without_a_selector_each_price_has_one_choice_for_all_items(run, options):
    run(system="dynaswarm-frugal", set=options | {"selector": "none", "price": [0.1, 0.5]})
    assert sb.load().groupby("price")["chose"].agg(lambda own: {name[:5] for name in own}).to_list() == [
        {"graph"},
        {"io"},
    ]
    assert bench("leaderboard").exit_code == 0
    assert "(2 rows)" in only("training-*.svg", "leaderboards").read_text()


def test_the_token_penalty_makes_graphs_cheaper(run, server, options):
    # Replies that differ keep the nodes from repeating each other's requests, which would be free.
    server.script = lambda body: f"Answer: {crc32(prompt_of(body).encode())}"
    options |= SMALL_SWARM | {"selector": "none", "steps": 200, "checkpoint_every": 200, "theta": 0.5, "k": 1}
    options |= {"train_items": 2, "dev_items": 1}
    tokens = []
    for price in (0, 1):
        run(system="dynaswarm-frugal", set=options | {"edge_price": price, "colours": "red"}, limit=1, out=str(price))
        tokens.append(read_json("seed-0-fold-0.json", str(price))["artifact"]["tokens"][-1])
    assert tokens[1] < 0.8 * tokens[0]


def test_a_training_is_taken_over_only_if_it_is_equal_and_whole(run, options):
    options |= SMALL_SWARM | {"epochs": 1, "loss": "top", "train_items": 5, "dev_items": 2}

    def weights(**changed):
        board = run(system="dynaswarm-frugal", set=options | changed, limit=5, no_cache=True)
        return Path(board["folder"][0]), next(Path(board["folder"][0]).rglob("selector.safetensors"))

    _, first = weights()
    content = first.read_bytes()
    assert weights(selector_lr=0.01)[1].read_bytes() != content
    first.write_bytes(b"damaged")
    _, second = weights(price=0.2)
    folder, third = weights(price=0.3)
    assert second.read_bytes() == content and third.samefile(second)
    run(system="dynaswarm-frugal", set=options | {"price": 0.3}, limit=5, out="alone")
    assert timeless(folder) == timeless("alone")


def test_a_sweep_of_prices_is_estimated_with_one_training(run, options):
    lines = run(system="dynaswarm-frugal", set=options | {"price": [0, 1, 2]}, dry_run=True)
    assert [high > 0 for _, high in lines["training_tokens"]] == [True, False, False]


def test_the_estimate_counts_the_candidates_trials_with_or_without_a_selector(run, options):
    plans = [run(system="dynaswarm-frugal", set=options | own, dry_run=True) for own in ({}, {"selector": "none"})]
    assert plans[0]["training_tokens"][0] == plans[1]["training_tokens"][0]
