"""Files as the field publishes them, and as data frames and spreadsheets save them."""

import asyncio
import gzip
import json
import sys
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import swarmboard as sb
from swarmboard.tasks.own import formats
from swarmboard.tasks.own.columns import Layout
from tests.support.commands import bench, read_json
from tests.support.paths import MIRROR, needs
from tests.support.tasks import find_task

METALS = ["felt", "zinc", "cork", "wax"]
LISTED = "Which is a metal?\n(A) felt\n(B) zinc\n(C) cork\n(D) wax"


def saved(content, name="quiz.jsonl"):
    Path(name).write_text(content if isinstance(content, str) else "".join(f"{json.dumps(row)}\n" for row in content))
    return name


def opened(name, **layout):
    return find_task(str(name))(Layout(**layout))


def loaded(content, name="quiz.jsonl", **layout):
    return opened(saved(content, name), **layout)


def scores(task, *replies, item="0"):
    return [asyncio.run(task.grade(item, reply)).score for reply in replies]


def grader_of(task):
    return task.grader_settings[0]


@pytest.mark.parametrize(
    "cell",
    [
        "Each holds 6, so 3*6=<<3*6=18>>18 pears.\n#### 18",
        "Each holds 6. ####18\n",
        "3*6=18\nAnswer: 18",
        "Three baskets of six make $3 \\cdot 6 = \\boxed{18}$.",
        "Each of the three baskets holds six pears, which makes eighteen.\nThe answer is 18.",
    ],
)
def test_a_worked_solution_gives_its_final_answer(cell):
    task = loaded([{"question": "How many pears?", "answer": cell}])
    assert (task.labels["0"], scores(task, "Answer: 18", "Answer: 6")) == ("18", [1, 0])
    assert task.worked_reply("0").endswith("\n\nAnswer: 18")
    assert "<<" not in task.worked_reply("0")


@pytest.mark.parametrize(
    ("columns", "layout"),
    [
        ({"choices": METALS, "answer": "B"}, {}),
        ({"choices": METALS, "answer": "(b)"}, {}),
        ({"choices": METALS, "answer": "B. zinc"}, {}),
        ({"Options": METALS, "label": "Zinc"}, {}),
        ({"choices": METALS, "answer": 1}, {"label_is": "index-from-0"}),
        ({"choices": METALS, "answer": 2.0}, {"label_is": "index-from-1"}),
        ({"options": [f"{key}){text}" for key, text in zip("ABCD", METALS, strict=True)], "correct": "B"}, {}),
        ({"options": dict(zip("abcd", METALS, strict=True)), "answer": "b"}, {}),
        ({"choices": {"text": METALS, "label": ["1", "2", "3", "4"]}, "answerKey": "2"}, {"label_is": "letter"}),
        ({"choices": [{"label": k, "text": t} for k, t in zip("ABCD", METALS, strict=True)], "answer": "B"}, {}),
        ({"choices": str(METALS), "answer": "B"}, {}),
        ({"choices": str(np.array(METALS)), "answer": "B"}, {}),
        ({"choices": "felt | zinc | cork | wax", "answer": "B"}, {}),
        ({"choices": "a ) felt , b ) zinc , c ) cork , d ) wax", "answer": "b"}, {}),
        ({**dict(zip("ABCDEFGHIJ", [*METALS, *[""] * 6], strict=True)), "answer": "B"}, {}),
        ({**{f"Option {n}": text for n, text in enumerate(METALS, 1)}, "Correct Answer": "zinc"}, {}),
        ({"picks": METALS, "key": "B"}, {"choices_column": "Picks", "answer_column": "key"}),
        ({"answers": METALS, "correct_index": 1}, {"label_is": "index-from-0"}),
        ({"choices": METALS, "label": [0, 1, 0, 0]}, {}),
        ({"choices": str([*METALS, None]), "answer": "B - zinc"}, {}),
        ({"choices": str([{"key": k, "value": t} for k, t in zip("ABCD", METALS, strict=True)]), "answer": "B"}, {}),
        ({**{f"option{n}": text for n, text in enumerate(METALS, 1)}, "answer": "Option 2"}, {}),
        ({"question": {"stem": "Which is a metal?", "choices": [{"text": t} for t in METALS]}, "answerKey": "B"}, {}),
        ({"question": LISTED, "answer": "B"}, {}),
        ({"question": LISTED, "choices": METALS, "answer": "B"}, {}),
    ],
)
def test_options_are_shown_and_the_pick_is_graded(columns, layout):
    task = loaded([{"question": "Which is a metal?"} | columns], **layout)
    assert (task.problems["0"].question, task.labels["0"]) == (LISTED, "B")
    assert scores(task, "Answer: B", "Answer: zinc", "Answer: A", "Answer: (B) is wrong, so C") == [1, 1, 0, 0]


