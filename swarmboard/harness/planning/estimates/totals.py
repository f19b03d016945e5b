"""Scaling the cost of one item up to whole runs. Each pair of numbers here is a low and a high guess."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from swarmboard.harness import options
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Effort, Span
from swarmboard.harness.engines.memory import SMALL_MODEL
from swarmboard.harness.models.presets import preset_for
from swarmboard.harness.planning.estimates.item_cost import (
    LEAST_MARGIN,
    NO_CALLS,
    ItemCost,
    effort_of,
    guessed,
    measured,
)
from swarmboard.harness.planning.estimates.precedent import Precedent, Usage, precedent_of
from swarmboard.harness.planning.selection import Entry, control_of, tuned_options
from swarmboard.harness.storage.format import RECORDED
from swarmboard.harness.util.hashing import digest

SENT_AGAIN = (0.03, 0.4)
"""The share of calls that a later attempt at an item really sends. The rest repeat earlier requests."""
CHANCE = (1 / (1 + LEAST_MARGIN), 1 + LEAST_MARGIN)
"""How much more or less another seed or fold may use than those of a finished run did."""
BYTES_PER_CALL = (150, 450)
"""Disk space for a sent call without its reply, in the tape and the cache together."""
BYTES_PER_REPLY_TOKEN = (3, 8)
"""Disk space for each token of a reply, in the tape and the cache together."""
INDEXED_BYTES_PER_CALL, INDEXED_BYTES_PER_REPLY_TOKEN = (250, 500), (3, 7)
"""The same two for the index of the tapes, which is kept uncompressed in the temporary folder."""
BYTES_PER_TRACED_TOKEN = (0.2, 2)
"""Disk space for each token in the trace of a test item."""
BYTES_PER_RECORD = (300, 1000)
"""Disk space for the result of one item and seed."""
BYTES_PER_RUN = (2000, 20_000)
"""Disk space for the files that every run has, such as `run.json`."""
LORA_BYTES = (1500, 3200)
"""Disk space for a LoRA adapter of rank 16, divided by the square root of its model's number of parameters."""
TUNING_PASSES = 3
"""Fine-tuning on a token takes about as long as reading three."""
CONTROL = "control"
"""The basis of the estimate for the equal-cost controls on one task and backbone."""
UNKNOWNS = ("calls", "lengths", "trials", "sharing", "bytes")
"""The uncertain quantities: calls per item, tokens per call, attempts in training, share of calls sent, file sizes."""


@dataclass(frozen=True)
class RunEstimate:
    """The estimate for one run, with all its seeds and its training. The fields are the keys of `--dry-run --json`."""

    backbone: str
    task: str
    system: str
    options: dict[str, Any]
    """The options that differ from their defaults."""
    items: int
    seeds: int
    basis: str
    """Where the cost of an item comes from: "formula", "measured", "rehearsed", "assumed", "team", "recorded",
    "no model", or "control" for what `--equal-cost` adds.
    """
    calls: Span
    """The calls that the system is charged for, including those that another seed or attempt has sent already."""
    tokens: Span
    """The prompt and reply tokens of all calls."""
    training_tokens: Span
    """The part of `tokens` that training uses."""
    sent_calls: Span
    """The calls that really go to a model."""
    sent_tokens: Span
    """The prompt and reply tokens of the calls that are sent."""
    disk: Span
    """Bytes of the run folder, the fine-tuned weights and the new entries of the reply cache."""
    temporary_disk: Span
    """Bytes that the command needs in the temporary folder while it runs."""
    money: Span | None
    """The bill, in the currency of `--price`. It is None unless every model of the run has a price."""
    hours: Span | None
    """The running time. It is None unless every model of the run has a throughput."""
    training_guessed: bool = False
    """Whether the cost of training, and how much of it is sent, is a guess even if the basis is "measured"."""


