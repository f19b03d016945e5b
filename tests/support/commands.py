"""Running `bench`, and reading what it wrote."""

import json
import re
from pathlib import Path

from typer.testing import CliRunner

import swarmboard as sb
from swarmboard.cli import app


def bench(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def timeless(results="results"):
    """The records, times apart."""
    return sb.load(results).drop(columns=["seconds", "compute_seconds"]).astype(object).fillna("").to_dict("records")


def only(name, results="results"):
    [path] = Path(results).rglob(name)
    return path


def tables(markdown):
    """Each as its rows, with the cells by heading."""
    for table in re.findall(r"(?:^\|.*\n)+", markdown, re.M):
        split = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
        head, _, *lines = ([cell.strip(" *") for cell in cells] for cells in split)
        yield [dict(zip(head, cells, strict=True)) for cells in lines]


def board_pages(folder="leaderboards"):
    """The text of a written leaderboard, with the front page last."""
    pages = [
        *Path(folder).glob("overviews.md"),
        *sorted(Path(folder).glob("tasks/*.md")),
        Path(folder, "leaderboard.md"),
    ]
    return "\n".join(page.read_text() for page in pages)


def read_json(name, results="results"):
    return json.loads(only(name, results).read_text())
