"""The contracts between the harness, the tasks and the systems. Read this file first.

A `Task` is a benchmark: it holds `Problem`s and their labels, and grades replies. A `System` is a method under test: it
turns a problem into a reply. A system never sees a label, and a task calls no model but its judge. The fourth
contract, the `Model` that a system calls, is in `models/handle.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Protocol, Self, TypeVar

from swarmboard.built_in import DEFAULT_TRACK
from swarmboard.harness.errors import BadInput, hint, quoted
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.workbench import Counted, Workshop
from swarmboard.harness.options import bound
from swarmboard.harness.search import Searchable

Artifact = TypeVar("Artifact")
Result = TypeVar("Result")

TunedModel = Annotated[str, "a local model that the system fine-tunes"]
"""The type of an option that names a model to fine-tune. The harness picks one for "auto", and reserves its memory."""
NO_MODEL = "none"
"""The value of a `TunedModel` option that turns fine-tuning off."""


@dataclass(frozen=True)
class Problem(Searchable):
    """One item of a task as a system sees it, which is without its label.

    A subclass defines `prompt` and `answer`. From those it inherits the search interface of `harness/search.py`, with
    which methods such as Tree of Thoughts take steps on it, and which it may refine.

    Args:
        id: The item's id, which is unique within its task.
        question: The item's own text, without instructions.
        group: The subject or subtask that the item belongs to, if the task has such groups.

    Example:
        >>> class YesOrNo(sb.Problem):
        ...     @property
        ...     def prompt(self):
        ...         return f"{self.question} Reply yes or no."
        ...
        ...     def answer(self, reply):
        ...         return {"yes": True, "no": False}.get(reply.strip(". ").lower())
        >>> YesOrNo("1", "Is 7 prime?").answer("Yes.")
        True
    """

    id: str
    question: str
    group: str | None = None

    def _noting_in(self, notes: dict[str, Any]) -> Self:
        """Return the problem to give to a system. One that offers privileged help notes its use in `notes`."""
        return self


@dataclass(frozen=True)
class Fold:
    """One division of a task's items into train, dev and test splits.

    `--limit N` takes the first N items of a split, so order each list so that any prefix is a fair sample.

    Args:
        train: The ids of the items that a system may learn from.
        dev: The ids of the items on which it may choose among what it has learned.
        test: The ids of the items whose scores are reported.

    Example:
        >>> ids = [str(number) for number in range(10)]
        >>> sb.Fold(train=ids[:5], dev=ids[5:7], test=ids[7:]).test
        ['7', '8', '9']
    """

    train: Sequence[str]
    dev: Sequence[str]
    test: Sequence[str]


@dataclass(frozen=True)
class Grade:
    """A task's verdict on one reply."""

    answer: Hashable | None
    """The answer that was read from the reply, or None if it holds none."""
    score: float
    """The score, from 0 to 1."""
    metrics: dict[str, float] = field(default_factory=dict)
    """The values of the task's further metrics."""
    reason: str | None = field(default=None, repr=False)
    """Why the answer failed, where the grader can tell, such as the error that a program raised."""