@pytest.mark.parametrize(("labels", "letters"), [([0, 1], "AB"), ([4, 1], "DA")])
def test_other_rows_show_where_indices_start(labels, letters):
    task = loaded([{"question": f"q{label}", "choices": METALS, "answer": label} for label in labels])
    assert "".join(task.labels.values()) == letters


@pytest.mark.parametrize(
    ("choices", "labels", "message"),
    [
        (METALS, [1, 3], "does not show whether its indices start at 0 or 1. Say so with --set label_is=index-from-0"),
        (METALS, [0, 0, 4], "line 3: the label '4' names none of the 4 options"),
        (METALS, ["B", "E"], "line 2: the label 'E' names none"),
        (METALS, ["iron"], "line 1: the label 'iron' is not the letter, the text or the index of an option"),
        (["3", "0", "1"], [0, 1], "does not show how its labels name their options"),
        (["B", "A"], ["A"], "label_is=letter or --set label_is=text"),
        (["felt"], ["A"], "line 1: two or more options cannot be read from 'choices'"),
    ],
)
def test_labels_that_name_no_one_option_are_refused(choices, labels, message):
    with pytest.raises(sb.BadInput, match=message):
        loaded([{"question": "q", "choices": choices, "answer": label} for label in labels])


def test_options_go_on_past_z():
    task = loaded([{"question": "q", "choices": [f"intent {n}" for n in range(77)], "answer": "intent 30"}])
    assert "\n(AE) intent 30\n" in task.problems["0"].prompt
    assert scores(task, "Answer: AE", "It fits.\n**(AE)**", "Answer: intent 30", "Answer: A") == [1, 1, 1, 0]


def test_a_right_answer_beside_wrong_ones_has_no_fixed_place():
    rows = [{"Question": f"q{n}", "Correct Answer": "zinc", "Incorrect Answer 1": "felt"} for n in range(20)]
    task = loaded(rows)
    assert set(task.labels.values()) == {"A", "B"}
    assert all(problem.options[task.labels[item]] == "zinc" for item, problem in task.problems.items())


@pytest.mark.parametrize(
    "others",
    [{"a": 7, "b": 3}, {"answer1": "one", "answer2": "i"}, {"options": ""}, {"context": ["x"]}, {"test": "assertions"}],
)
def test_columns_that_are_not_what_their_names_suggest_are_ignored(others):
    task = loaded([{"question": "What is 7 mod 3?", "answer": "one" if "answer1" in others else 1} | others])
    assert task.problems["0"].question == "What is 7 mod 3?"
    assert f"Columns ignored: {', '.join(map(repr, others))}." in task.how_it_was_read


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("1,000, 2,000, 3,000", ["1,000", "2,000", "3,000"]),
        ("A) Vitamin B. B) Vitamin C. C) Iron", ["Vitamin B.", "Vitamin C.", "Iron"]),
        ("A. Lincoln|B. Obama|G. Bush", ["A. Lincoln", "B. Obama", "G. Bush"]),
    ],
)
def test_options_in_one_cell_are_not_split_within(cell, options):
    assert list(loaded([{"question": "q", "choices": cell, "answer": "B"}]).problems["0"].options.values()) == options


def test_a_function_gets_a_files_options_and_advice_through_its_decorator():
    def rows():
        return [{"question": "Which is a metal?", "choices": METALS, "answer": 1}]

    with pytest.raises(sb.BadInput, match=r"Say so with @sb.task\(label_is='index-from-0'\)"):
        sb.task(rows)()
    with pytest.raises(sb.BadInput, match="Did you mean 'grader'"):
        sb.task(rows, gradr="text")
    assert sb.task(rows, label_is="index-from-0")().labels == {"0": "B"}
    assert sb.task(rows, score=lambda answer, label: 1)().problems["0"].question == LISTED


