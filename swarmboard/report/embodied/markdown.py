"""The embodied leaderboard as Markdown. A scene has three narrow tables, so that each fits a terminal."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from swarmboard.report.embodied.groups import Group, Table
from swarmboard.report.embodied.names import contender, labels, named_options, own_options, setting_parts
from swarmboard.report.rows import Row
from swarmboard.report.text import backbone_name, escape, notes, table, too_few

CAUSES = {
    "collision": "Collision",
    "interference": "Interference",
    "timeout": "Timeout",
    "goals_unmet": "Unmet",
    "no_plan": "No plan",
}
LONGEST_NOTE = 400
LEGEND = """\
- Success is all goals held with no collision, interference or timeout: the median over seeds, their range, and a 95%
  interval over starts. Completed is all goals held, and Goals is the share of jobs done, closing containers apart.
- A ceiling is scripted, and not ranked. qmix, mappo and gcs are given the oracle's plans and the hand-written reward.
- Sim s and LLM s are means over the successes of all seeds. Tokens are per episode; Token cost divides them by the
  smallest count over all scenes of that backbone, team size and back end. Steps, CPU min and Training (tokens) are
  what one seed's training used.
- Failures are shares of all episodes, and one may have several. Unmet ended early with goals left. No plan had no
  usable plan, or its training failed. Plan ok is the share of valid plans; Critic ok, of the critic's verdicts that
  agree with the validator."""


def render_groups(groups: Sequence[Group]) -> list[str]:
    return [*(part for group in groups for part in _group(group)), LEGEND] if groups else []


def _group(group: Group) -> list[str]:
    rows = [row for scene in group.scenes for row in scene]
    names, lead = labels(rows), group.lead
    model = f"on {backbone_name(lead)}" if lead.manifest.uses_model else "without a model"
    where = f"{model}: {', '.join(setting_parts(lead))}".removesuffix(": ")
    parts = []
    if len(group.scenes) > 1:
        parts += [escape(f"Success by scene {where}", prefix="## "), table(_overview(group.scenes, names), tight=True)]
        if len(group.tables) < len(group.scenes):
            parts.append("Scenes that a backbone has run too are shown in full with that backbone.")
    for scene in group.tables:
        manifest, items = scene[0].manifest, scene[0].summary.items
        engine = f"; {lead.manifest.engine}" if lead.manifest.uses_model else ""
        parts += [
            escape(f"{manifest.task} {where}", prefix="## "),
            escape(f"{items} {manifest.split} start(s){engine}."),
        ]
        for cells in (_outcome, _costs, _failures):
            parts.append(table([{"System": names[contender(row)], **cells(row)} for row in scene], tight=True))
        parts += ["\n".join(filter(None, (_notes(names[contender(row)], row, rows) for row in scene))), too_few(items)]
    return list(filter(None, parts))


def _overview(scenes: Sequence[Table], names: dict[str, str]) -> list[dict[str, str]]:
    """Those that have run more scenes come first, since means over different scenes do not compare."""
    columns = dict(zip(_scene_names(scenes), ({contender(row): row for row in scene} for scene in scenes), strict=True))

    def place(each: str) -> tuple[bool, int, float, str]:
        rows = [column[each] for column in columns.values() if each in column]
        return rows[0].manifest.ceiling, -len(rows), -fmean(row.summary.median or 0 for row in rows), names[each]

    return [
        {"System": names[each]}
        | {name: _figure(rows[each].summary.median if each in rows else None) for name, rows in columns.items()}
        for each in sorted(names, key=place)
    ]


def _scene_names(scenes: Sequence[Table]) -> list[str]:
    """A task that was run on different items or data has a column for each, in the order of its tables."""
    counts, seen, names = Counter(scene[0].manifest.task for scene in scenes), Counter[str](), []
    for row, *_ in scenes:
        seen[task := row.manifest.task] += 1
        names.append(f"{task} {seen[task]} ({row.summary.items} starts)" if counts[task] > 1 else task)
    return names


def _outcome(row: Row) -> dict[str, str]:
    summary = row.summary
    seeds, (low, high) = [score or 0 for score in summary.per_seed], summary.interval or (0, 1)
    return {
        "Success": _figure(summary.median),
        "Seeds": str(summary.seeds),
        "Range": f"{min(seeds):.2f}-{max(seeds):.2f}",
        "Interval": f"{low:.2f}-{high:.2f}",
        "Completed": _figure(summary.metrics.get("completed")),
        "Goals": _figure(summary.metrics.get("goal_fraction")),
    }


def _costs(row: Row) -> dict[str, str]:
    episodes, training = row.episodes, row.summary.training
    return {
        "Successes": f"{episodes.successes}/{row.summary.records}",
        "Sim s": _figure(episodes.sim_seconds, ".1f"),
        "LLM s": _figure(episodes.llm_seconds, ".1f"),
        "Tokens": _figure(row.summary.tokens if row.manifest.uses_model else None, ",.0f"),
        "Token cost": _figure(row.token_cost),
        "Steps": _steps(episodes.training_steps),
        "CPU min": _figure(episodes.training_seconds and episodes.training_seconds / 60, ".1f"),
        "Training": _figure(training.prompt_tokens + training.completion_tokens or None, ","),
    }


def _failures(row: Row) -> dict[str, str]:
    episodes = row.episodes
    noted = {"Plan ok": episodes.plan_validity, "Critic ok": episodes.critic_agreement}
    shares = {header: episodes.failures[cause] for cause, header in CAUSES.items()} | noted
    return {header: _figure(share) for header, share in shares.items()}


def _notes(label: str, row: Row, rows: Sequence[Row]) -> str:
    named, episodes = named_options(row, rows), row.episodes
    found = notes(row, {name: value for name, value in own_options(row).items() if name not in named}, skip={"critic"})
    if episodes.meta_steps:
        found.append(f"{_steps(episodes.meta_steps)} of the steps are meta-training")
    if episodes.failed_trainings:
        found.append(f"{episodes.failed_trainings} training(s) failed")
    short = "; ".join(textwrap.shorten(note, LONGEST_NOTE, placeholder=" ...") for note in found)
    return escape(f"{label}: {short}.", prefix="- ") if found else ""


def _figure(value: float | None, form: str = ".2f") -> str:
    return "-" if value is None else format(value, form)


def _steps(steps: float | None) -> str:
    return f"{steps / 1e6:.2f}M" if steps and steps >= 1e6 else _figure(steps, ",.0f")