class Task(ABC):
    """A benchmark: its problems, their labels, its splits and its grader.

    The constructor loads the data, and its keyword parameters become `--set` options. A user's task subclasses
    `sb.Task`, which adds defaults for all but the data.
    """

    name: ClassVar[str]
    """The name that `--task` and leaderboards know it by."""
    track: ClassVar[str] = DEFAULT_TRACK
    """The family of tasks that it belongs to. Only systems of the same track run on it."""
    metrics: tuple[str, ...] = ()
    """The names of the figures that `judge` returns besides "score"."""
    grader_version: int = 1
    """Raise it when a reply could get another score. Leaderboards never rank the scores of two versions together."""
    version: int = 1
    """Raise it to start the task's runs again. A built-in task must do so whenever its prompts or parsing change."""
    sources: ClassVar[tuple[Any, ...]] = ()
    """Files (as `Path`), functions or values that shape its prompts or grades without its code referring to them."""

    no_training: ClassVar[str] = "Give it more rows, or check its splits."
    """The advice to give when a system that learns is run on the task, and it has no train or dev items."""

    uses_judge_model: bool = False
    """Whether grading asks the model that `--model grader=NAME` names. `grade` then gets that model."""
    grader_settings: Any = None
    """Plain data that says how the task grades, where that depends on more than its code and `grader_version`."""
    how_it_was_read: str = ""
    """Sentences that tell the user what the task has made of their data. Commands print them before they start."""

    problems: dict[str, Problem]
    """Every problem of the data set, by item id."""
    labels: dict[str, Any]
    """What `judge` compares an answer with, by item id. No system ever sees these."""

    @abstractmethod
    def folds(self) -> dict[int, Fold]:
        """Return the splits by fold number; most tasks have one fold. A system is trained once per fold and seed."""

    @abstractmethod
    async def judge(self, item: str, answer: Any) -> Mapping[str, Any]:
        """Score an answer that the item's problem has read from a reply.

        Args:
            item: The item's id.
            answer: What `problem.answer(reply)` returned, which is never None here.

        Returns:
            The "score", from 0 to 1, a value for each name in `metrics`, and optionally the "reason" for a failure.
        """

    def items(self, split: str) -> dict[int, Sequence[str]]:
        """Return the ids of the items to report on, by fold number.

        Args:
            split: "test", "dev", or "full" for the whole official test set.
        """
        return {number: fold.dev if split == "dev" else fold.test for number, fold in self.folds().items()}

    def find(self, item: object) -> str:
        """Return the id of the item that a user means, or raise `BadInput` if there is none.

        Args:
            item: The id as it was typed or saved. Its letter case may differ, it may lack a leading "test/", and it
                may be written as 900.0 for 900, as pandas does.
        """
        text = str(item).strip()
        if text in self.problems:
            return text
        for spelling in (text.lower(), f"test/{text.lower()}", text.removesuffix(".0"), f"{text}.0"):
            if spelling in self._ids:
                return self._ids[spelling]
        guess, example = hint(text, self.problems), next(iter(self.problems))
        raise BadInput(f"{self.name} has no item {quoted(item)}.{guess} Its ids look like {example!r}.")

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {item.lower(): item for item in self.problems}

    @classmethod
    def cannot_replay(cls, options: Mapping[str, Any]) -> str | None:
        """Say why `bench replay` cannot grade a run again, or return None if it can.

        Args:
            options: The task's options in that run.
        """
        return None

    def labels_in_first_release(self) -> dict[str, Any]:
        """Return the labels as the first release hashed them, for a task whose labels have changed form since."""
        return self.labels

    def environment(self) -> dict[str, str]:
        """Return facts about how this machine grades, such as the kind of sandbox. They are saved in `run.json`."""
        return {}

    def worked_reply(self, item: str) -> str | None:
        """Return a reply that is right, with its working if the data has any, or None if the task cannot write one.

        `--set shots=N` shows these as examples, and `fit` can read them. Both do so for train items only.

        Args:
            item: The item's id.
        """
        return None

    async def ungradable(self, items: Sequence[str]) -> dict[str, str]:
        """Check items before a run, and return by id what is wrong with each that a right reply could not solve.

        Args:
            items: The ids of the items that the run uses.
        """
        return {}

    async def grade(self, item: str, reply: str, model: Model | None = None) -> Grade:
        """Read the answer from a reply and score it. A reply without an answer scores 0.

        Args:
            item: The item's id.
            reply: The text that the system returned.
            model: The judge model. It is passed only to a task with `uses_judge_model`.
        """
        answer = self.problems[item].answer(reply)
        if answer is None:
            return Grade(None, 0.0, dict.fromkeys(self.metrics, 0.0))
        scores = await self.judge(item, answer)
        metrics = {name: float(scores[name]) for name in self.metrics}
        return Grade(answer, float(scores["score"]), metrics, scores.get("reason"))


Solver = Callable[[Problem, Model], Awaitable[str]]
"""An async function from a problem and a model to a reply."""


@dataclass(frozen=True)
class NamedSolver:
    """A solver whose trials are saved, so that a resumed training looks them up instead of running them again."""

    name: object
    """A JSON value that tells the solver from every other of the same training."""
    solve: Solver
    """The solver."""

    def __call__(self, problem: Problem, model: Model) -> Awaitable[str]:
        return self.solve(problem, model)


@dataclass(frozen=True)
class Trial:
    """The outcome of running one solver on one train or dev problem. `Training.trials` returns these.

    Example:
        >>> def reward(trial: sb.Trial) -> float:
        ...     return trial.score - trial.tokens / 10_000
    """

    score: float
    """The reply's score, from 0 to 1."""
    tokens: int
    """The prompt and completion tokens of all the solver's calls."""
    reply: str
    """The text that the solver returned."""


