"""Competition mathematics: MATH-500 (Hendrycks et al., 2021; Lightman et al., 2023), and the AIME of two years.

These problems are not ours to republish. They are downloaded when they are used, and none of their text is committed.
"""

import json
from typing import ClassVar

from swarmboard.harness.data import Source
from swarmboard.tasks import upstream
from swarmboard.tasks.grading.graders import MathGrader, Row
from swarmboard.tasks.row_tasks import CrossValidated, FoldNumber


class _Competition(CrossValidated):
    source: ClassVar[Source]
    form = "a whole number from 0 to 999"
    label_key, working_key = "answer", "solution"

    def __init__(self, fold: FoldNumber = None) -> None:
        """Load the problems.

        Args:
            fold: The one cross-validation fold to test, from 0 to 3. By default all four are tested.
        """
        self._only_fold, [content] = fold, self.source.read().values()
        rows = (
            Row(
                str(row),
                line["problem"].strip(),
                line[self.label_key],
                line.get("subject"),
                working=line[self.working_key],
            )
            for row, line in enumerate(map(json.loads, content.splitlines()))
        )
        self.load(rows, MathGrader(self.form))


class Math500(_Competition):
    """MATH-500: 500 competition problems in seven subjects, scored by whether the answer is equivalent to the label."""

    name = "math500"
    source = upstream.MATH500
    form = "the result alone, in LaTeX"


class Aime2024(_Competition):
    """AIME 2024: the 30 problems of that year's American Invitational Mathematics Examination."""

    name = "aime-2024"
    source = upstream.AIME_2024
    label_key, working_key = "expected_answer", "reference_solution"


class Aime2025(_Competition):
    """AIME 2025: the 30 problems of that year's American Invitational Mathematics Examination."""

    name = "aime-2025"
    source = upstream.AIME_2025
