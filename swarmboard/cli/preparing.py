"""The subcommands that help to prepare a run: `list`, `data` and `doctor`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from swarmboard.cli.common import Json, Suite, Texts, command, exit_codes, results_only, to_json, to_table
from swarmboard.harness.errors import BadInput

HEADING = "Prepare a run"
BUILT_IN_CATALOGUE = Path(__file__).parents[1] / "built_in.json"
"""What `bench list` shows of the built-in names. scripts/list-built-ins writes it, and a test keeps it current."""
LONGEST_LABEL = 2000
"""The number of characters of a label that `data --show` prints. Some tests run to hundreds of kilobytes."""


@command(HEADING, "list")
def list_(
    name: Annotated[
        str | None,
        Argument(
            help="The system, task, backbone or suite to describe. It may also be your own file, as for --system "
            "and --task of `bench run`, or a suite's TOML file."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List systems, tasks, backbones and suites, or describe one.

    Given the name of a system or task, this shows every option that --set can change, with its type, its default and
    what it does.

    \b
    Examples:
      bench list
      bench list dynaswarm
      bench list my_method.py
    """
    with exit_codes():
        from swarmboard.cli import catalogue_text

        if name is None:
            with results_only(as_json):
                sections = _catalogue()
            print(to_json(sections) if as_json else catalogue_text.overview(sections))
        else:
            from swarmboard.harness.planning.catalogue import describe

            with results_only(as_json):
                found = describe(name)
            print(to_json(found) if as_json else "\n\n\n".join(map(catalogue_text.page, found)))


def _catalogue() -> Any:
    """Return all that can be named. Only if a package adds to that is any code imported, which takes seconds."""
    from swarmboard.harness.util.entry_points import installed

    if not (installed("system") or installed("task")):
        return json.loads(BUILT_IN_CATALOGUE.read_text(encoding="utf-8"))
    from swarmboard.harness.planning.catalogue import catalogue

    return catalogue()


@command(HEADING)
def data(
    suite: Suite = None,
    system: Annotated[
        Texts,
        Option(
            metavar="NAMES",
            help="Download what these systems need: the models that they fine-tune and, without --task, the data of "
            "their track's tasks.",
        ),
    ] = None,
    task: Annotated[
        Texts, Option(metavar="NAMES", help="Download the data of these tasks, named as for `bench run`.")
    ] = None,
    backbone: Annotated[
        Texts, Option(metavar="NAMES", help="Download the weights of these presets or Hugging Face ids.")
    ] = None,
    show: Annotated[
        str | None,
        Option(metavar="FILE_OR_TASK", help="Print one item's prompt and label, and check a file's labels."),
    ] = None,
    item: Annotated[
        str | None, Option(metavar="ID", help="The item that --show prints. Default: the first test item.")
    ] = None,
    set_: Annotated[
        Texts, Option("--set", metavar="NAME=VALUE", help="Set an option, as for `bench run`. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Download data and model weights, or show an item of a task.

    To run offline later, give it the suite or the names that you will give to `bench run`. With no arguments, it
    downloads the data of all built-in tasks. This machine need not be able to run the models.

    \b
    Examples:
      bench data --task gsm8k --backbone llama3-8b
      bench data --show my_questions.xlsx
    """
    with exit_codes():
        from swarmboard.harness.config.settings import sweeps
        from swarmboard.harness.config.suites import configure, parts
        from swarmboard.harness.planning.prefetch import fetch
        from swarmboard.harness.planning.preflight import preview

        if (suite or system or task or backbone) if show else item:
            raise BadInput("--show takes one task or file, and goes with no flags but --item, --set and --json.")
        flags = {"system": system, "task": show or task, "backbone": backbone, "item": item, "set": sweeps(set_ or ())}
        if show:
            with results_only(as_json):
                shown = preview(configure(None, flags))
            print(to_json(shown) if as_json else _item_as_text(shown))
        else:
            fetched = fetch(parts(configure(suite, flags)))
            print(to_json(fetched) if as_json else to_table(fetched))


def _item_as_text(shown: dict[str, Any]) -> str:
    from swarmboard.report.document import printable

    label = (
        shown["label"]
        if isinstance(shown["label"], str)
        else json.dumps(shown["label"], default=str, ensure_ascii=False)
    )
    more = f" ... and {len(label) - LONGEST_LABEL:,} more characters" * (len(label) > LONGEST_LABEL)
    prompt = f"--- Prompt of {shown['task']} item {shown['item']}\n{shown['prompt']}"
    text = f"{prompt}\n\n--- Label\n{label[:LONGEST_LABEL]}{more}"
    return "\n".join(map(printable, text.expandtabs(4).split("\n")))


@command(HEADING)
def doctor(
    base_url: Annotated[
        Texts,
        Option(metavar="URL", help="Also test this OpenAI-compatible server, by sending it four short requests."),
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="The server's model to test. Default: the first that it lists.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check that this machine, or a server, is ready for a run.

    This reports the devices, engines, optional packages, data, weights, reply cache and sandbox, and downloads nothing.
    A "note" limits what you can run. A "problem" would stop a run, and makes this command exit with code 2.
    """
    with exit_codes():
        from swarmboard.doctor import examine
        from swarmboard.harness.config.suites import configure

        rows = [row._asdict() for row in examine(configure(None, {"base_url": base_url, "backbone": backbone}))]
        print(to_json(rows) if as_json else to_table(rows, width=80))
    raise typer.Exit(BadInput.exit_code * any(row["status"] == "problem" for row in rows))