class Training(Workshop, Protocol):
    """The argument of a system's `fit`: the train and dev problems, and a way to score a solver on them.

    It has the labels of the train items, but none of dev or test items, and no test problem. It also has the run's
    `seed`, and the folder `weights` for large files.

    Example:
        >>> from functools import partial
        >>> async def hinted(problem, model, hint):
        ...     return await model.ask(f"{problem.prompt} {hint}")
        >>> async def best_hint(training: sb.Training) -> str:
        ...     hints = ["Be brief.", "Be careful."]
        ...     trials = await training.trials((partial(hinted, hint=hint), training.dev[0]) for hint in hints)
        ...     return max(zip(trials, hints), key=lambda pair: pair[0].score)[1]
    """

    train: Sequence[Problem]
    """The problems to learn from."""
    dev: Sequence[Problem]
    """The problems on which to choose among what was learned."""

    @property
    def team_sizes(self) -> Mapping[str, int]:
        """The number of models in each of the system's parameters that is a list of models, by its name."""

    @property
    def labels(self) -> Mapping[str, Any]:
        """The label of each train problem, by its id."""

    @property
    def worked_replies(self) -> Mapping[str, str]:
        """A right reply to each train problem for which the task can write one, by the problem's id."""

    async def trials(self, attempts: Iterable[tuple[Solver, Problem]]) -> list[Trial]:
        """Run solvers on problems concurrently, grade their replies, and charge their calls to the training cost.

        Args:
            attempts: Pairs of a solver and a train or dev problem.

        Returns:
            One trial for each pair, in the same order.
        """

    async def idle(self) -> None:
        """Wait until another request could be sent at once. Use it to start trials that are in no hurry.

        The trials that the calling task starts from then on give way to others.
        """

    async def consult(self, work: Callable[..., Awaitable[Result]], problem: Problem) -> Result:
        """Let a function ask the model about a problem, and return its result without grading it.

        Its calls are charged to the training cost. `Overflow` and `Refused` reach the caller.

        Args:
            work: An async function of a problem and a model. It may have further `Model` parameters for roles.
            problem: Any problem that is not a test item.
        """

    async def offload(
        self, job: Callable[[Workshop], Result | Counted[Result]], *, beside_engine: bool = False
    ) -> Result:
        """Run heavy work, such as gradient descent, off the event loop, and return its result.

        The work runs on the command's one thread for torch, or under `--ray` on a core of the cluster.

        Args:
            job: A function that must be picklable. Its argument has `seed`, `report` and `step_done`, and the folder
                `weights`, in which it must keep all its files. If it runs a language model, it should return an
                `sb.Counted`, so that its tokens are reported.
            beside_engine: Whether, under `--ray`, the job needs the device of a node that serves the model.
        """


@dataclass(frozen=True)
class Trained(Generic[Artifact]):
    """What a system's `fit` has learned for one seed and fold. It is the third argument of the system's function.

    Args:
        artifact: The value that `fit` returned, saved as JSON and read back by its return annotation.
        weights: The folder in which `fit` left its large files.

    Example:
        >>> async def tuned(problem: sb.Problem, model: sb.Model, trained: sb.Trained[str]) -> str:
        ...     return await model.ask(f"{problem.prompt} {trained.artifact}")
    """

    artifact: Artifact
    weights: Path


class Chosen(str):
    """A reply that was picked from several candidates. Return it from a system like any other text.

    The harness grades the candidates too, and reports the best score among them as `oracle`, apart from the system's
    own score. That shows how much a perfect choice would have gained.

    Args:
        reply: The text that the system hands in.
        candidates: All the replies that it chose from.

    Example:
        >>> chosen = sb.Chosen("Answer: 4", ["Answer: 5", "Answer: 4"])
        >>> chosen == "Answer: 4", len(chosen.candidates)
        (True, 2)
    """

    candidates: tuple[str, ...]

    def __new__(cls, reply: str, candidates: Iterable[str] = ()) -> "Chosen":
        chosen = super().__new__(cls, reply)
        chosen.candidates = tuple(dict.fromkeys(map(str, candidates)))
        return chosen


Span = tuple[float, float]
"""A range, given as a low and a high guess."""


