"""What a command is likely to cost, as a low and a high guess. Nothing is sent, and no model need be at hand."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from swarmboard.harness.config import Settings
from swarmboard.harness.contracts import Effort, Span
from swarmboard.harness.entries import Entry, tuned_options
from swarmboard.harness.item_cost import ItemCost, effort_of, guessed, measured
from swarmboard.harness.models.backbones import SMALL_MODEL
from swarmboard.harness.models.presets import preset_for

SENT_AGAIN = (0.0, 0.6)
"""The share of its calls that a further trial of the same item has to send."""
SENT_OF_REPEATS = (0.5, 1.0)
"""The same for the first, where a system repeats requests within an item."""
BYTES_PER_CALL, BYTES_PER_REPLY_TOKEN = (150, 450), (2, 10)
"""In the tape and the cache together."""
BYTES_PER_TRACED_TOKEN, BYTES_PER_RECORD, BYTES_PER_RUN = (0.05, 2), (250, 1500), (1000, 30_000)
LORA_BYTES = 3400
"""Times the root of a model's parameters, at rank 16."""
TUNING_PASSES = 3
"""Fine-tuning on a token takes about as long as reading three."""


@dataclass(frozen=True)
class Line:
    """The estimate for one run. Calls and tokens include training; disk is in bytes."""

    backbone: str
    task: str
    system: str
    options: dict[str, Any]
    items: int
    seeds: int
    basis: str
    calls: Span
    tokens: Span
    training_tokens: Span
    sent_calls: Span
    sent_tokens: Span
    disk: Span
    money: Span | None
    hours: Span | None


@dataclass
class Estimate:
    lines: list[Line] = field(default_factory=list)

    def add(self, entry: Entry, backbone: object, settings: Settings, *, rehearse: bool) -> None:
        """A run that several suites name counts once."""
        effort, basis = effort_of(entry, rehearse=rehearse)
        costs = measured(entry, backbone, settings)
        sides = [
            _figures(
                entry, backbone, settings, effort, (costs or guessed(entry, effort, backbone, settings))[side], side
            )
            for side in (0, 1)
        ]
        spans: dict[str, Any] = {name: None if low is None else (low, sides[1][name]) for name, low in sides[0].items()}
        names = str(backbone), entry.task.name, entry.system.name, entry.changed(settings)
        line = Line(*names, len(entry.items), len(entry.seeds), "measured" if costs else basis, **spans)
        if line not in self.lines:
            self.lines.append(line)

    def total(self) -> dict[str, Span | None]:
        """Money and hours only if every run has them."""
        names = ("calls", "tokens", "training_tokens", "sent_calls", "sent_tokens", "disk", "money", "hours")
        return {name: _sum(getattr(line, name) for line in self.lines) for name in names}

    def as_dict(self) -> dict[str, Any]:
        return {"runs": [vars(line) for line in self.lines], "total": self.total()}


def _figures(
    entry: Entry, backbone: object, settings: Settings, effort: Effort, item: ItemCost, side: int
) -> dict[str, float | None]:
    """Everything is counted in attempts, an item's or a trial's, and then multiplied by what one costs."""
    seeds, folds = len(entry.seeds), len(set(entry.items.values()))
    tests, trials = len(entry.items), folds * effort.trials[side]
    firsts = tests + min(folds * effort.tried_items, trials)
    further = tests * effort.controls + trials + tests - firsts

    models = [settings.about(name) for name in {backbone, *entry.role_models(settings, backbone).values()}]
    never_greedy = settings.request.get("temperature", max(preset_for(m.model).temperature for m in models))
    seeds_share = not never_greedy and (effort.greedy or (entry.system.repeats and side == 0))
    first_share = SENT_OF_REPEATS[side] if entry.system.repeats else 1
    sent = (1 if seeds_share else seeds) * (firsts * first_share + further * SENT_AGAIN[side])

    disk = sent * (item.calls * BYTES_PER_CALL[side] + item.completion_tokens * BYTES_PER_REPLY_TOKEN[side])
    disk += seeds * tests * (BYTES_PER_RECORD[side] + item.tokens * BYTES_PER_TRACED_TOKEN[side]) + BYTES_PER_RUN[side]
    disk += seeds * folds * side * _weights_bytes(entry, settings, backbone)  # tied graphs leave no weights

    either = max if side else min  # how a system divides its calls among roles is not known
    prices, rates = [m.price for m in models if m.price], [m.throughput for m in models if m.throughput]
    bills = [
        sent * (item.prompt_tokens * inward + item.completion_tokens * outward) / 1e6 for inward, outward in prices
    ]
    tuning = side * seeds * folds * effort.tuning_sequences * TUNING_PASSES * item.prompt_tokens / max(item.calls, 1)
    times = [(sent * item.tokens + tuning) / rate / 3600 for rate in rates]
    return {
        "calls": round(seeds * (tests + trials) * item.calls),
        "tokens": round(seeds * (tests + trials) * item.tokens),
        "training_tokens": round(seeds * trials * item.tokens),
        "sent_calls": round(sent * item.calls),
        "sent_tokens": round(sent * item.tokens),
        "disk": round(disk),
        "money": either(bills) if len(bills) == len(models) else None,
        "hours": either(times) if len(times) == len(models) else None,
    }


def _weights_bytes(entry: Entry, settings: Settings, backbone: object) -> float:
    about = settings.about(backbone)
    automatic = SMALL_MODEL if about.base_url else about.model
    names = (entry.options[option] for option in tuned_options(entry.system, entry.options))
    sizes = (preset_for(automatic if name == "auto" else name).parameters or 8e9 for name in names)
    return float(sum(LORA_BYTES * size**0.5 for size in sizes) * entry.options.get("lora_rank", 16) / 16)


def _sum(spans: Iterable[Span | None]) -> Span | None:
    listed = list(spans)
    known = [span for span in listed if span]
    return (sum(low for low, _ in known), sum(high for _, high in known)) if len(known) == len(listed) else None
