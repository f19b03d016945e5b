import asyncio
import csv
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import swarmboard as sb
from swarmboard.harness.planning.registry import find_tasks
from swarmboard.tasks.grading.free_text import FENCE
from swarmboard.tasks.own import formats
from swarmboard.tasks.own.splits import hash_fold
from tests.support.commands import bench, read_json
from tests.support.paths import ROOT
from tests.support.planted import SMALL_SWARM
from tests.support.scripted import prompt_of
from tests.support.tasks import find_task

EXAMPLES = ROOT / "examples"
QUESTION = sb.Question("1", "How many apples are left?")
TINY_SWARM = {"steps": 1, "train_items": 2, "dev_items": 2, **SMALL_SWARM}


def saved(text, name="quiz.csv"):
    Path(name).write_bytes(text.encode())
    return name


def loaded(text, name="quiz.csv"):
    return find_task(saved(text, name))()


def rows_of(task):
    return [(item, problem.question, task.labels[item]) for item, problem in task.problems.items()]


def score(reply, label, **arguments):
    task = sb.task(lambda: [("What is it?", label)], **arguments)()
    return asyncio.run(task.grade("0", reply)).score


def oracle(task):
    def reply(body):
        [label] = {task.labels[item] for item, each in task.problems.items() if each.question in prompt_of(body)}
        return "sure" if "sure, likely" in prompt_of(body) else f"Let me see.\n**Answer:** {str(label).upper()}."

    return reply


@pytest.mark.parametrize("example", ["clocks.py", "questions.csv"])
def test_the_examples_work_with_plain_and_learning_systems(run, server, example):
    path = str(EXAMPLES / example)
    server.script = oracle(find_task(path)())
    board = run(task=path, system="io,cot,gptswarm", set=TINY_SWARM, limit=4)
    assert list(board["median"]) == [1, 1, 1]
    assert set(board["task"]) == {Path(example).stem}
    assert len(Path(path).read_text().splitlines()) < 40


def test_a_functions_parameters_are_options(run, server):
    board = run(task=str(EXAMPLES / "clocks.py"), set={"moves": "4", "count": "5"}, split="full")
    assert board["items"][0] == 5
    assert all(prompt.count(", then ") == 3 and "from 1 to 12" in prompt for prompt in server.prompts)


def test_full_is_every_row_and_refused_to_a_learner(run):
    path = str(EXAMPLES / "questions.csv")
    assert run(task=path, split="full")["items"][0] == 12
    with pytest.raises(sb.BadInput, match="learns from"):
        run(task=path, split="full", system="gptswarm")


def test_bench_score_takes_a_file():
    replies = {"metres": "Answer: 1000.0", "padded": "7", "nothing": "", "classes": "The answer is `c++`."}
    saved("\n".join(json.dumps({"item": item, "output": text}) for item, text in replies.items()), "replies.jsonl")
    result = bench("score", "--task", EXAMPLES / "questions.csv", "replies.jsonl", "--json")
    verdicts = [(each["answer"], each["score"]) for each in map(json.loads, result.stdout.splitlines())]
    assert verdicts == [("1000", 1), ("7", 0), (None, 0), ("c++", 1)]


def test_a_changed_split_is_another_run_and_a_resaved_file_is_not(run):
    text = "question,answer,split\na,1,test\nb,1,train\nc,1,dev\n"
    for version in (text, text.replace(",", ";").replace("\n", "\r\n")):
        run(task=saved(version))
    assert read_json("run.json")["task"] == "quiz"
    run(task=saved("question,answer,split\na,1,test\nb,1,dev\nc,1,train\n"))
    assert len(list(Path("results").rglob("run.json"))) == 2


