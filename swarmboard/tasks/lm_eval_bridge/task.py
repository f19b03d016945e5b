"""The task class that wraps an lm-eval task, or all the tasks of a group or tag."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

import lm_eval
from lm_eval.api.task import ConfigurableTask
from lm_eval.defaults import DEFAULT_OTHER_SEED
from pydantic import Field, NonNegativeInt

from swarmboard.harness.contracts import Fold, Grade, Task
from swarmboard.harness.errors import BadInput, say
from swarmboard.harness.models.handle import Model
from swarmboard.harness.options import Added, Formerly
from swarmboard.harness.util.hashing import digest
from swarmboard.tasks.lm_eval_bridge import configs
from swarmboard.tasks.lm_eval_bridge.fingerprint import by_bytes, fingerprint
from swarmboard.tasks.lm_eval_bridge.guards import guarded_loading
from swarmboard.tasks.lm_eval_bridge.items import Item, evaluation_items, printed_fields, training_pools, visible_doc
from swarmboard.tasks.lm_eval_bridge.problem import SUBMISSION, LmEvalProblem
from swarmboard.tasks.lm_eval_bridge.scorer import Scorer
from swarmboard.tasks.splits import stratified

T = TypeVar("T")
MOST_TRAIN, MOST_DEV = 300, 200


class LmEvalTask(Task):
    """A generative task from lm-eval, scored by its own filters and metrics."""

    source: ClassVar[tuple[str, Path | None]]
    """The task's name in lm-eval, and the path of its YAML file if the user gave one."""
    version = grader_version = 2
    no_training = "Set some test items aside with --set holdout=N."

    def __init__(
        self,
        include_path: str | None = None,
        shots: Annotated[NonNegativeInt | None, Formerly("num_fewshot"), Added] = None,
        metric: str | None = None,
        filter: str | None = None,
        holdout: Annotated[int, Field(ge=2)] | None = None,
        answer_template: Annotated[str, Field(pattern=r"\{\}")] | None = None,
        **former: int | None,
    ) -> None:
        """Load the task's data, and build the prompt of every item.

        Args:
            include_path: A folder of task YAML files, which is searched before lm-eval's built-in tasks.
            shots: The number of examples in each prompt. By default the YAML file decides, and as in lm-eval, a
                file that sets it to 0 overrides this option.
            metric: The lm-eval metric that gives the score. By default it is the first that can.
            filter: The lm-eval filter that extracts the answer for the score. By default it is the first that can.
            holdout: The number of test items to set aside as train and dev items, for systems that learn.
            answer_template: Text to put around an extracted answer, with {} where the answer goes. Use it if the task's
                code looks for a fixed phrase.
            **former: `num_fewshot`, which is the earlier name of `shots`.
        """
        shots = former.pop("num_fewshot", shots)
        if former:
            raise TypeError(f"There is no option {min(former)!r}.")
        self.labels = {}
        self._problems: dict[str, LmEvalProblem] = {}
        self._scorers: dict[str | None, Scorer] = {}
        self._template = answer_template
        self._former_scoring: dict[str, str] = {}
        with guarded_loading(f"{self.name} could not be loaded"):
            name, manager = configs.find(*self.source, include_path)
            tasks = manager.load([name])["tasks"]
            for task in tasks.values():
                _set_fewshot(task, shots)
            # Build all test prompts before anything else can draw random numbers, so that they match lm-eval's.
            tested = {key: evaluation_items(task) for key, task in tasks.items()}
            splits = []
            for key, task in tasks.items():
                group = None if list(tasks) == [name] else key
                self._scorers[group] = Scorer(task, tested[key][0].doc, metric, filter)
                pools = training_pools(task, tested[key], math.ceil((MOST_TRAIN + MOST_DEV) / len(tasks)))
                train, dev = pools if len(pools) == 2 else _divided(pools[0] if pools else [])
                splits.append(self._add(task, group, train, dev, tested[key]))
        self.problems = dict(self._problems)
        self._split(*(stratified(chain(*parts)) for parts in zip(*splits, strict=True)), holdout=holdout)
        self.metrics = _shared_metrics(list(self._scorers.values()))
        if temperature := max(each[0].temperature for each in tested.values()):
            say(
                f"lm-eval samples its replies to {name}, but the io system decodes greedily. "
                f"To sample, add --request temperature={temperature}."
            )

    def folds(self) -> dict[int, Fold]:
        return {0: self._fold}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        if split == "dev" and not self._fold.dev:
            raise BadInput(f"{self.name} has no dev items. {self.no_training}")
        return {0: self._full} if split == "full" else super().items(split)

    def labels_in_first_release(self) -> dict[str, Any]:
        if all(today == former for today, former in self._former_scoring.items()):
            return self.labels
        return {item: each | {"scoring": self._former_scoring[each["scoring"]]} for item, each in self.labels.items()}

    def environment(self) -> dict[str, str]:
        scores = sorted({scorer.score for scorer in self._scorers.values()})
        return {"lm-eval": lm_eval.__version__, "score": " ".join(scores)}

    async def grade(self, item: str, reply: str, model: Model | None = None) -> Grade:
        """Grade the reply against the whole doc. As in lm-eval, it is scored even if no answer was extracted."""
        problem = self._problems[item]
        grade = self._scorers[problem.group].grade(problem, self.labels[item]["doc"], reply)
        return replace(grade, metrics={name: value for name, value in grade.metrics.items() if name in self.metrics})

    async def judge(self, item: str, answer: str) -> dict[str, float]:
        grade = await self.grade(item, f"{SUBMISSION} {answer}")
        return {"score": grade.score, **grade.metrics}

    def _add(self, task: Any, group: str | None, *splits: list[Item]) -> list[list[LmEvalProblem]]:
        """Register the problems and labels of one lm-eval task, and return its problems split by split."""
        scorer = self._scorers[group]
        fields = printed_fields(task, splits[-1][0].doc)
        scoring = digest(fingerprint(task), scorer.score)
        self._former_scoring[scoring] = digest(fingerprint(task, by_bytes), scorer.score)

        def add(item: Item) -> LmEvalProblem:
            problem = LmEvalProblem(
                f"{group}/{item.id}" if group else item.id,
                item.question,
                group,
                verbatim=item.prompt,
                stop=item.stop,
                max_tokens=item.max_tokens,
                shown=visible_doc(item, fields),
                filter=scorer.filter,
                whole=_reads_replies_itself(task) and not self._template,
                template=self._template or "{}",
            )
            self._problems[problem.id] = problem
            # The prompt and the scoring are part of the label so that the data's fingerprint covers them too.
            self.labels[problem.id] = {"doc": item.doc, "prompt": item.prompt, "scoring": scoring}
            return problem

        return [list(map(add, split)) for split in splits]

    def _split(self, train: list[str], dev: list[str], test: list[str], *, holdout: int | None) -> None:
        """Set the train, dev and test splits. With `holdout`, train and dev are taken from the test items."""
        self._full = test
        if not holdout:
            self._fold = Fold(train[:MOST_TRAIN], dev[:MOST_DEV], test) if train and dev else Fold([], [], test)
        elif holdout < len(test):  # take them from the end, so that --limit still selects the same test items
            self._fold = Fold(*_divided(test[-holdout:]), test[:-holdout])
        else:
            raise BadInput(
                f"holdout={holdout} leaves none of the {len(test)} items of {self.name} to test. Use a smaller number."
            )


