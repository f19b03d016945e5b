"""Splits, and each task's side of the search interface."""

import asyncio
from collections import Counter

import pytest

from swarmboard.harness.errors import BadInput
from swarmboard.harness.planning.registry import built_in_tasks
from swarmboard.harness.search import State
from swarmboard.tasks import crosswords
from swarmboard.tasks.game24 import Game24Problem
from swarmboard.tasks.grading import grids, programs
from swarmboard.tasks.grading.choices import ChoiceProblem
from swarmboard.tasks.grading.free_text import Question
from tests.support.tasks import CROSSWORD, task


@pytest.mark.parametrize(
    ("name", "sizes", "full"),
    [
        ("crosswords", (81, 35, 20), 151),
        ("game24", (200, 100, 100), 1362),
        ("mmlu", (280, 200, 1000), 14042),
        ("bbh", (270, 216, 1080), 6511),
        ("gsm8k", (7273, 200, 1319), 1319),
        ("aqua", (154, 100, 254), 254),
        ("mmlu-pro", (296, 200, 1000), 12032),
    ],
)
def test_splits_have_their_sizes_and_share_no_question(name, sizes, full):
    fold = task(name).folds()[0]
    train, dev, test = ({task(name).problems[item].question for item in items} for items in vars(fold).values())
    assert tuple(map(len, vars(fold).values())) == sizes
    assert not test & (train | dev)
    assert len(task(name).items("full")[0]) == full


def test_the_order_of_items_never_changes():
    first = {name: task(name).items("test")[0][0] for name in ("crosswords", "game24", "mmlu", "bbh", "humaneval")}
    assert first == {
        "crosswords": "50",
        "game24": "944",
        "mmlu": "test/high_school_computer_science/35",
        "bbh": "multistep_arithmetic_two/175",
        "humaneval": "HumanEval/108",
    }


def test_every_prefix_is_stratified():
    bbh, mmlu = task("bbh"), task("mmlu")
    assert set(Counter(bbh.problems[item].group for item in bbh.items("test")[0][:54]).values()) == {2}
    whole = Counter(mmlu.problems[item].group for item in mmlu.items("full")[0])
    for size in (100, 1000):
        subset = Counter(mmlu.problems[item].group for item in mmlu.items("test")[0][:size])
        assert all(abs(subset[subject] - size * count / 14042) < 1.5 for subject, count in whole.items())


def test_mmlu_keeps_the_option_none_as_text():
    assert task("mmlu").problems["test/college_mathematics/8"].options["A"] == "None"


def test_the_listed_crosswords_are_those_near_a_test_grid():
    boards = list(task("crosswords").labels.values())
    near = [
        row
        for row, board in enumerate(boards)
        if row not in crosswords.TEST and any(sum(map(str.__eq__, board, boards[t])) >= 15 for t in crosswords.TEST)
    ]
    assert near == list(crosswords.NEAR_TEST)


def test_the_example_crossword_gives_away_no_test_word():
    def words(row):
        return {grids.word_at(task("crosswords").labels[str(row)], slot) for slot in grids.SLOTS}

    assert not any(words(crosswords.EXAMPLE) & words(row) for row in crosswords.TEST)


@pytest.mark.parametrize(
    ("name", "size", "example"),
    [
        ("svamp", 1000, "0"),
        ("math500", 500, "499"),
        ("aime-2024", 30, "29"),
        ("aime-2025", 30, "0"),
        ("humaneval-plus", 164, "HumanEval/0"),
        ("mbpp-plus", 378, "Mbpp/2"),
    ],
)
def test_cross_validation_tests_every_item_once_and_never_trains_on_its_question(name, size, example):
    folds, problems = task(name).folds().values(), task(name).problems
    assert (sorted(item for fold in folds for item in fold.test), len(problems)) == (sorted(problems), size)
    assert example in problems
    for fold in folds:
        train, dev, test = ({problems[item].question for item in items} for items in vars(fold).values())
        assert train and dev and not test & (train | dev)


@pytest.mark.parametrize("name", ["gsm8k", "svamp", "aqua", "math500", "aime-2024", "aime-2025", "mmlu-pro"])
def test_every_label_given_as_a_reply_is_right(name):
    items = [item for items in task(name).items("test").values() for item in items]
    assert asyncio.run(task(name).faults(items)) == {}


def test_without_a_task_a_run_means_the_papers_five():
    assert built_in_tasks({"text"}) == ["crosswords", "game24", "mmlu", "bbh", "humaneval"]


@pytest.mark.parametrize("name", ["crosswords", "game24", "mmlu", "bbh", "gsm8k", "math500"])
def test_reasoning_is_asked_for_before_the_answers_form(name):
    problem = next(iter(task(name).problems.values()))
    before, _, request = problem.solve_prompt(problem.start(), "reasoned", "A hint.").rpartition("\n\n")
    assert request.index("reasoning first") < request.index('"Answer:"')
    assert (problem.question in before, before.endswith("A hint."), "State your" in before) == (True, True, False)


