"""The replies of strong models that others have published. They are downloaded when used, and never committed."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from swarmboard.harness.data import Source
from swarmboard.harness.errors import BadInput
from swarmboard.harness.models.recorded import Sample
from swarmboard.harness.util.hashing import digest
from swarmboard.tasks import upstream
from swarmboard.tasks.mmlu import as_asked, mmlu_pro_entries

Samples = dict[str, list[Sample]]

MATRIX_ITEMS = {"99", "205", "248", "298", "408", "419", "420"}
"""The MATH-500 items that ask for a vector or a matrix, which the pools' authors have written as a tuple."""
LOST_COMMAS = {"25": "-2,1", "36": "3,5,7", "383": "[-2,7]", "422": "-2,1", "456": "-2,1"}
"""For some MATH-500 items, a part of an answer from which those authors have removed the commas between digits."""


@dataclass(frozen=True)
class Published:
    """One model's published replies."""

    authors: str
    files: dict[str, Source]
    """The file of its replies to each task."""
    parse: Callable[[str, bytes], Samples]
    """A function that reads such a file, given the task's name and the file's content."""

    @property
    def revision(self) -> str:
        """A hash of the pinned files."""
        return digest([dict(source.checksums) for source in self.files.values()])[:12]

    def read(self, task: str) -> Samples:
        """Return the replies to a task's items, after downloading them if necessary."""
        if task not in self.files:
            raise BadInput(
                f"{self.authors} have published this model's replies to {' and '.join(self.files)}, not {task}."
            )
        [content] = self.files[task].read().values()
        return self.parse(task, content)


def _best_of_infinity(task: str, content: bytes) -> Samples:
    """Read a pool that has each reply's final answer and its output tokens, but not its text."""
    samples = {}
    for line in map(json.loads, content.splitlines()):
        item = str(line["problem_num"])
        restore: Callable[[str], str] = partial(_in_math500_notation, item) if task == "math500" else str
        # A sample of no tokens is a request that failed. It stays, so that the model is not flattered.
        samples[item] = [
            Sample(rf"\boxed{{{restore(answer)}}}" if answer else "", None, tokens)
            for answer, tokens in line["all_answers"]
        ]
    return samples


def _in_math500_notation(item: str, answer: str) -> str:
    """Undo the authors' normalisation where it has changed what an answer means."""
    if item in MATRIX_ITEMS and (rows := re.fullmatch(r"(?:[^=]+=)?\((.+)\)", answer)):
        return r"\begin{pmatrix}" + rows[1].replace(",", r" \\ ") + r"\end{pmatrix}"
    if part := LOST_COMMAS.get(item):
        return re.sub(rf"(?<!\d){re.escape(part.replace(',', ''))}(?!\d)", part, answer)
    return answer


def _mmlu_pro(task: str, content: bytes) -> Samples:
    """Read one whole reply to each question, unless the file words that question differently from the task."""
    [pinned] = upstream.MMLU_PRO.read().values()
    asked = set(map(as_asked, mmlu_pro_entries(pinned)))
    return {
        str(each["question_id"]): [Sample(each.get("generated_text") or each.get("model_outputs") or "")]
        for each in mmlu_pro_entries(content)
        if as_asked(each) in asked
    }


def _published() -> dict[str, Published]:
    models: dict[str, Published] = {}
    pools = partial(Published, "Komiyama et al. (2025)", parse=_best_of_infinity)
    for file in upstream.BEST_OF_INFINITY.checksums:
        _, task, model = file.removesuffix(".jsonl").lower().split("_", 2)
        files = models.setdefault(model, pools(files={})).files
        files[task.replace("aime", "aime-")] = upstream.BEST_OF_INFINITY.only(file)
    for file in upstream.MMLU_PRO_REPLIES.checksums:
        model = file.removeprefix("model_outputs_").removesuffix("_5shots.zip").lower()
        model = model.removeprefix("meta-").replace("llama-3_1", "llama-3.1")
        models[model] = Published("Wang et al. (2024)", {"mmlu-pro": upstream.MMLU_PRO_REPLIES.only(file)}, _mmlu_pro)
    return models


PUBLISHED = _published()
"""The models that `recorded:NAME` can name."""
