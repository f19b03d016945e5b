"""Arithmetic word problems: GSM8K (Cobbe et al., 2021), SVAMP (Patel et al., 2021) and AQuA (Ling et al., 2017)."""

import json
import re
from collections.abc import Iterator
from typing import Any

from swarmboard.harness.data import Source
from swarmboard.tasks import upstream
from swarmboard.tasks.grading.arithmetic import value_of
from swarmboard.tasks.grading.choices import lettered, with_options
from swarmboard.tasks.grading.graders import ChoiceGrader, NumberGrader, Row
from swarmboard.tasks.own.labels import split_solution
from swarmboard.tasks.row_tasks import CrossValidated, FoldNumber, HeldOut

FORM = "a number in digits"
GSM8K_DEV_ITEMS, AQUA_DEV_ITEMS = 200, 100


class Gsm8k(HeldOut):
    """GSM8K: 1,319 word problems of grade-school arithmetic, scored by the final number."""

    name = "gsm8k"

    def __init__(self) -> None:
        rows = []
        for item, line in _lines(upstream.GSM8K):
            working, label = split_solution(line["answer"])
            rows.append(Row(item, line["question"].strip(), label, working=working))
        self.load(rows, NumberGrader(FORM))
        others = self.shuffled("train/")
        self.divide(test=self.shuffled("test/"), dev=others[:GSM8K_DEV_ITEMS], train=others[GSM8K_DEV_ITEMS:])


class Svamp(CrossValidated):
    """SVAMP: 1,000 variations on simple word problems, scored by the final number."""

    name = "svamp"

    def __init__(self, fold: FoldNumber = None) -> None:
        """Load the problems.

        Args:
            fold: The one cross-validation fold to test, from 0 to 3. By default all four are tested.
        """
        self._only_fold, rows = fold, []
        for number, entry in enumerate(json.loads(upstream.SVAMP.read()["SVAMP.json"])):
            body, label = entry["Body"].strip(), f"{entry['Answer']:.15g}"
            stop = "" if body[-1] in ".?!," else "," if body.rpartition(". ")[2].startswith("If ") else "."
            sum_ = re.sub(r"\.0\b", "", entry["Equation"])
            working = f"{sum_} = {label}" if value_of(sum_) == entry["Answer"] else ""  # one label contradicts its sum
            rows.append(Row(str(number), f"{body}{stop} {entry['Question'].strip()}", label, working=working))
        self.load(rows, NumberGrader(FORM))


class Aqua(HeldOut):
    """AQuA: 254 algebraic word problems with five options, scored by accuracy."""

    name = "aqua"

    def __init__(self) -> None:
        rows = []
        for item, line in _lines(upstream.AQUA):
            options = lettered([re.sub(r"^(?:\(?[A-E]\) ?)+", "", option).strip() for option in line["options"]])
            question = with_options(line["question"], options)
            rows.append(Row(item, question, line["correct"], working=line["rationale"], options=options))
        self.load(rows, ChoiceGrader())
        others = self.shuffled("dev/")
        self.divide(test=self.shuffled("test/"), dev=others[:AQUA_DEV_ITEMS], train=others[AQUA_DEV_ITEMS:])


def _lines(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the id, such as "test/0", and the content of each line in a data set's files of JSON lines."""
    for file, content in source.read().items():
        for number, line in enumerate(content.splitlines()):
            yield f"{file.partition('.')[0]}/{number}", json.loads(line)