def test_a_file_named_as_a_built_in_task_keeps_its_suffix():
    assert loaded("question,answer\na,1", "MMLU.CSV").name == "mmlu.csv"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'question,answer\n"Who, then?",007\nWhat?,None'),
        ("a.CSV", '\ufeffsep=;\r\n Question ;ANSWER;Notes\r\nWho, then?;="007";x\r\n;;\r\nWhat?;None;\r\n'),
        ("a.csv", 'My "quiz, answer key\n\nquestion, answer,,\n "Who, then?" , 007,,\n\nWhat?, None,,a note\n'),
        ("a.csv", 'question,answer\n"Who, then?",007,\nquestion,answer\nWhat?,None\n'),
        ("a.csv", "| question | answer |\n|---|---|\n| Who, then? | 007 |\n| What? | None |\n"),
        ("a.csv", 'sep=":"\n"question":"answer"\n"Who, then?":"007"\n"What?":"None"\n'),
        ("a.csv", 'sep= \nnotes question answer\n "Who, then?" 007\nx What? None\n'),
        ("a.tsv", "answer\tquestion\r007\tWho, then?\rNone\tWhat?\r"),
        (
            "a.ndjson",
            '{"Question": "Who, then?", "answer": "007"},\n\n// more\n{"question": "What?", "answer": "None"}',
        ),
    ],
)
def test_files_as_people_save_them(name, text):
    assert rows_of(loaded(text, name)) == [("0", "Who, then?", "007"), ("1", "What?", "None")]


def test_quotes_and_line_breaks_in_cells():
    task = loaded('question,answer\n"Say ""hi""\r\ntwice",a\n"Up" is by whom?,b\nIs 5" long?,c\n')
    assert [row[1] for row in rows_of(task)] == ['Say "hi"\ntwice', '"Up" is by whom?', 'Is 5" long?']


@pytest.mark.parametrize(
    ("cell", "question"),
    [
        ('\t"a, b"\u00a0', "a, b"),
        (' "a,\nb" ', "a,\nb"),
        ('="1,000"', "1,000"),
        ('"=""007"""', '="007"'),
        ('="a" & b', '="a" & b'),
        ('""a', '""a'),
        ('"Up" or "Down"?', '"Up" or "Down"?'),
        ('"a, ""b"" , ""c"" d"', 'a, "b" , "c" d'),
        ('"a\n ""b"" c"', 'a\n "b" c'),
        ("a\0b\fc\u2028d\\", "a\0b\fc\u2028d\\"),
    ],
    ids=ascii,
)
def test_cells_that_are_easy_to_misread(cell, question):
    assert rows_of(loaded(f"question,answer\n{cell},1\nNext?,2")) == [("0", question, "1"), ("1", "Next?", "2")]


def test_a_long_cell_is_read_and_the_csv_modules_limit_is_put_back():
    limit = csv.field_size_limit()
    assert len(loaded(f"question,answer\n{'a' * 2 * limit},1").problems["0"].question) == 2 * limit
    with pytest.raises(sb.BadInput):
        loaded('question,answer\n"a,1')
    assert csv.field_size_limit() == limit


def test_json_numbers_keep_their_text():
    task = loaded('{"id": 7, "question": "a", "answer": 1.10000000000000000001}', "a.jsonl")
    assert rows_of(task) == [("7", "a", "1.10000000000000000001")]


