"""The search interface: how a system takes steps on a problem without knowing its task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

Style = Literal["direct", "reasoned"]

STYLES: dict[Style, str] = {
    "direct": "Give the answer alone, with no explanation.",
    "reasoned": "Work through it step by step first, and give the answer last.",
}
NEXT_STEP = (
    "Write only the next step of the reasoning, as one short paragraph. State the answer only if this step settles it."
)
VERDICT = "Reply with one word: sure, likely or impossible."


@dataclass(frozen=True)
class State:
    """Work on one problem."""

    steps: tuple[str, ...] = ()
    """The moves so far, in the task's own notation."""
    reply: str | None = None
    """Text that holds an answer, once there is one."""


@dataclass(frozen=True)
class Check:
    """What anyone can verify without the label: a score from 0 to 1, and a sentence about it."""

    score: float
    feedback: str = ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


class Searchable(ABC):
    """The defaults need only `prompt` and `answer`: a step is a paragraph of reasoning."""

    depth: ClassVar[int] = 3
    """The most steps from the start to an answer."""
    lists_steps: ClassVar[bool] = False
    """Whether one proposal lists many steps. If not, branching draws several samples."""
    steps_combine: ClassVar[bool] = False
    """Whether the steps of one proposal can be taken together."""
    search: ClassVar[Literal["bfs", "dfs"]] = "bfs"
    """The kind of tree search that suits it."""
    step_form: ClassVar[str] = "one short paragraph of reasoning"
    """What `apply` reads, in words for a model."""

    @property
    @abstractmethod
    def prompt(self) -> str:
        """The question and the form that its answer should take."""

    @abstractmethod
    def answer(self, reply: str) -> Hashable | None:
        """The answer that a reply gives, in canonical form, or None."""

    @property
    def brief(self) -> str:
        """The question for prompts that want no answer: models obey a prompt's answer format over all else."""
        return self.prompt

    @property
    def limits(self) -> dict[str, Any]:
        """The `stop` and `max_tokens` that the task itself sets for a direct answer, if any."""
        return {}

    def start(self) -> State:
        return State()

    def expandable(self, state: State) -> bool:
        return state.reply is None and len(state.steps) < self.depth

    def show(self, state: State) -> str:
        """The state as a model should read it; empty at the start."""
        work = state.steps or ([state.reply] if state.reply else [])
        return "Work so far:\n" + "\n".join(work) if work else ""

    def propose_prompt(self, state: State, hint: str = "") -> str:
        return paragraphs(self.prompt, self.show(state), hint, NEXT_STEP)

    def apply(self, state: State, reply: str) -> list[State]:
        """The legal successors that a proposal names, best first."""
        if not (step := reply.strip()):
            return []
        return [replace(self.parse(step) if self.settles(reply) else State(), steps=(*state.steps, step))]

    def settles(self, reply: str) -> bool:
        """Whether an answer that can be read from this step ends the search."""
        return True

    def value_prompts(self, state: State) -> dict[str, str]:
        """Questions to be answered sure, likely or impossible, by what each asks about."""
        question = f"Do not solve it yourself. Will this work end in the right answer? {VERDICT}"
        return {"the attempt": paragraphs(self.brief, self.show(state), question)}

    def solve_prompt(self, state: State, style: Style, context: str = "") -> str:
        """Asks for a whole answer; `context` carries critiques, plans or roles."""
        return paragraphs(self.prompt, self.show(state), context, STYLES[style])

    def parse(self, reply: str) -> State:
        """The state that a whole answer stands for; the start if the reply holds none."""
        return self.start() if self.answer(reply) is None else State(reply=reply)

    async def check(self, state: State) -> Check:
        return Check(0, "No answer is stated in the required form.") if state.reply is None else Check(1)

    def key(self, state: State) -> Hashable:
        """Equal for states that amount to the same."""
        return state.steps if state.reply is None else self.answer(state.reply)

    async def behaviour(self, reply: str) -> Hashable:
        """Like `key`, for a whole answer, where finding out what it amounts to takes work."""
        return self.key(self.parse(reply))

    def majority(self, replies: Sequence[str], keys: Sequence[Hashable]) -> str:
        """The earliest reply with the commonest key. Each of them holds an answer."""
        [(winner, _)] = Counter(keys).most_common(1)
        return replies[keys.index(winner)]

    def finish(self, state: State) -> str | None:
        """The text to hand in for this state, if it holds anything that can be graded."""
        return state.reply
