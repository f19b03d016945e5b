"""Choosing the grader for a user's table, and reading each row's label in the form that this grader needs."""

import re
from collections.abc import Sequence
from statistics import median
from typing import Literal

from swarmboard.harness.errors import BadInput
from swarmboard.harness.search import paragraphs
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.names import existing
from swarmboard.tasks.grading import programs
from swarmboard.tasks.grading.choices import with_options
from swarmboard.tasks.grading.code import CodeGrader, first_call, runnable
from swarmboard.tasks.grading.free_text import FORM
from swarmboard.tasks.grading.graders import ChoiceGrader, Grader, MathGrader, NumberGrader, TextGrader
from swarmboard.tasks.grading.judge import JudgeGrader
from swarmboard.tasks.grading.numbers import AMBIGUOUS, BY_DECIMAL_MARK
from swarmboard.tasks.own import multiple_choice
from swarmboard.tasks.own.cells import text_of
from swarmboard.tasks.own.columns import AUTO
from swarmboard.tasks.own.labels import answers_in, as_structure, lists_several, split_solution
from swarmboard.tasks.own.multiple_choice import Options
from swarmboard.tasks.own.reading import Reading

Labels = Sequence[Sequence[str]]
"""The answers that each row accepts."""
NUMBER = re.compile(
    r"[-+\u2212]?[$\u20ac\u00a3]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d\d?)?"
)
FORMULA = re.compile(
    r"\\(?:[dt]?frac|sqrt|pi|infty|circ|left|text|cdot|times|pm|begin|cup|[lg]eq?|sin|cos|tan|log|ln|binom)(?![a-z])"
    r"|[\w)}]\^|[\u221a\u03c0]|sqrt\(|^-?\d+/\d+$|\b\d+[a-z] ?[-+=] ?\d"
)
RUBRIC_LIMIT_MB = 1
SENTENCE_WORDS = 8
"""Labels that typically have more words than this are seldom matched word for word."""


def choose_grader(reading: Reading, form: str | None = None) -> Grader:
    """Return the grader that the user has named or that suits the table, and give the rows their labels for it.

    Args:
        reading: The table that is being read.
        form: The form that the prompt is to ask for, in place of the grader's own.
    """
    name, columns = reading.layout.grader, reading.columns
    if name == "code" or (name == AUTO and _has_asserts(reading, columns.find("tests"))):
        return _code(reading)
    needs_judge = reading.layout.rubric_file or (columns.find("rubric") and not columns.find("answer"))
    if name == "judge" or (name == AUTO and needs_judge):
        return _judge(reading, form)
    labels = _labels(reading, columns.require("answer"))
    options = show_options(reading, labels) or (None if form and name == AUTO else _in_questions(reading, labels))
    if options and name in (AUTO, "choice"):
        reading.update(label=list(map(_one_or_list, _letters(reading, labels, options))))
        reading.update(options=[each.wordings for each in options])
        return ChoiceGrader(form=form)
    if name == "choice":
        raise BadInput(f"{reading.table.source} has no options. Name their column with --set choices_column=NAME.")
    return _short_answer(reading, labels, form or FORM)


def _labels(reading: Reading, column: str, *, whole: bool = False) -> Labels:
    """Read the answers that each row accepts. A worked solution gives its final answer, unless it is wanted `whole`."""
    cells, layout, remark = reading.table.column(column), reading.layout, reading.remarks.append
    numbers_too, labels, workings = lists_several(cells), [], []
    for place, cell in zip(reading.places, cells, strict=True):
        listed = answers_in(cell, lists=layout.answer_lists, numbers_too=numbers_too, separator=layout.answer_separator)
        if None in (texts := list(map(text_of, listed))):
            raise BadInput(f"{place}: the answer must be text, a number or a list of those.")
        parts = [("", text) if whole else split_solution(text) for text in texts if text]
        labels.append(list(dict.fromkeys(answer for _, answer in parts)))
        workings.append(parts[0][0] if parts else "")
    if not whole:
        reading.check_filled(column, labels, "answer")
    reading.update(working=workings)
    is_guess = layout.answer_lists is None and isinstance(cells[0], str) and not layout.answer_separator
    if solutions := sum(map(bool, workings)):
        remark(f"In {solutions:,} row(s) the label is the final answer of a worked solution.")
    if several := sum(len(each) > 1 for each in labels):
        advice = " If each list is one answer, add --set answer_lists=false." * is_guess
        remark(f"{several:,} row(s) accept several answers.{advice}")
    elif is_guess and not numbers_too and all(isinstance(as_structure(cell), list) for cell in cells):
        remark("Each list is taken as one answer. If any entry of it is right, add --set answer_lists=true.")
    elif is_guess and (mark := re.search(r"\w ?([|;]) ?\w", "\n".join(own[0] for own in labels if own))) and not whole:
        remark(f"If {mark[1]} separates several right answers, add --set 'answer_separator={mark[1]}'.")
    return labels


