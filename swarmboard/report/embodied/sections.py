"""The embodied track's part of the leaderboard. A scene has four narrow tables, so that each fits a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from swarmboard.report.columns import EPISODE_COSTS, FAILURES, SUCCESS, TIMES
from swarmboard.report.document import Block, Bullets, Heading, Paragraph
from swarmboard.report.embodied.boards import BOARDS, three_boards
from swarmboard.report.embodied.episodes import ORACLE_NOTE
from swarmboard.report.embodied.groups import Group
from swarmboard.report.embodied.names import named_options, setting_parts
from swarmboard.report.rows import Row
from swarmboard.report.tables import by_group, make_table, overview, planned_comparisons
from swarmboard.report.wording import backbone_name, format_steps, notes, small_sample_warning, table_names

EMBODIED_TABLES = (SUCCESS, TIMES, EPISODE_COSTS, FAILURES)
"""The tables that every scene has."""
EMBODIED_NOTES = [
    "A row marked as a ceiling is a scripted upper bound, and is not ranked.",
    "A row marked as a floor is a simple script that a method should beat.",
    "A row marked with the oracle was given a scripted planner's plans, and so is no test of planning.",
    "qmix, mappo and gcs are given the hand-written reward.",
]
"""The part of the legend that is about rows rather than columns."""
LONGEST_NOTE = 400


def scene_overview(group: Group) -> Iterator[Block]:
    """Yield the table of a group's systems by scenes, if it has several scenes."""
    if len(group.scenes) > 1:
        yield from (Heading(f"Success by scene {_where(group)}"), overview(group.scenes))
        if len(group.tables) < len(group.scenes):
            yield Paragraph("Scenes that were also run with a model have their full tables under that model.")


def scene_sections(group: Group) -> Iterator[Block]:
    """Yield the tables and notes of each of a group's scenes."""
    rows, lead = [row for scene in group.scenes for row in scene], group.lead
    for name, scene in zip(table_names(group.tables), group.tables, strict=True):
        manifest, items = scene[0].manifest, scene[0].summary.items
        engine = f"; {lead.manifest.engine}" if lead.manifest.uses_model else ""
        yield Heading(f"{name.replace(f' ({manifest.split} split)', '')} {_where(group)}")
        yield Paragraph(f"{items} {manifest.split} {'chore' if scene[0].summary.groups else 'start'}(s){engine}.")
        if boards := three_boards(scene):
            for which, board in boards.items():
                yield from (Heading(BOARDS[which], 3), make_table(SUCCESS, board))
            yield Heading("Times, costs and failures", 3)
        yield from (make_table(kind, scene) for kind in EMBODIED_TABLES if not (boards and kind == SUCCESS))
        yield Bullets([remark for row in scene if (remark := _notes(row, rows))])
        yield from by_group(scene, "Score by family", transposed=True)
        yield from planned_comparisons(scene)
        yield from small_sample_warning(items)


def _where(group: Group) -> str:
    model = f"on {backbone_name(group.lead)}" if group.lead.manifest.uses_model else "without a model"
    return f"{model}: {', '.join(setting_parts(group.lead))}".removesuffix(": ")


def _notes(row: Row, rows: Sequence[Row]) -> str:
    named, episodes = named_options(row, rows), row.episodes
    unnamed = {name: value for name, value in row.manifest.changed_system_settings.items() if name not in named}
    found = notes(row, unnamed, skip={"critic", "edges_dropped", ORACLE_NOTE})
    if episodes.meta_steps:
        found.append(f"{format_steps(episodes.meta_steps)} of the training steps are meta-training")
    if episodes.failed_trainings:
        found.append(f"{episodes.failed_trainings} training(s) failed")
    short = "; ".join(textwrap.shorten(note, LONGEST_NOTE, placeholder=" ...") for note in found)
    return f"{row.label}: {short}." if found else ""