@dataclass(frozen=True)
class Effort:
    """How much a system expects to ask of the model. `--dry-run` estimates a run's cost from it.

    Args:
        calls: The fewest and the most calls for one item, if the model follows the formats that the prompts ask for.
        reply_tokens: A low and a high guess at the average length of a reply. The default suits a reasoned answer.
        quoted: The average number of earlier replies that are quoted in a prompt.
        greedy: Whether every call has temperature 0, so that all seeds share the same requests.
        controls: The number of further solvers that are run on each test item for comparison.
        trials: The fewest and the most trials in one training, which is for one seed and fold.
        tried_items: The number of distinct items that those trials are on. Trials of one item share many calls.
        tuning_passes: The number of times that an item passes through a fine-tuned model in one training.
        measurable: Whether a test item costs about as much as a trial, so that earlier records can predict both.

    Example:
        >>> @sb.system(effort=lambda problem, options, fold: sb.Effort(calls=(options["n"], options["n"])))
        ... async def best_of(problem, model, n: int = 3):
        ...     return sb.vote(problem, await model.sample(problem.prompt, n))
    """

    calls: Span
    reply_tokens: Span = (30, 400)
    quoted: float = 0
    greedy: bool = False
    controls: int = 0
    trials: Span = (0, 0)
    tried_items: int = 0
    tuning_passes: int = 0
    measurable: bool = True


def always(options: Mapping[str, Any]) -> bool:
    """Say that a system needs a model whatever its options are. This is the default `needs_model`."""
    return True


def never(options: Mapping[str, Any]) -> bool:
    """Say that a system needs no model whatever its options are. Pass it as `needs_model`."""
    return False


@dataclass(frozen=True)
class System:
    """A method under test. The usual way to make one is the decorator `sb.system`.

    The keyword parameters of `solve` and `fit` become `--set` options; one whose default is a dataclass stands for
    that class's fields. Further parameters of `solve` that are annotated `Model` become roles, which `--model` fills.

    Args:
        name: The name that `--system` and leaderboards know it by.
        solve: An async function of a problem and a model that returns the reply. If there is a `fit`, it takes a third
            argument, `Trained`.
        fit: An async function of a `Training` that returns what it has learned. It runs once per seed and fold.
        kind: A name shared by systems whose options mean the same, so that one `--set NAME=VALUE` may reach them all.
        effort: A function of a typical problem, the options and the `Fold`, which returns the expected `Effort`.
        repeats: Whether the system makes the same greedy request twice for an item on purpose. Otherwise that earns
            a warning.
        fixed: The options that a variant sets for good.
        sources: Files (as `Path`), functions or values that shape its answers without `solve` or `fit` referring to
            them. A change to one of them starts a new run.
        track: The family of tasks that it runs on: "text" or "embodied".
        needs_model: A function of the options that says whether the system asks a model. If not, it runs once
            however many backbones are named.
        ceiling: Whether it is a scripted upper bound, which an embodied leaderboard shows outside the ranking.
        version: Raise it to start the system's runs again. A built-in system must do so whenever its behaviour changes.
        floor: Whether it is a simple script that any method should beat, as an embodied leaderboard then says.

    Example:
        >>> async def ask_once(problem, model, temperature: float = 0):
        ...     return await model.ask(problem.prompt, temperature=temperature)
        >>> direct = sb.System("direct", ask_once)
        >>> asyncio.run(direct(sb.Question("1", "What is 2 + 2?"), sb.ScriptedModel("Answer: 4")))
        'Answer: 4'
    """

    name: str
    solve: Callable[..., Coroutine[Any, Any, str]]
    fit: Callable[..., Awaitable[Any]] | None = None
    kind: str | None = None
    effort: Callable[[Problem, Mapping[str, Any], Fold], Effort] | None = None
    repeats: bool = False
    fixed: Mapping[str, Any] = field(default_factory=dict)
    sources: tuple[Any, ...] = ()
    track: str = DEFAULT_TRACK
    needs_model: Callable[[Mapping[str, Any]], bool] = always
    ceiling: bool = False
    version: int = 1
    floor: bool = False

    def __call__(self, *arguments: Any, **options: Any) -> Coroutine[Any, Any, str]:
        """Call `solve` with a variant's fixed options filled in, as another system or a test may want to."""
        return self.solve(*arguments, **bound(self.solve, self.fixed) | options)

    def variant(self, name: str, **fixed: Any) -> "System":
        """Return the same system under another name, with some of its options set for good.

        Args:
            name: The variant's name.
            **fixed: The values of the options that define it.

        Example:
            >>> @sb.system
            ... async def best_of(problem, model, samples: int = 3):
            ...     return sb.vote(problem, await model.sample(problem.prompt, samples))
            >>> best_of.variant("best-of-9", samples=9).name
            'best-of-9'
        """
        return replace(self, name=name.lower(), kind=self.kind or self.name, fixed={**self.fixed, **fixed})
