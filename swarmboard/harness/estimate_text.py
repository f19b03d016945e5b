"""An estimate in words."""

from math import floor, log10

from tabulate import tabulate

from swarmboard.harness import estimate, item_cost
from swarmboard.harness.contracts import Span
from swarmboard.harness.estimate import Estimate

BASES = {
    "formula": "calls per item follow from the system's options",
    "measured": "calls and tokens per item are those of an earlier run under --out, give or take three standard errors",
    "rehearsed": "calls per item were counted by running the system once on stand-in replies",
    "assumed": "the system does not say what it costs: {} to {} calls per item, and {} to {} trials of each item that "
    "it learns from".format(*item_cost.UNKNOWN_CALLS, *item_cost.UNKNOWN_TRIALS),
}
ASSUMPTIONS = [
    "Calls and tokens are attributed, with all seeds and training. Money, hours and disk go by what is sent.",
    "Equal requests are sent once: seeds share greedy calls, and a further trial of an item sends "
    "{:.0%} to {:.0%} of its calls. What is cached, done, or shared between runs is not taken off.".format(
        *estimate.SENT_AGAIN
    ),
    "Unless measured, a mean reply has {} to {} tokens ({} to {} from a reasoning model) within the output limit, and "
    "a token has {} to {} characters.".format(
        *item_cost.REPLY_TOKENS, *item_cost.REASONING_TOKENS, *sorted(item_cost.CHARACTERS_PER_TOKEN)
    ),
    "Disk is run folders, selector weights and the reply cache, without downloaded models.",
    "Hours include fine-tuning, and assume that the engine is kept full at the given throughput.",
]
TO_NARROW = f"To narrow the ranges, run with --limit {item_cost.FEWEST_MEASURED} or more and --seeds 1 first."


def in_brief(found: Estimate) -> str:
    total = found.total()
    parts = [f"{_span(total['sent_calls'])} calls", f"{_span(total['sent_tokens'])} tokens to send"]
    parts += [f"{_span(total['disk'], 'B')} of disk"]
    parts += [f"a bill of {_span(total['money'])}"] if total["money"] else []
    parts += [f"{_span(total['hours'])} hours"] if total["hours"] else []
    return f"Estimate for {len(found.lines)} run(s), training included: {', '.join(parts)}."


def in_full(found: Estimate) -> str:
    spans = [name for name in found.total() if any(getattr(line, name) for line in found.lines)]
    spans = [name for name in spans if name != "training_tokens"]
    rows = [
        [line.backbone, line.task, _label(found, line), f"{line.items} x {line.seeds}"]
        + [_span(getattr(line, name), "B" * (name == "disk")) for name in spans]
        + [line.basis]
        for line in found.lines
    ]
    rows.append(["Total", "", "", "", *(_span(found.total()[name], "B" * (name == "disk")) for name in spans), ""])
    headers = [
        "Backbone",
        "Task",
        "System",
        "Items x seeds",
        *(n.replace("_", " ").capitalize() for n in spans),
        "Basis",
    ]
    bases = [f"{basis}: {text}." for basis, text in BASES.items() if any(line.basis == basis for line in found.lines)]
    advice = [TO_NARROW] if any(line.basis != "measured" for line in found.lines) else []
    advice += [] if found.total()["money"] else ["--price IN,OUT (per million tokens) gives money."]
    advice += [] if found.total()["hours"] else ["--throughput TOKENS_PER_SECOND gives hours."]
    notes = "\n".join(f"- {note}" for note in (*bases, *ASSUMPTIONS))
    table = tabulate(rows, headers, disable_numparse=True)
    return "\n\n".join(filter(None, [table, in_brief(found), f"Assumptions:\n{notes}", " ".join(advice)]))


def _label(found: Estimate, line: estimate.Line) -> str:
    """With the options that tell it from the rest of a sweep."""
    peers = [
        o.options for o in found.lines if (o.backbone, o.task, o.system) == (line.backbone, line.task, line.system)
    ]
    swept = [f"{name}={value}" for name, value in line.options.items() if any(p.get(name) != value for p in peers)]
    return " ".join([line.system, *swept])


def _span(span: Span | None, unit: str = "") -> str:
    return " to ".join(dict.fromkeys(_rounded(value, unit) for value in span)) if span else "-"


def _rounded(value: float, unit: str) -> str:
    """To two digits, or whole below a thousand."""
    if value >= 1000 or value != int(value):
        value = round(value, 1 - floor(log10(value)))
    scale, prefix = next((s, p) for s, p in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")) if value >= s or s == 1)
    return f"{value / scale:g}{' ' * bool(unit)}{prefix}{unit}"
