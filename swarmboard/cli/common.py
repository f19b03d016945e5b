"""What the commands share: the application, common options, exit codes and output."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from swarmboard.harness.errors import WRONG_PATH, BadInput, Failure, Incomplete, say

app = typer.Typer(
    help="Benchmarks and leaderboards for LLM reasoning and multi-agent systems.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

STOPS, GRACE_SECONDS = (signal.SIGINT, signal.SIGTERM), 5
STOPPED = "Stopped. What is done is saved: run the same command again to resume."

Texts = list[str] | None
Suite = Annotated[str | None, Argument(help="A TOML file of settings, or a bundled suite's name. Flags override it.")]
Systems = Annotated[Texts, Option(metavar="NAMES", help="Systems or .py files, between commas; see `bench list`.")]
Tasks = Annotated[
    Texts, Option(metavar="NAMES", help="Tasks, .py, .csv or .jsonl files, or lm-eval:NAME. Default: all of the track.")
]
Backbones = Annotated[Texts, Option(metavar="NAMES", help="Presets, Hugging Face ids, folders or a server's names.")]
Results = Annotated[Path, Argument(help="A folder with runs in it.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


@contextmanager
def exit_codes() -> Iterator[None]:
    previous = {number: signal.signal(number, _interrupt) for number in STOPS}
    try:
        yield
    except KeyboardInterrupt:
        say(STOPPED)
        raise typer.Exit(Incomplete.exit_code) from None
    except Failure as failure:
        say(f"Error: {failure}")
        raise typer.Exit(failure.exit_code) from None
    except OSError as error:
        if isinstance(error, BrokenPipeError):  # as under `| head`, which Typer handles
            raise
        say(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}.")
        raise typer.Exit((BadInput if error.errno in WRONG_PATH else Incomplete).exit_code) from None
    finally:
        for number, handler in previous.items():
            if signal.getsignal(number) is _interrupt:
                signal.signal(number, handler)


def _interrupt(*_: object) -> None:
    """Cleans up, unless that takes long or the user insists: what is on disk is safe at any moment."""
    for number in STOPS:
        signal.signal(number, _leave)
    deadline = threading.Timer(GRACE_SECONDS, _leave)
    deadline.daemon = True
    deadline.start()
    raise KeyboardInterrupt


def _leave(*_: object) -> None:
    with suppress(OSError):
        os.write(2, f"\x1b[?25h{STOPPED}\n".encode() if os.isatty(2) else f"{STOPPED}\n".encode())  # the cursor is back
    os._exit(Incomplete.exit_code)


def results_only(as_json: bool) -> AbstractContextManager[object]:
    """What a user's system or grader prints is no result, and must not get into the JSON."""
    return redirect_stdout(sys.stderr if as_json else sys.stdout)


def to_json(value: object) -> str:
    return json.dumps(value, indent=1, default=str)


def to_table(entries: list[dict[str, Any]], width: int | None = 48) -> str:
    from tabulate import tabulate

    from swarmboard.report.document import printable

    def cell(value: object) -> str:
        return (
            " ".join(f"{key}={each}" for key, each in value.items())
            if isinstance(value, dict)
            else printable("-" if value is None else str(value))
        )

    rows = [[cell(value) for value in entry.values()] for entry in entries]
    return tabulate(rows, list(entries[0]), maxcolwidths=width, disable_numparse=True)
