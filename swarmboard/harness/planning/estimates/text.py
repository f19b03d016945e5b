"""Formatting a cost estimate: as one line before a run, or as the table and notes of `--dry-run`."""

import textwrap

from tabulate import tabulate

from swarmboard.harness.contracts import Span
from swarmboard.harness.planning.estimates import item_cost, totals
from swarmboard.harness.planning.estimates.totals import Estimate
from swarmboard.harness.storage.format import RECORDED, differing

COUNT_SUFFIXES = ("", "k", "M", "B")
BYTE_SUFFIXES = (" B", " kB", " MB", " GB")
BASES = {
    "formula": "the calls per item follow from the system's options",
    "measured": "the calls and tokens per item are the means of an earlier run under --out, give or take three "
    "standard errors. If that run is complete and has the same training options too, the cost of training and the "
    "Sent columns are scaled from its own",
    "rehearsed": "the calls per item were counted by running the system on one item with stand-in replies",
    "assumed": "the system does not declare its cost, so it is assumed to make {} to {} calls per item and, if it "
    "learns, to try each train and dev item {} to {} times".format(*item_cost.UNKNOWN_CALLS, *item_cost.UNKNOWN_TRIALS),
    totals.CONTROL: "the vote that --equal-cost adds costs as much as the test items of the most expensive system. "
    "Smaller votes reuse its samples",
    "team": "the system has a list of models, and is assumed to make from one call per item to one for each model, "
    "or to as many as it would without them",
    RECORDED: "the replies exist already, so nothing is sent. Calls, tokens and time are not estimated",
    item_cost.NO_CALLS: "the system calls no model. The time and disk space of its own training are not estimated",
}
"""The explanation of each value in the table's Basis column."""
ASSUMPTIONS = [
    "Calls and Tokens count all that a system is charged, over all seeds and with training. The Sent columns count "
    "only what goes to the model, which is what money, hours and disk space depend on.",
    "Identical requests are sent only once. Seeds therefore share their greedy calls, and a later attempt at the same "
    "item is assumed to send {:.0%} to {:.0%} of its calls. Requests that are already cached, or that several runs "
    "share, are not subtracted.".format(*totals.SENT_AGAIN),
    "Unless the basis is 'measured', the model is assumed to follow the requested formats; if it does not, searches "
    "end early. A reply is assumed to average 2 to 200 tokens for a direct answer, 30 to 400 with step-by-step "
    "reasoning and 10 to 250 in a search, within the output limit. A reasoning model adds {} to {} tokens to each. "
    "A token is taken to be {} to {} characters.".format(
        *item_cost.REASONING_TOKENS, *sorted(item_cost.CHARACTERS_PER_TOKEN)
    ),
    "The true cost is likely to lie in each range, but not certain to: a range does not assume that all the unknowns "
    "are at their worst at once.",
    "Disk space covers the run folders, trained weights and the reply cache, but not downloaded models. The "
    "temporary disk is for an index of the replies, in TMPDIR or /var/tmp, and is freed when the command ends.",
    "Hours include fine-tuning, and assume that the model is kept busy at the given throughput.",
]
UNLISTED = ("training_tokens", "temporary_disk")
"""The figures that have no column, so that the table fits a terminal."""
TO_NARROW = f"To narrow the ranges, first make a run with --seeds 1 and --limit {item_cost.FEWEST_MEASURED} or more."
TRAINING_GUESSED = (
    "The training of {} is not measured, and the Sent columns may be far too high: a swarm can repeat nearly all its "
    "requests. To measure it, first make a run with --seeds 1 and the same training options."
)
FOR_MONEY = "To estimate the bill, add --price IN,OUT with the prices of a million input and a million output tokens."
FOR_HOURS = "To estimate the hours, add --throughput with the model's tokens per second."


def in_brief(found: Estimate) -> str:
    """Sum up in one sentence what the runs will send, and the disk space, money and time that they will take."""
    wordings = {"sent_calls": "{} calls", "sent_tokens": "{} tokens to send", "disk": "{} of disk"}
    wordings |= {"temporary_disk": "{} of temporary disk", "money": "a bill of {}", "hours": "{} hours"}
    parts = [
        wordings[name].format(_span(span, name)) for name, span in found.total().items() if span and name in wordings
    ]
    return f"Estimate for {len(found.lines)} run(s), training included: {', '.join(parts)}."


def in_full(found: Estimate) -> str:
    """Format a table with a row for each run, followed by the totals, the assumptions and advice."""
    total = found.total()
    spans = [name for name in total if name not in UNLISTED and any(getattr(line, name) for line in found.lines)]
    rows = [
        [line.backbone, line.task, _label(found, line), f"{line.items} x {line.seeds}"]
        + [_span(getattr(line, name), name) for name in spans]
        + [line.basis]
        for line in found.lines
    ]
    rows.append(["Total", "", "", "", *(_span(total[name], name) for name in spans), ""])
    headers = [
        "Backbone",
        "Task",
        "System",
        "Items x seeds",
        *(n.replace("_", " ").capitalize() for n in spans),
        "Basis",
    ]
    bases = [
        f"Basis {name!r}: {text}." for name, text in BASES.items() if any(line.basis == name for line in found.lines)
    ]
    advice = [TO_NARROW] if any(line.basis not in ("measured", totals.CONTROL) for line in found.with_model) else []
    if guessed := {line.system for line in found.lines if line.basis == "measured" and line.training_guessed}:
        advice.append(textwrap.fill(TRAINING_GUESSED.format(", ".join(sorted(guessed))), 120))
    advice += [] if total["money"] or not found.with_model else [FOR_MONEY]
    advice += [] if total["hours"] or not found.with_model else [FOR_HOURS]
    assumed = [*bases, *ASSUMPTIONS] if found.with_model else bases
    notes = "\n".join(textwrap.fill(f"- {note}", 120, subsequent_indent="  ") for note in assumed)
    table = tabulate(rows, headers, disable_numparse=True)
    return "\n\n".join(filter(None, [table, in_brief(found), f"Assumptions:\n{notes}", "\n".join(advice)]))


def _label(found: Estimate, line: totals.RunEstimate) -> str:
    """Return a run's system name, followed by the options that set it apart from the other runs of a sweep."""
    peers = [
        o.options for o in found.lines if (o.backbone, o.task, o.system) == (line.backbone, line.task, line.system)
    ]
    swept = [f"{name}={value}" for name, value in differing(line.options, peers).items()]
    return " ".join([line.system, *swept])


def _span(span: Span | None, column: str) -> str:
    """Format a range as "low to high", or as one number if both ends round to the same."""
    return " to ".join(dict.fromkeys(_rounded(value, column) for value in span)) if span else "-"


def _rounded(value: float, column: str) -> str:
    if column in ("money", "hours"):
        return f"{value:,.2f}" if value < 10 else f"{value:,.0f}"
    value = round(value) if value < 1000 else float(f"{value:.2g}")
    power = min((len(str(int(value))) - 1) // 3, 3)
    return f"{value / 1000**power:g}{(BYTE_SUFFIXES if column.endswith('disk') else COUNT_SUFFIXES)[power]}"