@cache
def task_type(lm_eval_name: str, file: Path | None) -> type[Task]:
    """Return the class for one lm-eval task. It is cached, so that a task which is named twice runs only once."""

    class Named(LmEvalTask):
        name = f"lm-eval:{lm_eval_name.lower()}"
        source = lm_eval_name, file

    return Named


def _set_fewshot(task: Any, count: int | None) -> None:
    """Set the number of few-shot examples, and the seed that draws them, exactly as lm-eval does."""
    configured = task.config.num_fewshot
    if count and configured == 0:
        say(f"As in lm-eval, shots is ignored for lm-eval:{task.task_name}, whose YAML file sets num_fewshot to 0.")
    task.set_config("num_fewshot", (configured or 0) if count is None or configured == 0 else count)
    task.set_fewshot_seed(DEFAULT_OTHER_SEED)


def _reads_replies_itself(task: Any) -> bool:
    """Return whether the task has its own `process_results` code, which may parse the reply."""
    return callable(task.config.process_results) or type(task).process_results is not ConfigurableTask.process_results


def _divided(pool: list[T]) -> tuple[list[T], list[T]]:
    """Divide items 3 to 2 into train and dev items."""
    train = len(pool) * MOST_TRAIN // (MOST_TRAIN + MOST_DEV)
    return pool[:train], pool[train:]


def _shared_metrics(scorers: list[Scorer]) -> tuple[str, ...]:
    """Return the names of the metrics that every subtask has, except one that is the score of them all."""
    shared = (name for name in scorers[0].metrics if all(name in scorer.metrics for scorer in scorers))
    return tuple(name for name in shared if any(name != scorer.score for scorer in scorers))
