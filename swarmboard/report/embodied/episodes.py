"""Summarise an embodied run: how its episodes ended, how long they took, and what its training used."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, Field

from swarmboard.harness.storage.format import Number, Record, Run
from swarmboard.harness.storage.summary import Summary
from swarmboard.report.embodied.times import interval_around

CAUSES = {
    "collision": "the agents collided {collisions:g} time(s)",
    "interference": "the agents interfered with each other {interferences:g} time(s)",
    "spoiled": "a step was tried too early {spoiled:g} time(s)",
    "timeout": "the time ran out",
    "goals_unmet": "it ended with goals left",
    "no_plan": "there was no usable plan",
}
"""The ways in which an episode can fail, each with its description."""
STOPPED = {
    "limit": "the system passed a limit on one item",
    "error": "the system raised an exception",
    "refused": "the server refused a prompt",
}
"""The statuses that count as "no_plan" but are no fault of a plan, each with its description."""
LEARNERS = {"qmix", "mappo", "gcs", "lgc-marl", *(f"lgc-marl-{end}" for end in ("wo-critic", "wo-reward", "wo-graph"))}
LEARNERS |= {"lgc-marl-replay"}
ORACLE_NOTE = "oracle_plan"
"""The note that a mission leaves when its oracle's plan is read."""
GIVEN_THE_ORACLE = {"qmix", "mappo", "gcs", "scheduler"}
"""The systems that read the oracle's plan in the first release, whose runs have no `ORACLE_NOTE`."""


class CurvePoint(BaseModel):
    """One point of a learning curve, measured on the dev split."""

    steps: Number
    success: Number
    fixed_return: Number
    """The return under the hand-written reward, whichever reward was used for training."""
    score: Number | None = None


class LearnerArtifact(BaseModel):
    """The part of a learner's saved training result that reports read."""

    curve: list[CurvePoint]
    adaptation: list[CurvePoint] = []
    steps: Number
    meta_steps: Number = 0
    seconds: Number | None = None
    failure: str | None = None

    @property
    def all_steps(self) -> float:
        """The number of environment steps including meta-training, which the curve's steps count too."""
        return max([self.steps, *(point.steps for point in self.curve)])


class Episodes(BaseModel):
    """The figures of a run's episodes. Shares and means are over all seeds; training figures are means per seed."""

    successes: int
    """The number of successful episodes."""
    sim_seconds: float | None
    """Mean simulated seconds of a successful episode."""
    sim_interval: tuple[float, float] | None = None
    """The 95% confidence interval of that mean, if at least two starts have different times."""
    times: dict[str, dict[int, float]] = Field({}, exclude=True)
    """The simulated seconds of each successful episode, by start and then by seed."""
    llm_seconds: float | None
    """Mean seconds that a successful episode spent in model calls."""
    failures: dict[str, float]
    """The share of all episodes with each cause of failure. One episode may have several."""
    plan_validity: float | None
    """The share of valid plans, among the episodes with a `plan` note."""
    critic_agreement: float | None
    """The share in which the critic agreed with the plan validator, among the episodes with a `critic` note."""
    training_steps: float | None
    """Environment steps of training, including meta-training."""
    meta_steps: float | None
    """The part of `training_steps` that was meta-training."""
    training_seconds: float | None
    """CPU seconds spent learning."""
    failed_trainings: int
    """The number of trainings that failed."""
    oracle_plan: Literal["test", "training"] | None = None
    """Whether the system read the oracle's plan for a test episode, only in training, or never."""


class EmbodiedSummary(Summary):
    """A run's summary, with the embodied track's own figures."""

    task_options: dict[str, Any]
    """All task options including defaults, so that every result names its back end, team size and scene set."""
    ceiling: bool
    """Whether the system is a scripted upper bound."""
    episodes: Episodes


