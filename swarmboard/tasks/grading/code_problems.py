"""Problems whose answer is a Python program. The steps of a search on them are successive drafts."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

from swarmboard.harness import sandbox
from swarmboard.harness.contracts import Problem
from swarmboard.harness.search import Check, State, Style, paragraphs
from swarmboard.tasks.grading import programs

# The prompt gives the docstring as prose. Given a code stub, small models copy it until they reach the output limit.
PROMPT = "Write the Python function `{signature}`.\n\n{docstring}"
HELPERS = "This code is already defined:\n```python\n{code}\n```"
STYLES: dict[Style, str] = {
    "direct": "Reply with only the code, in one Python code block.",
    "reasoned": "Explain your approach briefly, then give the code in one Python code block.",
}
REVISE = "Correct any mistake in the draft."
# The assertion's message includes the returned value, so that feedback to the model can quote it.
EXAMPLE = "found = {call}\nassert found == {wanted}, 'it returned ' + repr(found)"


@dataclass(frozen=True)
class CodeProblem(Problem):
    """One function to write. The question is its stub: its signature and docstring, after any imports and helpers."""

    entry_point: str = field(kw_only=True)
    """The name of the function."""
    box: sandbox.Sandbox = field(kw_only=True, repr=False, compare=False)
    """The sandbox in which drafts are run."""

    step_form = "the whole function, as a first or a corrected draft"
    examples_in = "the docstring's"

    @property
    def prompt(self) -> str:
        helpers, signature, docstring = programs.split_stub(self.question)
        request = PROMPT.format(signature=signature, docstring=docstring)
        return paragraphs(HELPERS.format(code=helpers) if helpers else "", request)

    @property
    def stub(self) -> str:
        """The code that runs before the answer."""
        return self.question

    def answer(self, reply: str) -> str | None:
        return programs.extract(reply, self.stub, self.entry_point)

    def examples(self) -> list[tuple[str, str]]:
        """Return the source of each call that the question shows, and of the value that it should have."""
        return programs.examples(self.question, self.entry_point)

    def expandable(self, state: State) -> bool:
        return len(state.steps) < self.depth

    def show(self, state: State) -> str:
        return f"A draft:\n```python\n{state.steps[-1]}\n```" if state.steps else ""

    def propose_prompt(self, state: State, hint: str = "") -> str:
        return self.solve_prompt(state, "direct", hint)

    def apply(self, state: State, reply: str) -> list[State]:
        draft = self.parse(reply)
        return [replace(draft, steps=state.steps + draft.steps)] if draft.reply else []

    def solve_prompt(self, state: State, style: Style, context: str = "") -> str:
        return paragraphs(self.prompt, self.show(state), context, REVISE if state.steps else "", STYLES[style])

    def parse(self, reply: str) -> State:
        code = self.answer(reply)
        return State() if code is None else State((code,), reply)

    async def check(self, state: State) -> Check:
        """Score the latest draft on the examples in the question. A problem has no access to the hidden tests."""
        if not state.steps:
            return Check(0, "There is no whole function yet.")
        examples, loading, errors = await self._try_examples(state.steps[-1])
        if loading:
            return Check(0, f"The draft does not run: {loading}.")
        for (call, wanted), error in zip(examples, errors, strict=True):
            if error:
                feedback = f"{call} should return {wanted}, but {error.removeprefix('AssertionError: ')}."
                return Check(errors.count(None) / len(errors), feedback)
        return Check(1, f"The draft passes {self.examples_in} examples." if examples else "")

    def key(self, state: State) -> Hashable:
        tree = programs.parse(self.program(state.steps[-1])) if state.steps else None
        return ast.dump(tree) if tree else state.steps

    async def behaviour(self, reply: str) -> Hashable:
        """Identify a program by what it returns on the question's examples, so that equivalent ones vote together.

        If it crashes or there are no examples, it is identified by its syntax tree instead, since a crash shows no
        agreement.
        """
        _, loading, errors = await self._try_examples(self.answer(reply) or "")
        returned = not loading and all(not error or error.startswith("AssertionError: it returned") for error in errors)
        return tuple(errors) if errors and returned else self.key(self.parse(reply))

    async def _try_examples(self, code: str) -> tuple[list[tuple[str, str]], str | None, sandbox.Errors]:
        """Run the code, and return the question's examples, any error in loading it, and each example's error."""
        examples = self.examples()
        asserts = [
            "import math\n" * ("math." in call) + EXAMPLE.format(call=call, wanted=value) for call, value in examples
        ]
        loading, *errors = await self.box.run([self.program(code), *asserts])
        return examples, loading, errors

    def program(self, code: str) -> str:
        """Put the code after the stub, which has the imports and helpers. Any `from __future__` lines go first."""
        lines = code.split("\n")
        future = [line for line in lines if line.startswith("from __future__ ")]
        return "\n".join([*future, self.stub, *(line for line in lines if line not in future)])


class DescribedProblem(CodeProblem):
    """A program to write from a description in words. Any `assert` lines in that are its examples."""

    examples_in = "the question's"

    @property
    def prompt(self) -> str:
        return self.question

    @property
    def stub(self) -> str:
        return ""

    def answer(self, reply: str) -> str | None:
        return programs.extract_whole(reply, self.entry_point)

    def examples(self) -> list[tuple[str, str]]:
        return programs.examples(self.question, self.entry_point) + programs.assertions(self.question)
