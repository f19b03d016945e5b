"""Comparing formulas and numbers, and the published verdicts on mathematical replies."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import swarmboard as sb
from scripts.validate import mathematics
from swarmboard.tasks.grading.maths import notation, verifier
from swarmboard.tasks.grading.maths.question import MathQuestion
from tests.support.paths import MIRROR, needs

QUESTION = MathQuestion("0", "What is it?")


def solving(label):
    return sb.task(lambda: [("What is it?", label)], name="formula", grader="math")


@pytest.mark.parametrize(
    ("label", "answer"),
    [
        (r"\frac{1}{2}", "0.51"),
        (".0000672", "0.0000673"),
        ("[1, 2)", "[1, 2]"),
        ("(1, 2)", "(2, 1)"),
        ("x + 1", "y + 1"),
        ("5", "5 or 6"),
        ("5", r"5 \text{ million}"),
        (r"5 \text{ km}", r"5 \text{ miles}"),
        (r"\text{listen}", "silent"),
        (r"2\pi", "2"),
        ("2024-03-04", "2024-04-03"),
        ("10:30", "1:3"),
        ("1,2", "1.2"),
        ("(1,2)", r"\{1,2\}"),
        ("52_8", "52_6"),
        (r"\frac{1}{2^{99}}", r"\frac{1}{2^{98}}"),
        ("2m", "2"),
        ("1", "The quotient is x + 1."),
        ("7", "The values are 3, 5 and 7."),
        ("H2O", "2HO"),
    ],
)
def test_different_answers(label, answer):
    assert asyncio.run(solving(label)().grade("0", f"Answer: {answer}")).score == 0


@pytest.mark.parametrize(
    "answers",
    [
        [r"\frac{1}{2}", r"\dfrac12", "0.5", "2/4", "x = .50"],
        [r"\frac{\sqrt{2}}{2}", r"\frac1{\sqrt2}", "sqrt(2)/2"],
        ["(x + 1)^2", "x^2 + 2x + 1"],
        [r"\left(3, \frac{\pi}{2}\right)", r"(3,\pi/2)"],
        [r"1 \pm \sqrt{19}", r"1 - \sqrt{19}, 1 + \sqrt{19}"],
        [r"1\frac{4}{5}", "1.8", r"1.8\text{ cm}"],
        [r"\text{Evelyn}", "evelyn"],
    ],
)
def test_equivalent_answers_vote_together(answers):
    replies = ["Answer: 7"] * (len(answers) - 1) + [f"\\boxed{{{answer}}}" for answer in answers]
    assert sb.vote(QUESTION, replies) == replies[-len(answers)]


def test_different_answers_vote_apart():
    answers = ["(1, 2)", "(2, 1)", "[1, 2]", "1, 2", "x", "y", "-x", "9^{9^9}", "10^{400}", "1" * 20, "1" * 19 + "2"]
    assert len({QUESTION.key(QUESTION.parse(f"Answer: {answer}")) for answer in answers}) == len(answers)


@given(st.fractions(-1000, 1000, max_denominator=1000), st.integers(2, 9))
def test_a_fraction_has_its_value_however_it_is_written(number, factor):
    top, bottom = number.numerator * factor, number.denominator * factor
    formulas = [f"\\frac{{{top}}}{{{bottom}}}", str(number), f"({top})\\div{bottom}"]
    assert [notation.value(notation.tidy(each)) for each in formulas] == [pytest.approx(complex(number))] * 3


def test_a_tower_of_powers_ends_at_the_time_limit_while_other_work_goes_on(run, server, monkeypatch):
    monkeypatch.setattr(verifier, "SECONDS", 0.5)
    server.script = lambda body: "\\boxed{9^{9^{9^{9}}} + x}"
    run(task=solving("x + 1"))
    assert sb.load()[["score", "reason"]].values.tolist() == [[0, "The comparison took over 0.5 seconds."]]

    async def beside_a_tower():
        tower, ticks = asyncio.ensure_future(verifier.verified("x", "9^{9^{9^8}} + x")), 0
        while not tower.done():
            ticks += await asyncio.sleep(0.01, 1)
        return tower.result(), ticks > 1, await verifier.verified("x + 1", "1 + x")

    assert asyncio.run(beside_a_tower()) == (None, True, True)


@pytest.mark.parametrize("grader", ["text", "number", "math"])
@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Answer: Let us work it out", "truncated"),
        ("Answer: Let us work it out.\nFirst, 3 times 4 is 12", "truncated"),
        ("Three baskets hold 4 each.\nThat gives 12", "truncated"),
        ("Answer: 12\nThis is because the three", "ok"),
        ("Answer: 12", "ok"),
    ],
)
def test_working_that_was_cut_off_is_no_answer(grader, reply, status):
    cut_off = sb.Reply(reply)
    cut_off.truncated = True
    task = sb.task(lambda: [("How many?", 12)], name="count", grader=grader)
    assert asyncio.run(task().grade("0", cut_off)).answer == ("12" if status == "ok" else None)


def test_a_reply_that_was_cut_off_is_recorded_as_truncated_even_if_the_system_copies_it(run, server):
    @sb.system
    async def copying(problem, model):
        return "".join(list(await model.ask(problem.prompt)))

    server.script = lambda body: {"content": "Answer: Let us work it out", "finish_reason": "length"}
    run(system=["io", "self-consistency", copying], task=sb.task(lambda: [("Which city?", "Lima")], name="city"))
    assert list(sb.load()["status"]) == ["truncated"] * 3


def test_agreement_with_published_verdicts():
    """docs/validation.md explains these disagreements, in all but one of which the published verdict is wrong."""
    replies = mathematics(needs(MIRROR / "verdicts"))
    differing = replies[replies["ours"] != replies["published"]]
    assert Counter(differing[["task", "ours"]].itertuples(index=False, name=None)) == {
        ("GSM8K, as number", 1): 119,
        ("GSM8K, as number", 0): 7,
        ("GSM8K, as math", 1): 119,
        ("GSM8K, as math", 0): 7,
        ("MATH, as math", 1): 9,
    }