@dataclass
class Estimate:
    """The estimate for a whole command, built up one run at a time."""

    lines: list[RunEstimate] = field(default_factory=list)
    """One estimate for each run."""
    _controls: dict[str, RunEstimate] = field(default_factory=dict)
    """The line of the equal-cost controls on each task and backbone."""
    _trainers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The options of the first run that needs each training. Only that run is charged for it."""

    def add(self, entry: Entry, backbone: object, settings: Settings, *, rehearse: bool) -> None:
        """Add the estimate for one run.

        A run that several suites name counts once, and so does a training that several runs share. With `rehearse`, a
        system that declares no effort is run on stand-in replies to count its calls.
        """
        models = [*map(str, (backbone, *entry.role_models(settings, backbone).values()))]
        is_recorded = entry.uses_model and all(settings.about(name).is_recorded for name in models)
        effort, basis = (
            (Effort((0, 0), measurable=False), RECORDED)
            if is_recorded
            else effort_of(entry, settings, rehearse=rehearse)
        )
        precedent = None if is_recorded else precedent_of(entry, backbone, settings)
        for_training = bool(entry.system.fit) and not precedent
        cost = (
            measured(entry, backbone, settings, for_training=for_training) if precedent or effort.measurable else None
        )
        training_options = options.taken_by(entry.system.fit, entry.options)
        asked = models, settings.max_tokens, settings.request
        training = digest(asked, entry.task.name, entry.task_options, entry.system.name, training_options)
        if self._trainers.setdefault(training, entry.options) != entry.options:
            effort = replace(effort, trials=(0, 0), tried_items=0, tuning_passes=0)
        item = cost or guessed(entry, effort, backbone, settings)
        spans = _spread(partial(_figures, entry, backbone, settings, effort, item, precedent=precedent))
        spans["training_guessed"] = for_training and bool(effort.trials[1])
        names = str(backbone), entry.task.name, entry.system.name, entry.changed(settings)
        line = RunEstimate(*names, len(entry.items), len(entry.seeds), "measured" if cost else basis, **spans)
        if line not in self.lines:
            self.lines.append(line)
            if settings.equal_cost and not is_recorded and (control := control_of(entry)):
                spans = _spread(partial(_control_figures, entry, backbone, settings, item))
                own = replace(line, system=control, options={}, basis=CONTROL, training_guessed=False, **spans)
                self._add_control(digest(str(backbone), entry.task.name, entry.task_options), own)

    def _add_control(self, place: str, line: RunEstimate) -> None:
        """Keep the largest control on a task and backbone, whose samples the smaller ones reuse."""
        if not (earlier := self._controls.get(place)) or line.tokens[1] > earlier.tokens[1]:
            self.lines = [*(each for each in self.lines if each is not earlier), line]
            self._controls[place] = line

    def total(self) -> dict[str, Span | None]:
        """Sum each figure over the runs. Money and hours are None unless every run that uses a model has them."""
        names = ("calls", "tokens", "training_tokens", "sent_calls", "sent_tokens", "disk", "temporary_disk")
        sums = {name: _sum(getattr(line, name) for line in self.lines) for name in names}
        return sums | {name: _sum(getattr(line, name) for line in self.with_model) for name in ("money", "hours")}

    @property
    def with_model(self) -> list[RunEstimate]:
        """The estimates of the runs that use a language model."""
        return [line for line in self.lines if line.basis not in (NO_CALLS, RECORDED)]

    def as_dict(self) -> dict[str, Any]:
        """Return the estimate as `--dry-run --json` prints it."""
        return {"runs": [vars(line) for line in self.lines], "total": self.total()}


def _spread(figures: Callable[[Mapping[str, float]], dict[str, Any]]) -> dict[str, Any]:
    """Turn each figure into a range, by moving one unknown at a time from its middle to its low and its high guess.

    The unknowns will not all be at their worst at once, so their effects are added in quadrature on a log scale, as
    independent errors are.
    """
    middle = dict.fromkeys(UNKNOWNS, 0.5)
    ends = [[figures(middle | {unknown: end}) for unknown in UNKNOWNS] for end in (0, 1)]

    def span(name: str, centre: float) -> Span:
        down, up = (
            math.hypot(*(math.log(each[name] / centre) for each in end if centre and each[name])) for end in ends
        )
        return round(centre / math.exp(down), 6), round(centre * math.exp(up), 6)

    return {name: None if centre is None else span(name, centre) for name, centre in figures(middle).items()}


def _figures(
    entry: Entry,
    backbone: object,
    settings: Settings,
    effort: Effort,
    cost: ItemCost,
    at: Mapping[str, float],
    precedent: Precedent | None = None,
) -> dict[str, float | None]:
    """Compute a run's figures for one setting of the unknowns.

    `at` gives each unknown a position from 0 (its low guess) to 1 (its high guess), on a log scale.
    """

    def guess(span: Span, unknown: str) -> float:
        return float(span[0] ** (1 - at[unknown]) * span[1] ** at[unknown])

    calls = guess(cost.calls, "calls")
    prompt, reply = guess(cost.prompt_tokens, "lengths"), guess(cost.completion_tokens, "lengths")
    seeds, folds, tests = len(entry.seeds), len(set(entry.items.values())), len(entry.items)
    attempt = Usage(1, prompt, reply).times(calls)

    models = [settings.about(name) for name in {backbone, *entry.role_models(settings, backbone).values()}]
    never_greedy = settings.request.get("temperature", max(preset_for(m.model).temperature for m in models))

    def sending(seeds: int) -> float:
        """Return how many seeds' worth of requests are sent, since seeds share their greedy ones."""
        fewest = 1 if not never_greedy and (effort.greedy or entry.system.repeats) else seeds
        return guess((fewest, fewest if effort.greedy else seeds), "sharing")

    if precedent:
        by_items, by_folds = tests / precedent.items, folds / precedent.folds * bool(effort.trials[1])
        training = precedent.training.times(by_folds * seeds / precedent.seeds * guess(CHANCE, "trials"))
        # The tape does not say which of the other requests were for training, and which for unpicked solvers.
        by_either = by_folds + (by_items - by_folds) * at["trials"] * bool(effort.controls or not entry.system.fit)
        sent = precedent.sent_for_items.times(by_items).plus(precedent.sent_otherwise.times(by_either))
        sent = sent.times(sending(seeds) / sending(precedent.seeds) * guess(CHANCE, "calls"))
    else:
        trials = folds * guess(effort.trials, "trials")
        first_attempts = tests + min(folds * effort.tried_items, trials)
        later_attempts = tests * effort.controls + trials + tests - first_attempts
        training = attempt.times(seeds * trials)
        sent = attempt.times(sending(seeds) * (first_attempts + later_attempts * guess(SENT_AGAIN, "sharing")))

    disk = sent.calls * guess(BYTES_PER_CALL, "bytes") + sent.completion_tokens * guess(BYTES_PER_REPLY_TOKEN, "bytes")
    traced = calls * (prompt + reply) * guess(BYTES_PER_TRACED_TOKEN, "bytes")
    disk += seeds * tests * (guess(BYTES_PER_RECORD, "bytes") + traced) + guess(BYTES_PER_RUN, "bytes")
    disk += seeds * folds * _lora_scale(entry, settings, backbone) * guess(LORA_BYTES, "bytes")
    temporary = sent.calls * guess(INDEXED_BYTES_PER_CALL, "bytes")
    temporary += sent.completion_tokens * guess(INDEXED_BYTES_PER_REPLY_TOKEN, "bytes")

    tuning = seeds * folds * effort.tuning_passes * TUNING_PASSES * prompt
    bills = [(sent.prompt_tokens * m.price[0] + sent.completion_tokens * m.price[1]) / 1e6 for m in models if m.price]
    hours = [(sent.tokens + tuning) / m.throughput / 3600 for m in models if m.throughput]

    def across_models(values: list[float]) -> float | None:
        """Pick a value between the cheapest and the most expensive model's, since each role's share is not known."""
        known = entry.uses_model and len(values) == len(models)
        return min(values) + at["calls"] * (max(values) - min(values)) if known else None

    return {
        "calls": seeds * tests * attempt.calls + training.calls,
        "tokens": seeds * tests * attempt.tokens + training.tokens,
        "training_tokens": training.tokens,
        "sent_calls": sent.calls,
        "sent_tokens": sent.tokens,
        "disk": disk,
        "temporary_disk": temporary,
        "money": across_models(bills),
        "hours": across_models(hours),
    }