@pytest.mark.parametrize("question", ["problem", "Prompt", "input"])
@pytest.mark.parametrize("answer", ["answer", "target", "LABEL", "Ground Truth"])
def test_the_usual_names_work_and_a_solution_stays_out_of_the_prompt(question, answer):
    task = loaded(f"{question},solution,{answer}\nWhat is 2 + 2?,Count on twice.,4\n", "quiz.csv")
    assert (task.problems["0"].question, task.labels["0"]) == ("What is 2 + 2?", "4")
    assert task.worked_reply("0") == "Count on twice.\n\nAnswer: 4"


def test_a_passage_goes_before_its_question_unless_it_is_left_out():
    rows = [{"Body": "Ann has 3 pens.", "Question": "How many has she?", "Answer": 3.0}]
    assert loaded(rows).problems["0"].question == "Ann has 3 pens.\n\nHow many has she?"
    assert loaded(rows, context_column=None).problems["0"].question == "How many has she?"


@pytest.mark.parametrize(
    ("header", "layout", "message"),
    [
        ("solution,answer", {}, "'question' is missing. .* add --set question_column=NAME"),
        ("problem,prompt,answer", {}, "could be in the column 'problem' or 'prompt'"),
        ("question,target,label", {}, "--set answer_column=NAME"),
        ("question,answer", {"group_column": "topic"}, "there is no column 'topic', which group_column names"),
        ("question,answer", {"grader": "choice"}, "has no options"),
        ("question,answer", {"grader": "code"}, "the column 'test' is missing"),
    ],
)
def test_columns_that_cannot_be_told_are_refused(header, layout, message):
    with pytest.raises(sb.BadInput, match=message):
        loaded(f"{header}\n{','.join('1' for _ in header.split(','))}\n", "quiz.csv", **layout)


def test_an_empty_column_of_questions_is_called_empty():
    with pytest.raises(sb.BadInput, match="the column 'problem' is empty"):
        loaded("problem,answer\n,1\n", "quiz.csv")


@pytest.mark.parametrize(
    ("labels", "grader"),
    [
        (["042", "7"], "number"),
        (["1,000", "-2.5", "$3"], "number"),
        (["007", "A12"], "text"),
        (["007", "2.5"], "text"),
        (["2,3", "4"], "text"),
        (["\\frac{1}{2}", "4"], "math"),
        (["3/4", "x^2", "Evelyn"], "math"),
        (["C:\\temp", "Lima", "x^2"], "text"),
    ],
)
def test_auto_picks_the_grader_from_the_labels(labels, grader):
    assert grader_of(loaded([{"question": label, "answer": label} for label in labels])) == grader


def test_zeros_pad_a_whole_number_but_belong_to_a_code():
    numbers = loaded("question,answer\na,042\nb,42\n", "quiz.csv")
    assert scores(numbers, "\\boxed{42}", "Answer: 420") + scores(numbers, "\\boxed{042}", item="1") == [1, 0, 1]
    codes = loaded("question,answer\na,007\nb,B12\n", "quiz.csv")
    assert scores(codes, "Answer: 7", "Answer: 007", "Answer: His number is known to be 7.") == [0, 1, 0]


@pytest.mark.parametrize("kind", [list, tuple, set, np.array, json.dumps, lambda names: list(np.array(names))])
@pytest.mark.parametrize("name", ["quiz.csv", "quiz.xlsx"])
def test_any_of_several_answers_is_right_however_a_data_frame_saved_them(kind, name):
    frame = pd.DataFrame({"question": ["q", "r"], "answer": [kind(["New York", "NYC", "St. John's, NL"]), "Lima"]})
    frame.to_csv(name) if name.endswith("csv") else frame.to_excel(name)
    replies = ("Answer: nyc", "Answer: New York", "Answer: St. John's, NL", "Answer: York")
    assert scores(opened(name), *replies) == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("cells", "layout", "accepted"),
    [
        ([[1, 2], 3], {}, True),
        ([{"text": ["1", "2"], "answer_start": [5, 9]}], {}, True),
        (["[1 2]", "[3 4]"], {}, True),
        (["[1, 2]", "[3]"], {}, True),
        (["[1, 2]", "[3, 4]"], {"answer_lists": True}, True),
        (["1|2"], {"answer_separator": "|"}, True),
        (["[1, 2]", "[3, 4]"], {}, False),
        (["[1, 2]", "[3]"], {"answer_lists": False}, False),
    ],
)
def test_a_list_of_numbers_is_several_answers_only_where_the_file_shows_it(cells, layout, accepted):
    task = loaded([{"question": str(cell), "answer": cell} for cell in cells], **layout)
    assert scores(task, "Answer: 2", "Answer: 5") == [accepted, 0]
    assert accepted or scores(task, "Answer: [1, 2]") == [1]