@pytest.mark.parametrize(
    ("answers", "values"),
    [
        ("3,5 1.234,5 1,234 1.000 1,2,3", "3.5 1234.5 1.234 1000 1,2,3"),
        ("3.5 1,000 0.125", "3.5 1,000 0.125"),
    ],
)
def test_decimal_marks_in_a_semicolon_file(answers, values):
    task = loaded("question;answer\n" + "".join(f"q;{answer}\n" for answer in answers.split()))
    assert list(task.labels.values()) == answers.split()
    for replies in (answers, values):
        assert all(asyncio.run(task.grade(str(row), text)).score for row, text in enumerate(replies.split()))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'Quiz\nquestion,answer\n"a\nb",1\nWho, then?,2\n', "a.csv, line 5: 3 cells"),
        ("a.csv", "question,answer,notes\na,1,\nWho, then?,2,\n", "line 3: 4 cells"),
        ("a.csv", 'question,answer\n"a,1\n"b",2\n', "line 2: a quote is not closed"),
        ("a.csv", 'Quiz\nquestion,answer\n"a\nb",1\n\nc, "2\nd,3\n', "line 6: a quote is not closed"),
        ("a.csv", 'question,answer\n"Say "hi"",1\n', "line 2: a quote is not closed"),
        ("a.csv", 'question,answer\n"Up, Down" is by whom?,1\n', "line 2: a quote is not closed"),
        ("a.csv", "question,answer\na,1\n ,2\n", "line 3: the question is empty"),
        ("a.csv", "question,answer\na\n", "line 2: the answer is empty"),
        ("a.csv", "id,question,answer\nx,a,1\nx,b,2\n", "line 3: duplicate id 'x', first used on line 2"),
        ("a.csv", "question,answer,Answer\na,1,2\n", "line 1: the column 'answer' occurs twice"),
        ("a.csv", "Quiz\nquestion;lable\na;1\n", "line 2: the column 'answer' is missing"),
        ("a.csv", "question,answer,split\na,1,later\n", "line 2: the split 'later'"),
        ("a.csv", "question;answer\na;1\nb;1,234\n", "line 3: the answer 1,234 is ambiguous"),
        ("a.csv", "question,answer\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", '\n{"question": "a", "answer": null}', "line 2: the answer is null"),
        ("a.jsonl", '{"question": "a", "answer": [[1]]}', "line 1: the answer must be text, a number or a list"),
        ("a.jsonl", '{"question": "a", "answer": 1, "answer": 2}', "occurs twice"),
        ("a.jsonl", '{"question": "a", "answer": 007}', "line 1, column 30: this is not valid JSON"),
        ("a.jsonl", '[{"question": "a",\n"answer": 1}', "line 2, column 13: this is not valid JSON"),
        ("a.jsonl", '{"id": "a\\ud83d", "question": "a", "answer": 1}', "its id holds a broken Unicode character"),
        ("a.json", "[]", "no rows"),
        ("a.xlsx", "PK", "cannot be read as a workbook"),
        ("a.parquet", "PAR1", "cannot be read as a Parquet file"),
        ("a.jsonl.gz", "{}", "cannot be decompressed"),
        ("a.numbers", "", "must end in .py, .csv"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(name, text, message):
    result = bench("score", "--task", saved(text, name), "replies.jsonl")
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_file_over_the_limit_is_refused():
    with Path("big.csv").open("wb") as file:
        file.truncate(formats.LIMIT_MB * 2**20 + 1)
    with pytest.raises(sb.BadInput, match="limit of 64 MB"):
        find_task("big.csv")()


def splits_of(texts):
    problems = [sb.Question(str(n), text) for n, text in enumerate(texts)]
    return {name: {texts[int(item)] for item in items} for name, items in vars(hash_fold(problems, {})).items()}


def test_the_hash_never_changes():
    assert {name: len(found) for name, found in splits_of([f"q{n}" for n in range(1000)]).items()} == {
        "train": 284,
        "dev": 183,
        "test": 533,
    }


@given(st.lists(st.integers(0, 999), max_size=20), st.randoms())
def test_adding_and_reordering_rows_moves_no_other(numbers, random):
    before = [f"Question {n}" for n in range(30)]
    after = before + [f"Question {n}" for n in numbers]
    random.shuffle(after)
    assert {name: found & set(before) for name, found in splits_of(after).items()} == splits_of(before)


@given(st.sets(st.text("abc", min_size=1), min_size=1, max_size=6))
def test_tiny_files_fill_what_splits_they_can_and_keep_copies_together(texts):
    splits = splits_of([*texts, *(f" {text.upper()}" for text in texts)])
    assert splits["test"]
    assert sum(map(bool, splits.values())) == min(len(texts), 3)
    assert sum(len({text.strip().lower() for text in found}) for found in splits.values()) == len(texts)


def test_split_and_group_columns():
    task = loaded("question,answer,split,group\na,1,Training,x\nb,1,TEST,X\nA,1,,\nc,1,test,\n")
    assert {name: sorted(items) for name, items in vars(task.folds()[0]).items()} == {
        "train": ["0", "2"],
        "dev": [],
        "test": ["1", "3"],
    }
    assert [problem.group for problem in task.problems.values()] == ["x", "x", None, None]


@pytest.mark.parametrize(
    ("label", "answers"),
    [
        ("New York", ["new  york", '"New York".', "**New York**", "*New York*", "New York. It is the largest."]),
        ("1,000", ["1000.0", "1e3", "$1,000.00", "1 000", "+1000", r"$1{,}000$", r"\(\text{1000}\)"]),
        ("B", ["(B)", "b)", "(b)."]),
        ("0", ["-0", "0.00", "-0e5"]),
        ("-5", ["\u22125", "-5.0"]),
        ("x + 1", ["x+1", "$x + 1$"]),
        ("1/2", [r"\frac{1}{2}"]),
        ("42", ["42 apples", "42, because 6 * 7", "\uff14\uff12"]),
    ],
)
def test_equal_answers_are_one_vote(label, answers):
    assert {QUESTION.answer(f"Answer: {answer}") for answer in answers} == {QUESTION.answer(label)}
    assert all(score(f"Answer: {answer}", label) == 1 for answer in answers)


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        *((answer, "42") for answer in ("42 km/h", "42kg", "42%", "42 square metres", "6 * 7 = 42", "x = 42")),
        ("5", "5 km"),
        ("5.0 KM", "5km"),
        ("3,5", "3.5"),
        ("(B) Lima", "B"),
        ("the Nile", "Nile"),
    ],
)
def test_what_a_person_would_also_accept(answer, label):
    assert score(f"Answer: {answer}", label) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *(("42", other) for other in ("42 million", "42 or 43", "42 or so", "42k", "42!", "4 2", "42 pi", "not 42")),
        ("1.5", "15"),
        ("1,5", "15"),
        ("C", "C++"),
        ("C", "C#"),
        ("A", "A*"),
        ("-5", "5"),
        ("5 km", "5 miles"),
        ("A", "(A) or (B)"),
        ("1" + "0" * 40, "1" + "0" * 39 + "1"),
    ],
)
def test_different_answers(one, other):
    assert score(f"Answer: {one}", other) == score(f"Answer: {other}", one) == 0


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: 3\nNo, wait. The answer is **4**.", "4"),
        ("Answer: 4\n\nThis answer is correct.", "4"),
        ("**Final answer:**\n```\n4\n```", "4"),
        ("So we get $\\boxed{\\text{4}}$ in all.", "4"),
        ("Answer: Most Wanted", "most wanted"),
        ("Two and two make four, so:\n\n4", "4"),
        ("None", "none"),
        ("Let me think.\nThere are many ways to go about this one.", None),
        ("**Answer:**", None),
        (" \n", None),
    ],
)
def test_finding_the_answer(reply, answer):
    assert QUESTION.answer(reply) == answer


