"""The `bench` command: parse, call one function, print. Imports wait until a command runs, to keep `--help` quick."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from swarmboard.harness.errors import BadInput, Failure, Incomplete, say, unknown

app = typer.Typer(
    help="Benchmarks and leaderboards for LLM reasoning and multi-agent systems.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Texts = list[str] | None
Suite = Annotated[str | None, Argument(help="A TOML file of settings, or a bundled suite's name. Flags override it.")]
Systems = Annotated[Texts, Option(metavar="NAMES", help="Systems or .py files, between commas; see `bench list`.")]
Tasks = Annotated[
    Texts, Option(metavar="NAMES", help="Tasks, .py, .csv or .jsonl files, or lm-eval:NAME. Default: all of the track.")
]
Backbones = Annotated[Texts, Option(metavar="NAMES", help="Presets, Hugging Face ids, folders or a server's names.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


@contextmanager
def _exit_codes() -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    try:
        yield
    except KeyboardInterrupt:
        say("Stopped. What is done is saved: run the same command again to resume.")
        raise typer.Exit(Incomplete.exit_code) from None
    except Failure as failure:
        say(f"Error: {failure}")
        raise typer.Exit(failure.exit_code) from None
    except (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        say(f"Error: {error.filename}: {error.strerror}.")
        raise typer.Exit(BadInput.exit_code) from None
    finally:
        signal.signal(signal.SIGTERM, previous)


@app.command()
def run(
    suite: Suite = None,
    system: Systems = None,
    task: Tasks = None,
    backbone: Backbones = None,
    base_url: Annotated[Texts, Option(metavar="URL", help="An OpenAI-compatible server (/v1); may repeat.")] = None,
    model: Annotated[Texts, Option(metavar="ROLE=NAME", help="The model for a system's further role.")] = None,
    model_tag: Annotated[str | None, Option(help="Tells apart models that a server gives one name.")] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Seeds 0 to N-1. Default: 5.")] = None,
    limit: Annotated[int | None, Option(metavar="N", help="A fixed stratified subset of N items per task.")] = None,
    split: Annotated[str | None, Option(metavar="test|dev|full", help="Default: test.")] = None,
    set_: Annotated[
        Texts, Option("--set", metavar="[SYSTEM.]NAME=VALUE", help="A system's or task's option; 1,2,3 sweeps.")
    ] = None,
    concurrency: Annotated[int | None, Option(metavar="N", help="Most requests in flight.")] = None,
    max_tokens: Annotated[int | None, Option(metavar="N", help="The output limit of every request.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="How long a server may take to reply.")] = None,
    request: Annotated[Texts, Option(metavar="NAME=JSON", help="A further request field, as top_p=0.9.")] = None,
    engine: Annotated[str | None, Option(metavar="auto|vllm|embedded", help="What runs a local model.")] = None,
    engine_arg: Annotated[Texts, Option(metavar="ARG", help="For `vllm serve`, as --engine-arg=--seed=1.")] = None,
    no_cache: Annotated[bool | None, Option("--no-cache", help="Neither read nor write the reply cache.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The results root. Default: results.")] = None,
    item: Annotated[str | None, Option(metavar="ID", help="Show one item's calls and verdict; save no run.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The seed for --item. Default: 0.")] = None,
    on_error: Annotated[str | None, Option(metavar="stop|zero", help="If a system raises. Default: stop.")] = None,
    max_total_tokens: Annotated[int | None, Option(metavar="N", help="Stop, resumably, once this is spent.")] = None,
    dry_run: Annotated[bool | None, Option("--dry-run", help="Print the plan and its cost; send nothing.")] = None,
    price: Annotated[str | None, Option(metavar="IN,OUT", help="Per million tokens, for the estimate.")] = None,
    throughput: Annotated[float | None, Option(metavar="N", help="Tokens a second, for the estimate.")] = None,
    as_json: Json = False,
) -> None:
    """Train what is missing, run every item and seed, and print the leaderboard. Run it again to resume."""
    flags = {name: value for name, value in locals().items() if name not in ("suite", "set_", "as_json")}
    with _exit_codes():
        from swarmboard import api
        from swarmboard.harness.config import assignments, sweeps
        from swarmboard.harness.estimates.text import in_full
        from swarmboard.harness.models.gate import Spent
        from swarmboard.harness.suites import configure
        from swarmboard.report.markdown import render

        flags["set"], flags["model"] = sweeps(set_ or ()), assignments("--model", model or ())
        flags["request"] = assignments("--request", request or (), as_json=True)
        settings, spent = configure(suite, flags), Spent()
        # What a system prints is no result, and must not get into the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            if settings.dry_run:
                found = api.estimate(settings)
                result, text = found.as_dict(), in_full(found)
            elif settings.item:
                result, text = {"items": api.run_item(settings, spent, printed=not as_json)}, ""
            else:
                board = api.run_all(settings, spent)
                result, text = {"runs": board.as_dicts()}, render(board, groups=False)
        print(_json(result | {"spent": vars(spent)}) if as_json else text)


@app.command()
def score(
    replies: Annotated[Path, Argument(help='JSON lines, each with "item" and "output".')],
    task: Annotated[str, Option(metavar="NAME", help="The task whose grader to use.")],
    set_: Annotated[Texts, Option("--set", metavar="NAME=VALUE", help="An option of the task.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one verdict a line, in the file's order.")] = False,
) -> None:
    """Grade replies that were made elsewhere."""
    with _exit_codes():
        from swarmboard.harness.config import sweeps
        from swarmboard.harness.entries import load_task, select
        from swarmboard.harness.scoring import score_file, tally
        from swarmboard.harness.suites import configure

        first, *others = select(configure(None, {"task": task, "set": sweeps(set_ or ())})).tasks
        if others:
            raise BadInput("Name one task, with one value for each option.")
        grader = load_task(*first)
        verdicts = score_file(grader, replies)
        print("\n".join(map(json.dumps, verdicts)) if as_json else _table([tally(grader, verdicts)]))


@app.command()
def leaderboard(
    results: Annotated[Path, Argument(help="A folder with runs in it.")] = Path("results"),
    out: Annotated[Path, Option(metavar="DIR", help="For leaderboard.md and plots.")] = Path("leaderboards"),
    format_: Annotated[str, Option("--format", metavar="md", help="Markdown.")] = "md",
    as_json: Json = False,
) -> None:
    """Make the leaderboard from run folders."""
    with _exit_codes():
        from swarmboard.harness.files import write_atomically
        from swarmboard.harness.runs import find_runs
        from swarmboard.report.embodied.plots import write_plots
        from swarmboard.report.leaderboard import make_board
        from swarmboard.report.markdown import FILE, render

        if format_.lower() != "md":
            raise unknown("format", format_, ["md"])
        board = make_board(run for run in find_runs(results) if not run.manifest.is_scripted)
        plots = write_plots(board.embodied, out)
        write_atomically(out / FILE, render(board, plots=plots))
        print(_json({"runs": board.as_dicts()}) if as_json else render(board, groups=False))
        say(f"Wrote {out / FILE}{f' and {len(plots)} plot(s)' if plots else ''}.")


@app.command()
def export(
    run: Annotated[str, Argument(help="A HumanEval run: its folder, or its system under results.")],
    seed: Annotated[int | None, Option(metavar="N", help="Only this seed. Default: all, for pass@k.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the samples.")] = Path("samples.jsonl"),
    as_json: Json = False,
) -> None:
    """Write a run's HumanEval samples in the format of OpenAI's human-eval."""
    with _exit_codes():
        from swarmboard.report.samples import export_samples

        exported = export_samples(run, seed, out)
        print(_json(exported.as_dict()) if as_json else exported)


@app.command()
def show(
    run: Annotated[str, Argument(help="An embodied run: its folder, or its system under results.")],
    item: Annotated[str | None, Option(metavar="ID", help="A start, as test/7. Default: the run's first.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Default: 0.", show_default=False)] = 0,
    tick: Annotated[int | None, Option(metavar="N", help="The tick to draw, or an animation's last.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="A .gif, or a .png, .svg or .pdf.")] = Path("episode.gif"),
) -> None:
    """Draw a recorded episode on its floor plan, with its dependency graph."""
    with _exit_codes():
        from swarmboard import inspection

        inspection.show(run, item, seed, tick, out)
        say(f"Wrote {out}.")


@app.command()
def parity(
    task: Annotated[Texts, Option(metavar="NAMES", help="Default: all four thor- tasks.")] = None,
    set_: Annotated[Texts, Option("--set", metavar="NAME=VALUE", help="An option of the tasks, as agents=2.")] = None,
    limit: Annotated[int, Option(metavar="N", help="Episodes for each task.")] = 3,
    as_json: Json = False,
) -> None:
    """Play grid episodes on a real AI2-THOR build, and list what differs. Exits 1 if anything does."""
    with _exit_codes():
        from swarmboard import inspection
        from swarmboard.harness.config import sweeps

        rows = inspection.parity(task, sweeps(set_ or ()), limit)
        print(
            _json(rows) if as_json else _table([row | {"differences": "; ".join(row["differences"])} for row in rows])
        )
    raise typer.Exit(int(any(row["differences"] for row in rows)))


@app.command()
def data(
    suite: Suite = None, system: Systems = None, task: Tasks = None, backbone: Backbones = None, as_json: Json = False
) -> None:
    """Fetch data and weights now, for a machine that is offline later. With no arguments: all tasks' data."""
    with _exit_codes():
        from swarmboard.harness.catalogue import fetch
        from swarmboard.harness.suites import configure, parts

        fetched = fetch(parts(configure(suite, {"system": system, "task": task, "backbone": backbone})))
        print(_json(fetched) if as_json else _table(fetched))


@app.command("list")
def list_(as_json: Json = False) -> None:
    """Show the systems and tasks with their options, the backbone presets and the bundled suites."""
    from swarmboard.harness.catalogue import catalogue

    sections = catalogue()
    tables = (f"{title.upper()}\n{_table(entries)}" for title, entries in sections.items())
    print(_json(sections) if as_json else "\n\n".join(tables))


def _json(value: object) -> str:
    return json.dumps(value, indent=1, default=str)


def _table(entries: list[dict[str, Any]]) -> str:
    from tabulate import tabulate

    def cell(value: object) -> str:
        return " ".join(f"{key}={each}" for key, each in value.items()) if isinstance(value, dict) else str(value)

    rows = [[cell(value) for value in entry.values()] for entry in entries]
    return tabulate(rows, list(entries[0]), maxcolwidths=48, disable_numparse=True)
