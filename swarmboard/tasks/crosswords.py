"""Mini Crosswords (Yao et al., 2023): fill in a 5 x 5 grid from ten clues."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from statistics import mode

from swarmboard.harness.contracts import Fold, Task
from swarmboard.harness.search import VERDICT, Check, State, paragraphs
from swarmboard.tasks import upstream
from swarmboard.tasks.grading import grids
from swarmboard.tasks.grading.answers import QuestionProblem
from swarmboard.tasks.grading.grids import BLANK, SLOTS
from swarmboard.tasks.splits import stratified

TEST, DEV, DEMONSTRATIONS = range(0, 100, 5), range(121, 156), range(100, 121, 5)
"""The rows of the data file for the test split, for the dev split, and for use as examples in prompts."""
EXAMPLE = 120
"""The row that the prompt shows as its example. It is the only reserved one that shares no word with a test grid."""
# These rows share at least 15 cells with a test grid, and are left out of training. They are listed here so that the
# splits need not be computed from the test labels.
NEAR_TEST = (4, 11, 19, 26, 28, 29, 31, 32, 33, 34, 36, 56, 57, 84, 94)

RULES = "This is a 5 x 5 crossword. h1 to h5 are its rows and v1 to v5 its columns. Every word has five letters."
SOLVED = "Here is another puzzle with its answer.\n\n{clues}\nAnswer:\n{grid}"
# The slot h7 does not exist, so a model that only copies the example proposes no word.
PROPOSE = """For each open clue that you can solve, write a line with its slot, a five-letter word that keeps the \
letters in place, and your confidence: certain, high, medium or low. For a clue "h7. A striped cat" the line would be
h7. TIGER (high)
Now write such lines for the open clues."""
CONFIDENCE = {"certain": 1.0, "high": 0.5, "medium": 0.2, "low": 0.1, "": 0.1}
"""The weight of each confidence level when proposed words are ranked."""
KNOWN_LETTERS = 2
"""The model is asked to judge a slot only once it has at least this many letters."""


@dataclass(frozen=True)
class CrosswordProblem(QuestionProblem):
    """One crossword, whose question has one clue on each line.

    A search step writes one word into a slot, and is stored as text such as "h1 RILLE".
    """

    example: tuple[str, str] = field(kw_only=True)
    """The clues and the solved board of the prompt's example, a puzzle that is in no split."""

    form = "five lines of five letters"
    _request = 'State your answer in that form: "Answer:" and five lines of five letters.'
    depth = 10
    lists_steps = True
    steps_combine = True
    search = "dfs"
    step_form = 'a slot and a five-letter word for it, as in "h7. TIGER"; several may stand on lines of their own'

    @property
    def prompt(self) -> str:
        clues, board = self.example
        solved = SOLVED.format(clues=clues, grid=grids.draw(board))
        return paragraphs(RULES, solved, self._request, f"Your puzzle:\n{self.question}")

    @property
    def brief(self) -> str:
        return paragraphs(RULES, self.question)

    def answer(self, reply: str) -> str | None:
        return grids.read_board(reply)

    def expandable(self, state: State) -> bool:
        return BLANK in _board(state)

    def show(self, state: State) -> str:
        return f"The grid so far, with _ for a blank:\n{grids.draw(_board(state))}" if state.steps else ""

    def propose_prompt(self, state: State, hint: str = "") -> str:
        clues = [
            f"{slot}. {clue}" + (f" [{' '.join(word)}]" if word.strip(BLANK) else "")
            for slot, clue, word in self._slots(state)
            if BLANK in word
        ]
        return paragraphs(RULES, self.show(state), hint, "Open clues:\n" + "\n".join(clues), PROPOSE)

    def apply(self, state: State, reply: str) -> list[State]:
        board = _board(state)
        confidence: dict[str, float] = {}
        for slot, word, level in grids.read_entries(reply):
            if grids.fits(board, slot, word) and word != grids.word_at(board, slot):
                confidence[f"{slot} {word}"] = confidence.get(f"{slot} {word}", 0) + CONFIDENCE[level]
        children = (State((*state.steps, step)) for step in sorted(confidence, key=lambda step: -confidence[step]))
        return [child if self.expandable(child) else State(child.steps, self.finish(child)) for child in children]

    def value_prompts(self, state: State) -> dict[str, str]:
        return {
            f"{slot} as {word}": f"Is there a five-letter word with the letters {' '.join(word)}, where _ is unknown, "
            f'that means "{clue}"? {VERDICT}'
            for slot, clue, word in self._slots(state)
            if len(word.replace(BLANK, "")) >= KNOWN_LETTERS
        }

    def parse(self, reply: str) -> State:
        board = self.answer(reply)
        rows = enumerate(grids.rows_of(board), 1) if board else ()
        return State(tuple(f"h{number} {row}" for number, row in rows), reply if board else None)

    async def check(self, state: State) -> Check:
        filled = sum(BLANK not in word for _, _, word in self._slots(state))
        return Check(filled / len(SLOTS), f"{filled} of the {len(SLOTS)} words are filled in.")

    def key(self, state: State) -> Hashable:
        return _board(state)

    def majority(self, replies: Sequence[str], keys: Sequence[Hashable]) -> str:
        """Vote cell by cell, because whole boards seldom agree. Blank cells do not vote."""
        cells = zip(*(str(self.answer(reply)) for reply in replies), strict=True)
        board = "".join(mode([letter for letter in cell if letter != BLANK] or BLANK) for cell in cells)
        return f"Answer:\n{grids.draw(board)}"

    def finish(self, state: State) -> str | None:
        return f"Answer:\n{grids.draw(_board(state))}" if state.steps else None

    def _slots(self, state: State) -> list[tuple[str, str, str]]:
        """Return each slot with its clue and the letters that it has so far."""
        board, clues = _board(state), (line.partition(". ") for line in self.question.splitlines())
        return [(slot, clue, grids.word_at(board, slot)) for slot, _, clue in clues]