@given(st.text("aB1 .,-+*_$`'\"()\\{}%!e0", min_size=1, max_size=8).filter(str.strip))
def test_a_reply_that_states_the_label_is_right(label):
    assume(not re.fullmatch(FENCE, label.strip()))  # alone, it is the opening of a block that was cut off
    assert score(f"Answer: {label}", label) == 1


@given(st.decimals(-(10**12), 10**12, places=3))
def test_spellings_of_a_number_are_one_answer(number):
    assert len({QUESTION.answer(format(number, spec)) for spec in ("f", ",f", ".5f", "e")}) == 1


@pytest.mark.parametrize(
    "piece", ["Answer:", "answer is not ", "\\boxed{", "1", "1,000", "*", " ", "\n", "a ", "\\frac{", "'", "1 a", "{}"]
)
def test_parsing_is_linear(piece):
    started = time.process_time()
    for opening in ("", "Answer: ", "Answer: 1 ", "\\boxed{"):
        assert score(opening + piece * (50_000 // len(piece)) + "?", "label") == 0
    assert time.process_time() - started < 5


def test_only_a_stated_answer_ends_a_search():
    start = QUESTION.start()
    assert QUESTION.expandable(QUESTION.apply(start, "Count them first.")[0])
    assert QUESTION.key(QUESTION.apply(start, "So the answer is 4.")[0]) == "4"


def test_a_scorer_gets_the_answer_as_written_and_the_label_as_given():
    async def share(answer, label):
        return 1 / len(label) if answer in label else 0

    assert score("Answer: **Oslo**.", ["Oslo", "Bergen"], score=share) == 0.5
    assert score("Answer: oslo", "Oslo", score=lambda answer, label: answer == label) == 0


@pytest.mark.parametrize("value", [2, -0.1, float("nan"), None, "1"])
def test_a_score_outside_the_range_is_refused(value):
    with pytest.raises(sb.BadInput, match="item 0: the score must be a number from 0 to 1"):
        score("4", "4", score=lambda answer, label: value)


def test_another_scorer_or_form_is_another_run(run):
    for arguments in ({}, {}, {"form": "a digit"}, {"score": str.__eq__}, {"score": str.__ne__}):
        run(task=sb.task(**arguments)(lambda: [("What is 0+1?", "1")]))
    assert len(list(Path("results").rglob("run.json"))) == 4


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda: [], "no rows"),
        (lambda: None, "returned None"),
        (lambda: ["ab"], "row 0: 'ab' is not a dict"),
        (lambda: [("a", 1), {"question": "b"}], "row 1: the column 'answer' is missing"),
        (lambda: [("a", float("nan"))], "row 0: the answer is null"),
        (lambda size: [], "give 'size' a default"),
        ("name", "decorates a function"),
    ],
)
def test_mistakes_in_a_function(function, message):
    with pytest.raises(sb.BadInput, match=message):
        sb.task(function)()