def with_episodes(run: Run, summary: Summary) -> EmbodiedSummary:
    """Extend a run's summary with the figures of its episodes."""
    manifest = run.manifest
    return EmbodiedSummary(
        **dict(summary), task_options=manifest.task_options, ceiling=manifest.ceiling, episodes=summarise_episodes(run)
    )


def summarise_episodes(run: Run) -> Episodes:
    """Compute the figures of a run's episodes from its records and training results."""
    causes: Counter[str] = Counter()
    values: defaultdict[str, list[float]] = defaultdict(list)
    times: defaultdict[str, dict[int, float]] = defaultdict(dict)
    count = successes = 0
    for record in run.records():
        count += 1
        causes.update(_causes(record))
        for note, good in (("plan", "valid"), ("critic", "agrees")):
            if record.notes.get(note) is not None:
                values[note].append(record.notes[note] == good)
        if _succeeded(record):
            successes += 1
            if "sim_seconds" in record.metrics:
                times[record.item][record.seed] = record.metrics["sim_seconds"]
            if run.manifest.uses_model:
                values["llm"].append(record.seconds - record.compute_seconds)
    learned = learner_artifacts(run)
    sim_seconds = _mean(seconds for by_seed in times.values() for seconds in by_seed.values())
    return Episodes(
        successes=successes,
        sim_seconds=sim_seconds,
        sim_interval=interval_around(sim_seconds or 0, times),
        times=times,
        llm_seconds=_mean(values["llm"]),
        failures={cause: causes[cause] / (count or 1) for cause in CAUSES if cause != "spoiled" or causes[cause]},
        plan_validity=_mean(values["plan"]),
        critic_agreement=_mean(values["critic"]),
        training_steps=_mean(each.all_steps for each in learned),
        meta_steps=_mean(each.meta_steps for each in learned),
        training_seconds=_mean(each.seconds for each in learned if each.seconds is not None),
        failed_trainings=sum(bool(each.failure) for each in learned),
        oracle_plan=_use_of_the_oracle(run),
    )


def _use_of_the_oracle(run: Run) -> Literal["test", "training"] | None:
    known = run.manifest.system in GIVEN_THE_ORACLE or run.manifest.options.get("planner") == "oracle"
    if known or any(ORACLE_NOTE in record.notes for record in run.records()):
        return "test"
    return "training" if any(ORACLE_NOTE in training.notes for training in run.trainings()) else None


def learner_artifacts(run: Run) -> list[LearnerArtifact]:
    """Return the training result of each seed and fold. A user's learner that saves another shape is skipped."""
    found = []
    for seed, fold in sorted({(record.seed, record.fold) for record in run.records()}):
        if (training := run.training(seed, fold)) and (learning := run.artifact(training, LearnerArtifact, LEARNERS)):
            found.append(learning)
    return found


def outcome_in_words(record: Record) -> str:
    """Say whether an episode succeeded, and if not, why."""
    if _succeeded(record):
        return "The episode succeeded." if record.score == 1 else "The episode succeeded, more slowly than the solver."
    if reason := STOPPED.get(record.status):
        return f"The episode was not played, because {reason}."
    causes = " and ".join(CAUSES[cause].format_map(record.metrics) for cause in _causes(record))
    return f"The episode failed: {causes}." if causes else "The episode failed."


def _succeeded(record: Record) -> bool:
    """Return whether the episode succeeded. A task that weighs its score by time has a metric for that."""
    return record.metrics.get("success", record.score) == 1


def _causes(record: Record) -> list[str]:
    if record.status != "ok":
        return ["no_plan"]
    metric = record.metrics.get
    happened = {
        "collision": metric("collisions"),
        "interference": metric("interferences"),
        "spoiled": metric("spoiled"),
        "timeout": metric("timed_out"),
        "goals_unmet": not metric("completed", record.score) and not metric("timed_out"),
    }
    return [cause for cause, value in happened.items() if value]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(fmean(listed), 6) if listed else None
