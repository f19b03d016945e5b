"""MMLU (Hendrycks et al., 2021) and MMLU-Pro (Wang et al., 2024): multiple-choice questions in many subjects."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any
from zipfile import ZipFile

from swarmboard.harness.contracts import Fold
from swarmboard.tasks import upstream
from swarmboard.tasks.grading.choices import ChoiceProblem, lettered, with_options
from swarmboard.tasks.grading.graders import ChoiceGrader, Row
from swarmboard.tasks.row_tasks import HeldOut
from swarmboard.tasks.splits import stratified

TRAIN_ITEMS, DEV_ITEMS, TEST_ITEMS = 300, 200, 1000
SHARED_DEV_ITEMS, SHARED_TEST_ITEMS = 1000, 2000


class MmluProblem(ChoiceProblem):
    """A multiple-choice question whose prompt also names its subject."""

    @property
    def prompt(self) -> str:
        return f"This is a question on {str(self.group).replace('_', ' ')}.\n\n{super().prompt}"


class Mmlu(HeldOut):
    """MMLU: multiple-choice questions in 57 subjects, scored by accuracy over all items."""

    name = "mmlu"
    version = grader_version = 2

    def __init__(self) -> None:
        rows = []
        for path, content in upstream.MMLU.read().items():
            split, file = path.split("/")
            subject = file.removesuffix(f"_{split}.csv")
            for row, (text, *wordings, label) in enumerate(csv.reader(io.StringIO(content.decode(), newline=""))):
                rows.append(_row(f"{split}/{subject}/{row}", text, wordings, label, subject))
        self.load(rows, ChoiceGrader(MmluProblem))
        self._full = self.shuffled("test/")
        # A few questions of the official dev and val sets are also in the test set, and must not be trained on.
        tested = {self.problems[item].question for item in self._full}
        train, dev = (
            stratified(p for p in self.problems.values() if p.id.startswith(split) and p.question not in tested)
            for split in ("dev/", "val/")
        )
        self._fold = Fold(train, dev[:DEV_ITEMS], self._full[:TEST_ITEMS])


class MmluPro(HeldOut):
    """MMLU-Pro: harder multiple-choice questions with up to ten options, in 14 subjects, scored by accuracy."""

    name = "mmlu-pro"

    def __init__(self, shared: bool = False) -> None:
        """Load the questions.

        Args:
            shared: Whether to use only the questions that all eight recorded models have answered. The splits are then
                larger: 2,000 test items, 1,000 dev items, and all others for training.
        """
        [content] = upstream.MMLU_PRO.read().values()
        entries = sorted(mmlu_pro_entries(content), key=lambda entry: entry["question_id"])
        for other in upstream.MMLU_PRO_REPLIES.read().values() if shared else ():
            asked = set(map(as_asked, mmlu_pro_entries(other)))
            entries = [entry for entry in entries if as_asked(entry) in asked]
        rows = (_row(str(e["question_id"]), e["question"], e["options"], e["answer"], e["category"]) for e in entries)
        self.load(rows, ChoiceGrader(MmluProblem))
        items = self.shuffled()
        tested, dev = (SHARED_TEST_ITEMS, SHARED_DEV_ITEMS) if shared else (TEST_ITEMS, DEV_ITEMS)
        others = items[tested:] if shared else items[-TRAIN_ITEMS - DEV_ITEMS :]
        self.divide(test=items[:tested], dev=others[:dev], train=others[dev:], full=items)


def as_asked(entry: dict[str, Any]) -> tuple[Any, ...]:
    """Return a value that is equal for entries of MMLU-Pro's files that have the same question and options."""
    return entry["question_id"], entry["question"], *entry["options"]


def mmlu_pro_entries(content: bytes) -> list[dict[str, Any]]:
    """Read one of MMLU-Pro's zipped files of questions and replies, without the entries that are no objects."""
    with ZipFile(io.BytesIO(content)) as archive:
        return [entry for entry in json.loads(archive.read(archive.namelist()[0])) if isinstance(entry, dict)]


def _row(item: str, question: str, wordings: Sequence[str], label: str, subject: str) -> Row:
    options = lettered(wordings)
    return Row(item, with_options(question, options), label, subject, options=options)