def test_a_subclass_needs_only_problems_and_labels(run):
    source = """
from __future__ import annotations
from swarmboard import *

class Ones(Task):
    def __init__(self, count: int = 9):
        self.problems = {str(n): Question(str(n), f"What is {n} to the power 0?") for n in range(count)}
        self.labels = dict.fromkeys(self.problems, 1.0)
"""
    assert [task.name for task in find_tasks(saved(source, "mine.py"))] == ["ones"]
    board = run(task="mine.py", set={"count": "4"}, split="full")
    assert (board["items"][0], board["median"][0]) == (4, 1)
    with pytest.raises(sb.BadInput, match="defines no task"):
        find_tasks(saved("from swarmboard import Task", "empty.py"))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((None, {}), "must set self.problems"),
        (({}, {}), "has no problems"),
        (({1: QUESTION}, {1: 4}), "ids must be strings"),
        (({"1": "What?"}, {"1": 4}), "must be an sb.Question"),
        (({"2": QUESTION}, {"2": 4}), "has the id '1'"),
        (({"1": QUESTION}, {1: 4}), "label is missing"),
        (({"1": QUESTION}, {"1": object()}), "no run could resume"),
    ],
)
def test_mistakes_in_a_subclass(data, message):
    @dataclass
    class Mine(sb.Task):
        problems: dict
        labels: dict

    with pytest.raises(sb.BadInput, match=message):
        Mine(*data)


def test_a_set_in_a_label_has_one_digest_in_every_process():
    code = "from swarmboard.harness.util.hashing import digest; print(digest({'any': set('abcdefgh')}))"
    digests = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"
    }
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("item", "reply", "right"),
    [
        ("peru", "The capital of Peru is Lima.", True),
        ("peru", "It is Lima.", True),
        ("peru", "The capital of Peru is not Lima.", False),
        ("peru", "The capital of Chile is Lima.", False),
        ("peru", "The capital of Peru is Cusco or Lima.", False),
        ("legs", "Three spiders have 24 legs.", True),
        ("frost", "The temperature is -5 degrees.", True),
        ("frost", "The temperature is 5.", False),
        ("dozen", "There are 30.5 eggs.", False),
        ("frost", "The temperature is -5.8 degrees.", False),
        ("classes", 'The language that began as "C with Classes" is C++.', True),
    ],
)
def test_a_sentence_that_restates_the_question_counts_by_its_end(item, reply, right):
    questions = find_task(str(ROOT / "examples/questions.csv"))()
    assert asyncio.run(questions.grade(item, reply)).score == right
