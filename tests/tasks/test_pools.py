"""The `recorded:` backbones, and the export of a run's samples for them."""

import asyncio
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import swarmboard as sb
from swarmboard.baselines.lead_vote import lead_vote
from swarmboard.built_in import TASKS
from swarmboard.harness.storage.statistics import difference, interval
from swarmboard.tasks.competitions import Math500
from swarmboard.tasks.pools.published import LOST_COMMAS, MATRIX_ITEMS, PUBLISHED
from tests.support.commands import bench, board_pages, only, tables, timeless
from tests.support.planted import Riddles


def saved(lines, name="pool.jsonl"):
    Path(name).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return f"recorded:{name}"


def numbered(count=6, **fields):
    """Sample n of every item answers n, and costs 10 ** n tokens, so that a sum tells which were drawn."""
    return saved(
        {"item": item, "output": f"Answer: {n}", "prompt_tokens": 0, "completion_tokens": 10**n, **fields}
        for item in range(40, 60)
        for n in range(count)
    )


def replay(backbone, **settings):
    return sb.run(**{"system": "cot", "task": Riddles, "backbone": backbone, "seeds": 3} | settings)


def test_replies_are_drawn_without_replacement_in_one_order_for_every_system():
    board = replay(numbered(), system="cot,self-consistency", set={"samples": [2, 6]})
    spent = sb.load().pivot(index=["item", "seed"], columns="calls", values="completion_tokens")
    assert set(spent[6]) == {111_111} and spent[1].nunique() == 6
    assert all(
        Counter(f"{two:06}") == {"0": 4, "1": 2} and two - one in spent[1].values for one, two in spent[[1, 2]].values
    )
    assert spent[1].groupby("item").nunique().max() > 1
    assert board.attrs["spent"]["calls"] == 0 and not board["estimated_calls"].any()
    replay(numbered(), system="cot,self-consistency", set={"samples": [2, 6]}, concurrency=1, out="serial")
    assert timeless("serial") == timeless()


async def two_roles(problem, model, helper: sb.Model):
    for _ in range(2):
        await model.ask(problem.prompt)
    return (await helper.sample(problem.prompt, 5))[0]


def test_a_repeated_greedy_request_draws_once_and_roles_share_their_models_pool():
    replay(numbered(), system=sb.system(two_roles, repeats=True))
    assert set(sb.load()["completion_tokens"]) == {111_111}


async def criticises(problem, model):
    draft = await model.ask(problem.prompt)
    try:
        return await model.ask(f"Is this right? {draft}")
    except Exception:
        return draft


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"system": sb.system(criticises), "on_error": "zero"}, "only to a task's plain solving prompt"),
        ({"system": "tot"}, "only to a task's plain solving prompt"),
        ({"system": "self-consistency", "set": {"samples": 7}}, "has 6 reply.* asks for more"),
        ({"max_tokens": 10}, "exist already"),
        ({"set": {"shots": 1}, "task": "math500", "backbone": "recorded:qwen3-14b"}, "not given to these prompts"),
        ({"split": "dev"}, "no reply to 16 of the 16 items"),
        ({"backbone": "recorded:gpt-oss-21b"}, "Did you mean 'gpt-oss-20b'"),
        ({"backbone": "recorded:qwen3-4b", "task": "math500"}, "replies to aime-2025, not math500"),
    ],
)
def test_what_a_pool_cannot_answer_is_refused_and_never_scored(settings, reason):
    with pytest.raises(sb.BadInput, match=reason):
        replay(**{"backbone": numbered()} | settings)
    assert not any(Path("results").rglob("records.jsonl"))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ({"item": 40}, "line 1: the column 'output' is missing"),
        ({"item": 40, "output": ["a", "b"]}, "Give each reply a line of its own"),
        ({"item": 40, "output": "a", "completion_tokens": -1}, "'completion_tokens' must be a whole number"),
        ({"item": 40, "output": "a", "task": "mmlu"}, "no samples of riddles. The tasks that it has are: mmlu"),
    ],
)
def test_a_faulty_file_is_named_with_its_cause(line, reason):
    with pytest.raises(sb.BadInput, match=reason):
        replay(saved([line]), limit=1)


def test_a_board_says_what_is_replayed_estimated_and_not_timed_and_no_reply_is_kept_outside_local():
    replay(saved({"item": item, "output": "Quoted words. Answer: 1"} for item in range(40, 60)))
    assert bench("leaderboard", "--format", "md,csv,html").exit_code == 0
    [costs] = next(table for table in tables(board_pages()) if "Latency" in table[0])
    assert (costs["Latency"], costs["Tokens"][0]) == ("-", "≈")
    assert "cot: replays replies from a file of samples, made with their own prompts" in " ".join(board_pages().split())
    assert sb.load()["seconds"].isna().all()
    assert {path.name for path in only("run.json").parent.iterdir()} == {
        "run.json",
        "records.jsonl",
        "summary.json",
        "local",
    }
    assert not any("Quoted" in path.read_text() for path in Path("leaderboards/data").iterdir())


