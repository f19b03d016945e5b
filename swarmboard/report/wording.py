"""The names, notes and number formats that all reports share."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from swarmboard.harness.storage.format import differing
from swarmboard.harness.storage.money import dollars_by_role, models_of, unpriced
from swarmboard.harness.storage.traces import charged_for_repeats
from swarmboard.harness.util.hashing import digest
from swarmboard.report.document import Block, Paragraph
from swarmboard.report.rows import FEWEST_TO_RANK, Row

ESTIMATE = "≈"
"""The mark before a figure that rests on estimated token counts."""
ESTIMATE_LEGEND = (
    f"{ESTIMATE} marks a figure that rests on estimated token counts, because no exact ones were reported."
)
UNMETERED = (
    "it is unmetered: it answered without one call that swarmboard saw, so its cost and its model are not known. Its "
    "calls must go to model.endpoint(), or for a program to the address in OPENAI_BASE_URL"
)
"""The remark on a row whose system has answered without a call to its backbone."""
MANY_ROLES = 3
"""A row with at least this many roles besides its backbone names only the models that it called."""
MOST_LISTED_NUMBERS = 2
"""A note with more distinct numbers than this is summarised."""
CUT_SHORT = {"refused": "had a prompt that the server refused", "limit": "went past a limit on one item"}
"""The statuses that may say more about a server or a flag than about a system, and what each means."""


def backbone_name(row: Row) -> str:
    """Return the name of a row's backbone, with its model tag if that differs from the name."""
    name, tag = row.manifest.backbone, row.manifest.model.get("tag")
    return name if tag in (None, name.lower()) else f"{name} ({tag})"


def backbone_names(tables: Sequence[Sequence[Row]]) -> list[str]:
    """Name each table's backbone, with whatever tells it from another model of the same name, such as its precision."""
    leads = [next((row for row in table if row.manifest.uses_model), table[0]) for table in tables]
    names = []
    for row in leads:
        namesakes = [other.manifest.model for other in leads if backbone_name(other) == backbone_name(row)]
        facts = ", ".join(str(value)[:20] for value in differing(row.manifest.model, namesakes).values())
        names.append(f"{backbone_name(row)} ({facts})" if facts else backbone_name(row))
    return names


def table_names(tables: Sequence[Sequence[Row]]) -> list[str]:
    """Name each table after its task, and add what tells it from the task's tables on other items, data or graders.

    Tables that differ only in their backbone have the same name.
    """

    def plain(row: Row) -> dict[str, Any]:
        changed = row.manifest.changed_task_options
        return {"items": f"{row.summary.items} items"} | {name: f"{name}={value}" for name, value in changed.items()}

    def hidden(row: Row) -> dict[str, Any]:
        run = row.manifest
        parts = {"data": run.fingerprints["data"], "grader": run.grader, "subset": sorted(run.scope.items)}
        return {name: f"{name} {digest(part)[:6]}" for name, part in parts.items()}

    firsts: dict[tuple[str, str, str], Row] = {}
    for row, *_ in tables:
        firsts.setdefault((row.manifest.task, row.manifest.split, row.test_set_key), row)
    names = {}
    for place, row in firsts.items():
        kin = [other for at, other in firsts.items() if at[:2] == place[:2]]
        twins = [other for other in kin if plain(other) == plain(row)]
        facts = [
            *differing(plain(row), list(map(plain, kin))).values(),
            *differing(hidden(row), list(map(hidden, twins))).values(),
        ]
        facts = [f"{place[1]} split"] * (place[1] != "test") + facts
        names[place] = f"{place[0]} ({', '.join(facts)})" if facts else place[0]
    return [names[row.manifest.task, row.manifest.split, row.test_set_key] for row, *_ in tables]


def listed(names: Sequence[str]) -> str:
    """Join names as a sentence lists them: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def notes(row: Row, options: dict[str, Any], skip: Collection[str] = ()) -> list[str]:
    """Return remarks on what a row's cells do not show: options, other models, the system's notes and failures.

    Args:
        row: The row to describe.
        options: The options to list.
        skip: The names of the system's own notes to leave out, such as those that a table shows already.
    """
    summary, manifest = row.summary, row.manifest
    tuned = {role: manifest.options[role] for role in manifest.tuned_models}
    found = [format_options(options | tuned)] if options or tuned else []
    found += _of_roles(row)
    if manifest.prices and (missing := unpriced(manifest)):
        found.append(f"no dollars are shown, because {' and '.join(missing)} has no price")
    if manifest.judge and (cost := summary.grading):
        figure = marked(f"{cost.prompt_tokens + cost.completion_tokens:,}", bool(cost.estimated_calls))
        found.append(f"judged by {manifest.judge.name}, whose {figure} tokens in all are not charged to the system")
    for name, counts in summary.notes.items():
        if name not in skip:
            found.append(f"{name}: {_tally(counts)}")
    if failed := [f"{count} {status}" for status, count in summary.statuses.items() if count and status != "ok"]:
        found.append(f"{', '.join(failed)} of {summary.records} answers")
    if summary.truncated_calls:
        found.append(f"{summary.truncated_calls} call(s) hit the output limit (raise it with --max-tokens)")
    return found + caveats(row)


def _of_roles(row: Row) -> list[str]:
    """Say what each role's model costs per item. With `MANY_ROLES` or more, list only those that used tokens."""
    summary, roles = row.summary, row.manifest.roles
    bills, sentences, entries = dollars_by_role(row.manifest, dict(summary), summary.roles), [], []
    for role, share in summary.roles.items():
        tokens = share.get("prompt_tokens", 0) + share.get("completion_tokens", 0)
        figure = marked(f"{tokens:,.0f}", bool(share.get("estimated_calls")))
        bill = f", for {format_dollars(bills[role])}" if bills else ""
        sentences.append(f"{role} on {roles[role].name} uses {figure} of the tokens per item{bill}")
        entries += [f"{roles[role].name} ({figure}{bill})"] * bool(tokens)
    if len(roles) < MANY_ROLES:
        return sentences
    return [f"of the tokens per item, some go to {listed(entries)}" if entries else "it asks only the backbone"]