def _short_answer(reading: Reading, labels: Labels, form: str) -> Grader:
    answers, name = [answer for own in labels for answer in own], reading.layout.grader
    decimal_comma = reading.table.semicolons and _has_decimal_comma(reading, labels)
    if name == AUTO:
        name = "text" if decimal_comma else _suited_to(answers)
    if name != "number" and reading.layout.answer_lists is None:  # if a printed list was one answer, it stays right
        cells = reading.table.column(reading.columns.take("answer"))
        whole = [" ".join(cell.split()) if isinstance(cell, str) and as_structure(cell) else "" for cell in cells]
        labels = [[*own, cell] if cell and cell not in own else own for own, cell in zip(labels, whole, strict=True)]
    if name == "text" and median(len(answer.split()) for answer in answers) > SENTENCE_WORDS:
        reading.remarks.append("The labels are long, and must be matched word for word. Consider --set grader=judge.")
    if name == "math":
        reading.remarks.append(
            "Any equal form counts, such as 6/8 for 3/4. If the form matters, add --set grader=text."
        )
    if all(re.fullmatch(r"\(?[A-J]\)?", answer) for answer in answers) and reading.columns.left:
        reading.remarks.append("The labels are letters, but no options were found: see --set choices_column=NAME.")
    reading.update(label=list(map(_one_or_list, labels)))
    return {"text": TextGrader, "number": NumberGrader, "math": MathGrader}[name](form, decimal_comma)


def _suited_to(answers: Sequence[str]) -> Literal["text", "number", "math"]:
    if all(map(NUMBER.fullmatch, answers)):
        is_padded = any(re.fullmatch(r"0\d+", answer) for answer in answers)
        return "text" if is_padded and not all(re.fullmatch(r"-?\d+", answer) for answer in answers) else "number"
    mathematical = sum(bool(re.search(r"[\d^\u03c0]|(?<![:\w])\\", answer)) for answer in answers)
    return "math" if 2 * mathematical >= len(answers) and any(map(FORMULA.search, answers)) else "text"


def _has_decimal_comma(reading: Reading, labels: Labels) -> bool:
    """Decide from a file's other labels whether one such as 1,234 is a decimal, or refuse it as ambiguous."""
    answers = [(place, answer) for place, own in zip(reading.places, labels, strict=True) for answer in own]
    clear = [answer for _, answer in answers if not AMBIGUOUS.fullmatch(answer)]
    shown = {mark for mark, pattern in BY_DECIMAL_MARK.items() if any(map(pattern.fullmatch, clear))}
    for place, answer in answers:
        if AMBIGUOUS.fullmatch(answer) and len(shown) != 1:
            raise BadInput(
                f"{place}: the answer {answer} is ambiguous in a file with semicolons. "
                f"Write {re.sub('[.,]', '', answer)} for the whole number, or {answer}0 for the decimal."
            )
    return shown == {","} and len(clear) < len(answers)


def show_options(reading: Reading, labels: Labels = ()) -> list[Options] | None:
    """Find the columns of options, and list each row's in its question. Return None if there are none."""
    table, columns, questions = reading.table, reading.columns, [row.question for row in reading.rows]
    if reading.layout.named("choices") is None:
        return None
    if names := columns.used.get("choices") or list(filter(None, [columns.find("choices")])):
        options = multiple_choice.from_cells(table.column(names[0]))
    elif labels and (names := multiple_choice.wrong_answer_columns(columns.left)):
        rows = zip(questions, labels, *map(table.column, names), strict=True)
        options = [multiple_choice.shuffled(question, [right[0], *wrong]) for question, right, *wrong in rows]
    elif names := multiple_choice.option_columns(columns.left):
        options = [multiple_choice.from_wordings(row, names) for row in zip(*map(table.column, names), strict=True)]
        if reading.layout.grader != "choice" and not multiple_choice.are_options(names, labels, options):
            return None
    else:
        return None
    columns.take("choices", *names)
    for at, own in enumerate(options):
        if len(own.wordings) < 2:
            raise BadInput(
                f"{reading.places[at]}: two or more options cannot be read from {', '.join(map(repr, names))}. List "
                'them as ["first", "second"], or add --set choices_column=none to leave all options out.'
            )
        if not (shown := multiple_choice.in_text(questions[at])) or shown.wordings != own.wordings:
            questions[at] = with_options(questions[at], own.wordings)
    reading.update(question=questions)
    return options