def _board(state: State) -> str:
    return grids.fill((step[:2], step[3:]) for step in state.steps)


class Crosswords(Task):
    """Mini Crosswords: fill in a 5 x 5 grid from ten clues, scored by the share of right words.

    The metric `letter` is the share of right letters, and `game` is whether the whole grid is right.
    """

    name = "crosswords"
    version = grader_version = 2
    metrics = ("letter", "game")

    def __init__(self) -> None:
        puzzles = json.loads(upstream.CROSSWORDS.read()["mini0505.json"])
        self.labels = {str(row): "".join(cells) for row, (_, cells) in enumerate(puzzles)}
        questions = {
            str(row): "\n".join(f"{slot}. {' '.join(clue.split())}" for slot, clue in zip(SLOTS, clues, strict=True))
            for row, (clues, _) in enumerate(puzzles)
        }
        example = questions[str(EXAMPLE)], self.labels[str(EXAMPLE)]
        self.problems = {item: CrosswordProblem(item, text, example=example) for item, text in questions.items()}

    def folds(self) -> dict[int, Fold]:
        train = set(range(len(self.problems))).difference(TEST, DEV, DEMONSTRATIONS, NEAR_TEST)
        return {0: Fold(*(stratified(self.problems[str(row)] for row in rows) for rows in (train, DEV, TEST)))}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        unseen = (problem for item, problem in self.problems.items() if int(item) not in DEMONSTRATIONS)
        return {0: stratified(unseen)} if split == "full" else super().items(split)

    def worked_reply(self, item: str) -> str | None:
        return f"Answer:\n{grids.draw(self.labels[item])}"

    async def judge(self, item: str, answer: str) -> dict[str, float]:
        label = self.labels[item]
        return {
            "score": sum(grids.word_at(answer, slot) == grids.word_at(label, slot) for slot in SLOTS) / len(SLOTS),
            "letter": sum(mine == right for mine, right in zip(answer, label, strict=True)) / len(label),
            "game": answer == label,
        }
