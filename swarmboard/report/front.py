"""The top of a leaderboard: its findings, and the main tables of systems by tasks."""

from collections.abc import Iterator, Sequence

from swarmboard.report.columns import OVERVIEW, SAME
from swarmboard.report.document import Block, Bullets, Heading, Paragraph, Table
from swarmboard.report.embodied.boards import BOARDS, three_boards
from swarmboard.report.embodied.names import setting_parts
from swarmboard.report.findings import findings
from swarmboard.report.leaderboard import Board
from swarmboard.report.rows import FEWEST_TO_RANK, Row, group_by
from swarmboard.report.tables import columns_of, overview
from swarmboard.report.wording import ESTIMATE_LEGEND, backbone_name, listed, recorded_remark

Rankings = Sequence[Sequence[Row]]
AVERAGED, REPLAYED = "averaged", "recorded"
EMBODIED = (*BOARDS, "embodied")
"""The names of the embodied track's main tables."""
MARKS = [
    "A bold score is the best on its task and backbone, and one in italics is not significantly different from that. "
    f"Nothing is marked on fewer than {FEWEST_TO_RANK} items.",
    f"{SAME} marks a row whose seeds all gave the same answers, so that they amount to a single run.",
]
"""The part of the legend that explains how scores are marked."""


def headline(rankings: Rankings) -> Rankings:
    """Leave out smoke runs and runs on dev items, unless there is nothing else."""
    return [rows for rows in rankings if _is_headline(rows)] or rankings


def _is_headline(rows: Sequence[Row]) -> bool:
    return rows[0].can_rank and rows[0].manifest.split != "dev"


def main_rankings(board: Board) -> dict[str, Rankings]:
    """Return the rankings of each main table: the averages over models, and then those of each track.

    If the text track has both, recorded replies get a table of their own before that of live models.
    """
    text = headline([*board.averages, *board.unaveraged])
    averages, others = ([rows for rows in text if bool(rows[0].parts) == wanted] for wanted in (True, False))
    live = [rows for rows in others if not rows[0].manifest.recorded_models]
    replayed = [rows for rows in others if live and rows[0].manifest.recorded_models]
    found = {AVERAGED: averages, REPLAYED: replayed, "text": live or others, **_embodied(board)}
    return {track: rankings for track, rankings in found.items() if rankings}


def _embodied(board: Board) -> dict[str, Rankings]:
    """Return the three boards and the table of the other embodied tasks, each in the setting with the most rows."""
    settings: dict[str, list[Rankings]] = {name: [] for name in EMBODIED}
    for group in board.embodied:
        scenes = [three_boards(rows) or {"embodied": list(rows)} for rows in headline(group.scenes)]
        for name in {name for tables in scenes for name in tables}:
            settings[name].append([tables[name] for tables in scenes if name in tables])
    return {
        name: max(own, key=lambda scenes: (_is_headline(scenes[0]), sum(map(len, scenes))), default=[])
        for name, own in settings.items()
    }


def front(board: Board) -> Iterator[Block]:
    """Yield the findings, and then the main table of each track with what is needed to read it."""
    if not (tracks := main_rankings(board)):
        return
    yield from (Heading("Findings"), Bullets(findings([r for own in tracks.values() for r in own], board.controls)))
    for track, rankings in tracks.items():
        yield from (Heading(title_of(track, rankings)), main_table(track, rankings))
    rows = [row for rankings in tracks.values() for ranking in rankings for row in ranking]
    stat = "median" if rows[0].stat == "median" else "mean and standard deviation"
    sentences = [
        f"A score is the {stat} over seeds. Averages and costs per item are given for the rows that have every task.",
        MARKS[0],
        *MARKS[1:] * any(row.summary.same_for_all_seeds for row in rows),
        *_sources(rows),
        *[ESTIMATE_LEGEND] * any(row.tokens_estimated for row in rows),
    ]
    yield Paragraph(" ".join(sentences))


def _sources(rows: Sequence[Row]) -> list[str]:
    """Say on which tasks rows replay recorded replies, and whose those are."""
    pairs = dict.fromkeys(
        (source, row.manifest.task) for row in rows for source in row.manifest.recorded_models.values()
    )
    return [
        f"The recorded models on {listed([task for _, task in own])} replay {recorded_remark([source])}."
        for source, own in group_by(pairs, lambda pair: pair[0]).items()
    ]


def title_of(track: str, rankings: Rankings) -> str:
    """Name a main table by what all its rows have in common."""
    if track == AVERAGED:
        counts = [f"{len(rows[0].parts)} models on {rows[0].manifest.task}" for rows in rankings]
        return f"Averages over {listed(counts)}"
    if track in EMBODIED:
        models = [f" on {backbone_name(row)}" for row in rankings[0] if row.manifest.uses_model] or [""]
        title = BOARDS.get(track, "Embodied tasks") + models[0]
        return f"{title}: {', '.join(setting_parts(rankings[0][0]))}".removesuffix(": ")
    backbones = {backbone_name(rows[0]) for rows in rankings}
    if len(backbones) == 1:
        return f"Text tasks on {backbones.pop()}"
    return "Text tasks on recorded replies" if track == REPLAYED else "Text tasks"


def main_table(track: str, rankings: Rankings) -> Table:
    """Build a track's table of systems by tasks, in which the rows of several backbones stand together."""
    costs = [] if track in EMBODIED else columns_of([OVERVIEW], [row for rows in rankings for row in rows])
    # Latencies of different tasks, backbones and machines say too little beside each other.
    return overview(rankings, [column for column in costs if column.heading != "Latency"])