def _in_questions(reading: Reading, labels: Labels) -> list[Options] | None:
    """Return the options that the questions themselves list, if every question does and the labels are letters."""
    if reading.layout.grader != "choice" and not all(re.fullmatch(r"\(?[A-Za-z]\)?", own[0]) for own in labels):
        return None
    listed = [own for row in reading.rows if (own := multiple_choice.in_text(row.question))]
    return listed if len(listed) == len(labels) else None


def _letters(reading: Reading, labels: Labels, options: Sequence[Options]) -> Labels:
    """Return the letters of the options that each row's labels name."""
    flags = [as_structure(cell) or () for cell in reading.table.column(reading.columns.take("answer"))]
    rows = [dict(zip(own.wordings, map(str, row), strict=False)) for row, own in zip(flags, options, strict=True)]
    is_one_hot = all(len(row) == len(own.wordings) for row, own in zip(flags, options, strict=True))
    if is_one_hot and all({*row.values()} in ({"0", "1"}, {"False", "True"}) for row in rows):
        reading.remarks[:] = ["Each label marks the right options with 1. Any one of them is accepted."]
        return [[letter for letter, flag in row.items() if flag in ("1", "True")] for row in rows]
    is_shuffled = multiple_choice.wrong_answer_columns(reading.columns.used.get("choices", ()))
    kind = "text" if is_shuffled else reading.layout.label_is
    letters, how = multiple_choice.letters_of(reading.places, labels, options, kind)
    reading.remarks.append(f"Each label names an option by its {how.replace('-', ' ')}.")
    return letters


def _judge(reading: Reading, form: str | None) -> Grader:
    columns, file = reading.columns, reading.layout.rubric_file
    general = read_text(existing(file), RUBRIC_LIMIT_MB).strip() if file else ""
    rubric = columns.take("rubric")
    rubrics = [paragraphs(general, own) for own in reading.texts(rubric, lists=True)]
    answer = columns.take("answer") if general or rubric else columns.require("answer")
    answers = _labels(reading, answer, whole=True) if answer else [[] for _ in rubrics]
    if (options := show_options(reading, answers if all(answers) else ())) and all(answers):
        picks = zip(_letters(reading, answers, options), options, strict=True)
        answers = [[f"({letter}) {own.wordings[letter]}" for letter in letters] for letters, own in picks]
    parts = ({"answers": own, "rubric": text} for own, text in zip(answers, rubrics, strict=True))
    labels = [{key: part for key, part in each.items() if part} for each in parts]
    reading.check_filled(str(answer or rubric), labels, "answer" if answer else "rubric")
    reading.update(label=labels)
    reading.remarks.append("The judge makes about one call for each answer, which estimates leave out.")
    return JudgeGrader(form)


def _code(reading: Reading) -> Grader:
    columns = reading.columns
    answer = columns.find("answer")
    if answer and not columns.find("tests") and _has_asserts(reading, answer):
        columns.take("tests", answer)
    elif (solution := answer or "code") in columns.left and not columns.find("solution"):
        columns.take("solution", solution)
    if "task_id" in columns.left and reading.layout.named("id") and not columns.find("id"):
        columns.take("id", "task_id")
    cells = reading.table.column(column := columns.require("tests"))
    tests = [list(filter(None, map(text_of, as_structure(cell) or [cell]))) for cell in cells]
    reading.check_filled(column, tests, "test")
    names, setups = reading.texts(columns.take("entry_point")), reading.texts(columns.take("setup"), lists=True)
    questions, labels = [row.question for row in reading.rows], []
    for at, own in enumerate(tests):
        name, call = first_call("\n".join([setups[at], *own]), names[at] or programs.stub_name(questions[at]) or "")
        if not name and "def check(" in own[0] and not re.search(r"^check\(", own[0], re.MULTILINE):
            raise BadInput(f"{reading.places[at]}: its tests do not name the function. Add a column entry_point.")
        if name and not re.search(rf"`{re.escape(name)}\b|\b{re.escape(name)}\(", questions[at]):
            questions[at] += f"\n\nIt will be called like this: `{call}`" if call else f"\n\nCall it `{name}`."
        names[at] = name
        labels.append(_one_or_list([runnable(paragraphs(setups[at], each), name) for each in own]))
    reading.update(question=questions, label=labels, entry_point=names)
    return CodeGrader(reading.layout.time_limit)


def _has_asserts(reading: Reading, column: str | None) -> bool:
    cells = reading.table.column(column)
    return 2 * sum(bool(re.search(r"(?:\b|\\n)assert(?:\b|[A-Z_])", str(cell))) for cell in cells) > len(cells)


def _one_or_list(texts: Sequence[str]) -> str | list[str]:
    return texts[0] if len(texts) == 1 else list(texts)