def _tally(counts: Mapping[str, int]) -> str:
    """List how often each value of a note occurs. Several numbers are given as their mean and range."""
    if len(counts) <= MOST_LISTED_NUMBERS or not all(re.fullmatch(r"-?\d{1,18}(\.\d+)?", value) for value in counts):
        return ", ".join(f"{value} ({count}x)" for value, count in counts.items())
    values = list(map(float, counts))
    return f"mean {fmean(values, list(counts.values())):.3g}, from {min(values):g} to {max(values):g}"


def price_legend(rows: Sequence[Row]) -> list[str]:
    """Return a sentence on the prices of each model that these rows use."""
    prices = {name: row.manifest.prices.get(name.lower()) for row in rows for name in models_of(row.manifest)}
    kinds = ("input", "output", "cached input", "reasoning")
    by_model = {name: zip(price, kinds, strict=False) for name, price in sorted(prices.items()) if price}
    return [
        f"A million tokens of {name} cost {', '.join(f'${each:g} for {kind}' for each, kind in own)}."
        for name, own in by_model.items()
    ]


def caveats(row: Row) -> list[str]:
    """Return remarks on the fields that a server refused for a row, and on tokens that were not counted as usual."""
    summary = row.summary
    found = [
        f"{_without(field)} for {count} of {summary.records} answers" for field, count in summary.dropped_fields.items()
    ]
    uncounted = [f"{summary.estimated_calls:,} call(s)"] * row.tokens_estimated + ["training"] * row.training_estimated
    if sources := row.manifest.recorded_models.values():
        found.append(f"replays {recorded_remark(sources)}" + "; some token counts are estimates" * bool(uncounted))
    elif uncounted:
        found.append(f"the tokens of {' and of '.join(uncounted)} are estimated")
    if summary.is_unmetered:
        found.append(UNMETERED)
    elif summary.unmetered:
        found.append(f"{summary.unmetered} of {summary.records} answers took no metered call, and count as free")
    if summary.local_tokens and (lacking := summary.uncounted_computations):
        found.append(f"local tokens were not counted for {lacking} of {summary.records} answers")
    if summary.calls > 1 and charged_for_repeats(row.run):
        found.append("an earlier version charged it again for each repeated request, so its costs are too high")
    return found


def recorded_remark(sources: Iterable[str]) -> str:
    """Say whose recorded replies are replayed, and what follows from that."""
    return f"{listed(list(dict.fromkeys(sources)))}, made with their own prompts and saved without times"


def _without(field: str) -> str:
    if field == "response_format":
        return "the schema was only asked for in the prompt, not enforced,"
    return f"requests went without {field}, which the server refused,"


def comparison_caveats(rows: Mapping[str, Row]) -> list[str]:
    """Return a sentence for each of these named rows whose figures should not be compared without a warning."""
    sentences = []
    for name, row in rows.items():
        counts, records = row.summary.statuses, row.summary.records
        lost = [f"{counts[each]} of {records} answers {why}" for each, why in CUT_SHORT.items() if each in counts]
        if found := lost + caveats(row):
            sentences.append(f"{name}: {'; '.join(found)}.")
    return sentences


def marked(figure: str, estimated: bool) -> str:
    """Put the mark of an estimate before a figure, if it is one."""
    return ESTIMATE * estimated + figure


def small_sample_warning(items: int) -> list[Block]:
    """Return a warning if there are too few items to rank the systems, and otherwise no block."""
    warning = Paragraph(f"This sample of {items} item(s) is too small to rank by.", strong=True)
    return [warning] if items < FEWEST_TO_RANK else []


def format_options(options: Mapping[str, Any]) -> str:
    """Format options as `name=value, name=value`."""
    return ", ".join(f"{name}={value}" for name, value in options.items())


def format_number(value: float | None, form: str = ".2f") -> str:
    """Format a number, or return a dash for None."""
    return "-" if value is None else format(value, form)


def format_dollars(dollars: float) -> str:
    """Format an amount to the cent, or with three significant digits if it is below a dollar."""
    return f"${dollars:,.{max(2, 2 - math.floor(math.log10(dollars))) if dollars > 0 else 2}f}"


def format_score(row: Row, score: float) -> str:
    """Format a score with the number of digits that is usual on a row's track."""
    return f"{score:.{3 if row.manifest.track == 'text' else 2}f}"


def format_share(share: float) -> str:
    """Format a share as a percentage. One that would round to nothing is shown as "<0.1%"."""
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def format_p(p: float) -> str:
    """Format a p-value with three decimals. A smaller one is shown as "0.001 or less"."""
    return f"{max(p, 0.001):.3f}" + " or less" * (p < 0.001)


def format_interval(interval: tuple[float, float]) -> str:
    """Format the confidence interval of a difference, with signs."""
    return "{:+.3f} to {:+.3f}".format(*interval)


def format_steps(steps: float) -> str:
    """Format a number of environment steps, in millions if it is that large."""
    return f"{steps / 1e6:.2f}M" if steps >= 1e6 else f"{steps:,.0f}"