def test_an_exported_run_gives_the_same_samples_and_a_changed_file_is_not_replayed(run, server, monkeypatch):
    monkeypatch.setitem(TASKS, "riddles", "tests.support.planted:Riddles")
    server.script = lambda body: "Hm. " * ((seed := body.get("seed", 0)) % 7) + f"Answer: {seed % 2}"
    run(system="self-consistency", seeds=2, limit=3)
    assert "30 samples of 3 item(s)" in bench("export", "self-consistency").stdout
    replay("recorded:samples.jsonl", system="self-consistency", set={"samples": 10}, seeds=1, limit=3, out="pooled")
    live, pooled = (
        sb.load(each).groupby("item")[["prompt_tokens", "completion_tokens"]].sum() for each in ("results", "pooled")
    )
    assert live.equals(pooled)
    assert bench("replay", "pooled", "--out", "again").exit_code == 0
    assert bench("check", "--baseline", "pooled", "again", "--cost-tolerance", 0).exit_code == 0
    Path("samples.jsonl").write_text(Path("samples.jsonl").read_text().replace("Answer: 0", "Answer: 1"))
    assert "have changed or moved" in bench("replay", "pooled", "--out", "again").stderr
    run(system=sb.system(criticises), limit=1)
    assert "not known to be samples of one prompt" in bench("export", "criticises").stderr


def test_packed_runs_are_read_extended_and_merged_as_others_are():
    replay(pool := numbered())
    before = timeless()
    assert bench("pack").exit_code == 0
    assert (timeless(), list(Path("results").rglob("records.jsonl"))) == (before, [])
    replay(pool, seeds=4)
    replay(pool, seeds=4, out="plain")
    assert bench("merge", "results", "--out", "merged").exit_code == 0
    assert timeless() == timeless("plain") == timeless("merged")
    assert len(only("records.jsonl").read_text().splitlines()) == 20


def test_intervals_cover_the_truth_however_many_seeds_resample_one_small_pool():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        pools = random.random((2, 40, 3)) < random.beta(2, 2, (40, 1))  # two equally good models, three replies an item
        scores = np.take_along_axis(pools, random.integers(3, size=(2, 40, 100)), axis=2)
        low, high = interval(scores[0])
        covered.append((low <= 0.5 <= high, difference(*scores).p >= 0.05))
    assert np.mean(covered, axis=0).min() > 0.93


def test_published_answers_are_right_by_our_grader_where_their_notation_was_changed():
    task, published = Math500(), PUBLISHED["gpt-oss-20b"]
    samples, [content] = published.read("math500"), published.files["math500"].read().values()
    lines = {str(line["problem_num"]): line for line in map(json.loads, content.splitlines())}
    for item in (*MATRIX_ITEMS, *LOST_COMMAS):
        [(commonest, _)] = Counter(sample.text for sample in samples[item]).most_common(1)
        assert asyncio.run(task.grade(item, commonest)).score == 1, item
        assert [sample.completion_tokens for sample in samples[item]] == [n for _, n in lines[item]["all_answers"]]


def test_a_published_mmlu_pro_model_is_replayed_only_on_questions_that_it_was_asked():
    assert len(PUBLISHED["deepseek-coder-v2"].read("mmlu-pro")) == 10_350
    board = sb.run(system="cot", task="mmlu-pro", backbone="recorded:llama-3.1-70b-instruct", seeds=2, limit=100)
    assert 0.5 < board["median"][0] < 0.75 and board["same_for_all_seeds"][0]
    assert "Wang et al. (2024)" in only("leaderboard.md").read_text()


def test_a_vote_to_a_lead_stops_at_its_lead_or_its_cap():
    for answers, drawn in {"111": 3, "12111": 5, "1-11": 4, "12" * 8: 16}.items():
        model = sb.ScriptedModel([f"Answer: {answer}" for answer in answers])
        assert asyncio.run(lead_vote(Riddles().problems["0"], model)) == "Answer: 1"
        assert len(model.prompts) == drawn


def test_many_backbones_are_averaged_on_the_front_page():
    pools = [
        saved(
            (
                {
                    "item": item,
                    "output": f"Answer: {1 + (item >= 44 + 2 * n)}",
                    "prompt_tokens": n,
                    "completion_tokens": 1,
                }
                for item in range(40, 60)
                for _ in range(5)
            ),
            f"{n}.jsonl",
        )
        for n in range(5)
    ]
    replay(pools, system="cot,self-consistency", price="1000000,0")
    assert bench("leaderboard", "--format", "md,tex,html").exit_code == 0
    front = Path("leaderboards/leaderboard.md").read_text()
    assert "Averages over 5 models on riddles" in front
    assert [list(line.values()) for line in next(tables(front))] == [
        ["cot", "0.400†", "1.00", r"\$2.00"],
        ["self-consistency", "0.400†", "5.00", r"\$10.00"],
    ]
    assert Path("leaderboards/tables/text.tex").read_text().count("cot") == 5