def test_a_comma_may_be_a_list_or_a_decimal_mark():
    task = loaded("question;answer\na;2,3\nb;4\n", "quiz.csv")
    assert task.labels["0"] == "2,3"
    assert scores(task, "Answer: 2,3", "Answer: 2, 3", "Answer: 2.3", "Answer: 23") == [1, 1, 1, 0]


FRAME = pd.DataFrame({"ID": [7, 8, 9], "Question": ["a", "b, c", "d"], "Answer": ["007", "None", "0.1"]})
WRITERS = {
    "a.parquet": FRAME.to_parquet,
    "indexed.parquet": FRAME.set_index("ID").to_parquet,
    "a.xlsx": FRAME.to_excel,
    "lower.xlsx": lambda name: FRAME.to_excel(name, startrow=3, startcol=2, index=False),
    "a.csv.gz": FRAME.to_csv,
    "a.jsonl.gz": lambda name: FRAME.to_json(name, orient="records", lines=True),
    "lines.json": lambda name: FRAME.to_json(name, orient="records", lines=True),
    **{
        f"{orient}.json": lambda name, orient=orient: FRAME.to_json(name, orient=orient, indent=1)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lists.json": lambda name: Path(name).write_text(json.dumps(FRAME.to_dict("list"))),
    "within.json": lambda name: Path(name).write_text(json.dumps({"v": 1, "examples": FRAME.to_dict("records")})),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_task(name):
    WRITERS[name](name)
    task = opened(name)
    assert task.name == name.partition(".")[0]
    assert [(item, each.question, task.labels[item]) for item, each in task.problems.items()] == [
        ("7", "a", "007"),
        ("8", "b, c", "None"),
        ("9", "d", "0.1"),
    ]


def test_parquet_keeps_lists_and_numbers_as_they_were_meant():
    columns = {"question": ["a", "b"], "choices": [METALS, METALS], "answer": [0, 1], "id": pd.array([5, None])}
    pd.DataFrame(columns).to_parquet("a.parquet")
    assert opened("a.parquet").labels == {"5": "A", "1": "B"}
    pd.DataFrame({"question": ["a"], "answer": np.array([0.1], "float32")}).to_parquet("a.parquet")
    assert opened("a.parquet").labels == {"0": "0.1"}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for *cells, shown in rows:
            sheet.append(cells)
            sheet.cell(sheet.max_row, 2).number_format = shown or sheet.cell(sheet.max_row, 2).number_format
    book.save("quiz.xlsx")
    return "quiz.xlsx"


def test_a_workbooks_cells_are_read_as_they_are_shown(capsys):
    cells = [
        (0.25, "0%"),
        (7, "000"),
        (0.1 + 0.2, ""),
        (1000, "#,##0"),
        (1 / 3, "# ?/?"),
        (True, ""),
        (1, ""),
        (datetime(2026, 3, 4), ""),
    ]
    rows = [("My quiz", ""), ("question", "answer", ""), *((f"q{n}", *cell) for n, cell in enumerate(cells))]
    labels = opened(workbook(quiz=rows)).labels
    assert list(labels.values()) == ["25%", "007", "0.3", "1000", "1/3", "True", "1", "2026-03-04"]
    assert "the column 'answer' has a date in row 10. If a fraction" in capsys.readouterr().err


def test_a_passage_that_is_merged_beside_its_questions_goes_before_each():
    book = openpyxl.Workbook()
    for row in (["Reading test"], ["passage", "question", "answer"], ["Ann has 3.", "Who?", "Ann"], [None, "What?", 3]):
        book.active.append(row)
    for cells in ("A1:C1", "A3:A4"):
        book.active.merge_cells(cells)
    book.save("quiz.xlsx")
    assert opened("quiz.xlsx").problems["1"].question == "Ann has 3.\n\nWhat?"


def test_one_of_several_sheets_must_be_named():
    name = workbook(**{sheet: [("question", "answer", ""), ("q", sheet, "")] for sheet in ("Easy", "Hard")})
    with pytest.raises(sb.BadInput, match=r"the sheets 'Easy', 'Hard'\. Choose with --set sheet=NAME"):
        opened(name)
    assert opened(name, sheet="hard").labels == {"0": "Hard"}


def test_a_compressed_file_is_limited_by_what_it_holds(monkeypatch):
    monkeypatch.setattr(formats, "LIMIT_MB", 1)
    Path("a.jsonl.gz").write_bytes(gzip.compress(b" " * 2**21))
    with ZipFile("a.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", b" " * 2**21)
    pd.DataFrame({"question": [f"{n} {'a' * 2**11}" for n in range(2**10)], "answer": 1}).to_parquet("a.parquet")
    for name in ("a.jsonl.gz", "a.xlsx", "a.parquet"):
        with pytest.raises(sb.BadInput, match="holds more than the limit of 1 MB"):
            opened(name)


@pytest.mark.parametrize(
    ("file", "grader", "rows"),
    [
        ("gsm8k/test.jsonl", "number", 1319),
        ("svamp/SVAMP.json", "number", 1000),
        ("aqua/test.json", "choice", 254),
        ("math500/math500.jsonl", "math", 500),
        ("aime/aime24.json", "number", 30),
        ("bbh/bbh/snarks.json", "text", 178),
        ("bbh/bbh/date_understanding.json", "choice", 250),
    ],
)
def test_published_files_work_as_they_are(file, grader, rows):
    task = opened(needs(MIRROR / file))
    assert (grader_of(task), len(task.problems)) == (grader, rows)
    assert asyncio.run(task.ungradable(list(task.problems))) == {}


def test_a_run_says_how_it_read_the_file_and_names_bad_labels_before_any_request(run, server, capsys):
    rows = [{"problem": f"q{n}", "answer": n or "unknown", "gruop": "x"} for n in range(3)]
    server.script = lambda body: print("A request.", file=sys.stderr) or "Answer: 1"
    run(task=saved(rows), split="full", set={"grader": "number"})
    before = capsys.readouterr().err.partition("A request.")[0]
    assert "Grader: number. Columns used: question from 'problem'; answer from 'answer'." in before
    assert "Columns ignored: 'gruop'. If 'gruop' holds the group, add --set group_column=gruop." in before
    assert "1 of 3 item(s) of quiz cannot be graded properly:\n- item 0: the number grader can read no answer" in before


def test_a_file_that_could_mostly_not_be_solved_is_refused(run, server):
    with pytest.raises(sb.BadInput, match=r"(?s)1 of 1 item.*choose another grader"):
        run(task=saved([{"question": "Write two lines.", "answer": "One line,\nand another."}]))
    assert server.requests == []


def test_show_prints_one_items_prompt_and_label():
    name = saved([{"id": "metal", "question": "Which is a metal?\x1b", "choices": METALS, "answer": "zinc"}])
    result = bench("data", "--show", name)
    assert "item metal\nWhich is a metal? \n(A) felt\n(B) zinc" in result.stdout
    assert result.stdout.endswith("--- Label\nB\n")
    assert "Grader: choice" in result.stderr
    as_text = bench("data", "--show", name, "--set", "grader=text", "--item", "METAL", "--json")
    assert json.loads(as_text.stdout)["label"] == "zinc"
    assert [bench("data", *flags).exit_code for flags in (["--item", "1"], ["--show", name, "--task", "bbh"])] == [2, 2]


def test_options_that_are_not_set_are_not_stored_and_another_grader_gets_another_table(run):
    name = saved([{"question": "What is 1?", "answer": 1}])
    run(task=name)
    assert read_json("run.json")["task_options"] == {}
    run(task=name, system="cot", set={"grader": "math"})
    assert bench("compare", "io", "cot").exit_code == 2


def test_a_users_task_may_keep_a_name_that_became_built_in(run):
    @sb.task
    def svamp():
        return [("What is 1?", 1)]

    assert [run(task=task)["task"][0] for task in (svamp, saved("question,answer\na,1", "gsm8k.csv"))] == [
        "svamp",
        "gsm8k",
    ]
    needs(MIRROR / "svamp")
    result = bench("replay", "results/svamp", "--grade-only", "--out", "again")
    assert (result.exit_code, "Pass its own task with --task" in result.stderr) == (2, True)