def test_a_question_that_words_its_own_prompt_keeps_it():
    class InFrench(Question):
        prompt = "Combien font 2 et 2 ?"

    assert InFrench("0", "").solve_prompt(State(), "reasoned").startswith("Combien font 2 et 2 ?\n\nWork through it")


def test_humaneval_folds_rotate_over_all_problems():
    folds = task("humaneval").folds().values()
    assert sorted(item for fold in folds for item in fold.test) == sorted(task("humaneval").problems)
    for fold in folds:
        assert (len(fold.train), len(fold.dev), len({*fold.train, *fold.dev, *fold.test})) == (82, 41, 164)
    with pytest.raises(BadInput, match="every dev problem is a test problem"):
        task("humaneval").items("dev")


def test_humaneval_prompts_hold_the_whole_docstring_and_any_helper():
    for problem in task("humaneval").problems.values():
        docstring = problem.question.rstrip()[:-3].rpartition(problem.question.rstrip()[-3:])[2]
        assert " ".join(docstring.split()) in " ".join(problem.prompt.split())
        assert f"`{problem.entry_point}(" in problem.prompt
    assert "def poly(" in task("humaneval").problems["HumanEval/32"].prompt


def test_code_is_checked_against_the_docstring_only():
    problem = task("humaneval").problems["HumanEval/23"]
    assert programs.examples(problem.question, "strlen") == [("strlen('')", "0"), ("strlen('abc')", "3")]
    wrong = asyncio.run(problem.check(problem.parse("    return 0")))
    assert (wrong.score, wrong.feedback) == (0.5, "strlen('abc') should return 3, but it returned 0.")
    overfitted = "    return 3 if string else 0"
    assert asyncio.run(problem.check(problem.parse(overfitted))).score == 1
    assert asyncio.run(task("humaneval").grade(problem.id, overfitted)).score == 0


def test_game24_steps_are_exact_and_illegal_ones_are_dropped():
    problem = Game24Problem("0", "3 3 8 8")
    [state] = problem.apply(problem.start(), "9 - 3 = 6\n8 / 3 = 2.67 (left: 1 2)\n8/3 = 8/3\nnonsense")
    assert problem.key(state) == "8/3 3 8"
    [state] = problem.apply(state, "8 * 8 = 64\n3 - 8/3 = 1/3")
    [state] = problem.apply(state, "8 / (1/3) = 24")
    assert not problem.expandable(state)
    assert problem.answer(problem.finish(state)) == "8 / (3 - 8 / 3)"


def test_game24_check_does_not_know_the_target_unless_switched_on():
    state = State(reply="Answer: 1 + 2 + 3 + 4")
    assert asyncio.run(Game24Problem("0", "1 2 3 4").check(state)).score == 1
    assert asyncio.run(Game24Problem("0", "1 2 3 4", check_target=True).check(state)).score < 1
    assert asyncio.run(Game24Problem("0", "1 2 3 5").check(state)).score == 0


def test_crossword_steps_are_ranked_and_never_conflict():
    problem = CROSSWORD
    children = problem.apply(problem.start(), "h2. sheep (low)\nh1. crane (certain)\nh3. toolong (high)")
    assert [child.steps for child in children] == [("h1 CRANE",), ("h2 SHEEP",)]
    [state] = problem.apply(children[0], "v1. mouse (certain)\nh1. crane (high)\nh2. horse (low)")
    assert set(problem.value_prompts(state)) >= {"h1 as CRANE", "v1 as CH___"}
    assert "h3" not in " ".join(problem.value_prompts(state))
    assert asyncio.run(problem.check(state)).score == 0.2
    assert problem.answer(problem.finish(state)) == "CRANEHORSE" + "_" * 15


def test_a_step_ends_a_question_only_if_it_answers_it():
    problem = ChoiceProblem("0", "Which?", options={"A": "ant", "B": "bee"})
    ends = {step: problem.apply(problem.start(), step)[0].reply is not None for step in ENDS}
    assert ends == ENDS


@pytest.mark.parametrize("name", ["crosswords", "game24", "mmlu", "bbh"])
def test_a_value_prompt_does_not_also_ask_for_an_answer(name):
    problem = task(name).problems[task(name).items("dev")[0][0]]
    prompts = [problem.brief, *problem.value_prompts(State(("h1 CRANE",) if name == "crosswords" else ())).values()]
    assert "State your answer" in problem.prompt
    assert not [prompt for prompt in prompts if "State your answer" in prompt]


def test_copying_the_example_proposes_no_word():
    assert CROSSWORD.apply(State(), CROSSWORD.propose_prompt(State())) == []


ENDS = {"Consider (A) first.": False, "(B) bee": True, "B": True, "It stings. Answer: B": True}
