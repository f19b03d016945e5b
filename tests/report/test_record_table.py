"""The columns by which `sb.load` tells runs apart, and its questions, labels and replies."""

from pathlib import Path

import pytest

import swarmboard as sb
from tests.support.planted import Riddles


def test_every_setting_that_tells_runs_apart_has_a_column(canned):
    canned(system="io", equal_cost=True)
    canned(system="io", split="dev")
    canned(system="io", set={"colours": "green"})
    canned(system="io", max_tokens=77, request={"top_p": 0.5, "extra": {"a": 1}})
    table = sb.load()
    by = ["system", "split", "colours", "max_tokens", "top_p", "extra", "control"]
    assert list(table.groupby(by).size()) == list(table.groupby(["system", "split", "options"]).size()) == [4] * 5
    assert set(table.query("control")["system"]) == {"self-consistency"}
    assert set(table["top_p"]) == {0.5, "default"} and table["current"].all()


def test_current_is_what_the_leaderboard_shows(canned):
    Path("quiz.py").write_text("import swarmboard as sb\n@sb.system\nasync def mine(problem, model):\n    return 'A'\n")
    canned(system="quiz.py")
    Path("quiz.py").write_text(Path("quiz.py").read_text().replace("'A'", "'Answer: 1'"))
    canned(system="quiz.py")
    assert sb.load().groupby("current")["score"].mean().to_dict() == {False: 0, True: 1}


def test_texts_come_from_the_runs_own_task(canned):
    canned(system="io", set={"colours": "green"}, limit=1)
    [line] = sb.load(texts=True, task=Riddles).to_dict("records")
    assert line["question"] == f"A green riddle number {line['item']}"
    assert (line["label"], line["reply"], "question" in sb.load()) == ("1", "episode. Answer: 1", False)
    with pytest.raises(sb.BadInput, match="'riddles' is not built in"):
        sb.load(texts=True)


def test_labels_that_have_changed_are_not_shown_with_an_old_run(canned):
    Path("quiz.csv").write_text("question,answer\nOne?,1\n")
    canned(system="io", task="quiz.csv")
    assert list(sb.load(texts=True, task="quiz.csv")["label"]) == ["1"]
    Path("quiz.csv").write_text("question,answer\nOne?,2\n")
    with pytest.raises(sb.BadInput, match="have changed"):
        sb.load(texts=True, task="quiz.csv")