def _control_figures(
    entry: Entry, backbone: object, settings: Settings, cost: ItemCost, at: Mapping[str, float]
) -> dict[str, float | None]:
    """Compute the figures of the vote that costs as much as a run's test items, as `_figures` does for the run."""
    own = _figures(entry, backbone, settings, Effort(cost.calls), cost, at)
    alone = settings.model_copy(update={"model": {}})  # the backbone casts every vote
    sample = guessed(entry, Effort((1, 1)), backbone, alone)
    single = _figures(entry, backbone, alone, Effort((1, 1)), sample, at)
    unit = "money" if settings.model and own["money"] and single["money"] else "tokens"
    samples = max((own[unit] or 0) / (single[unit] or 1), 1)
    sampling = replace(entry, system=replace(entry.system, repeats=False))
    return _figures(sampling, backbone, alone, Effort((1, 1)), replace(sample, calls=(samples, samples)), at)


def _lora_scale(entry: Entry, settings: Settings, backbone: object) -> float:
    """Return the factor on `LORA_BYTES` for the models that a run fine-tunes. It is 0 if there are none."""
    about = settings.about(backbone)
    automatic = SMALL_MODEL if about.base_url else about.model
    names = (entry.options[option] for option in tuned_options(entry.system, entry.options))
    sizes = (preset_for(automatic if name == "auto" else name).parameters or 8e9 for name in names)
    return float(sum(size**0.5 for size in sizes) * entry.options.get("lora_rank", 0) / 16)


def _sum(spans: Iterable[Span | None]) -> Span | None:
    """Add up ranges, or return None if there are none or one of them is unknown."""
    listed = list(spans)
    known = [span for span in listed if span]
    return (sum(low for low, _ in known), sum(high for _, high in known)) if 0 < len(known) == len(listed) else None
