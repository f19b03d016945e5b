"""The subcommands for saved runs: `leaderboard`, `view`, `runs`, `compare`, `check`, `export` and `pack`."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from swarmboard.cli.common import PRICE_FORM, PRICE_HELP, Json, Results, Texts, command, exit_codes, to_json, to_table
from swarmboard.harness.errors import BadInput, say

if TYPE_CHECKING:
    from swarmboard.harness.storage.format import Run
    from swarmboard.report.gate import Limits
    from swarmboard.report.leaderboard import Board
    from swarmboard.report.rows import Stat

HEADING = "Read and compare results"
StatName = Annotated[
    str,
    Option(
        "--stat",
        metavar="median|mean-std",
        help="How to summarise a row's scores over its seeds: by their median, or by mean and standard deviation.",
    ),
]
BoardSuite = Annotated[
    str | None,
    Option(
        metavar="FILE", help="A suite whose [board] table selects, labels and compares the rows, or which gives prices."
    ),
]
Prices = Annotated[Texts, Option("--price", metavar=PRICE_FORM, help=f"{PRICE_HELP} Default: those of the runs.")]
Reference = Annotated[
    str | None,
    Option(metavar="SYSTEM", help="Show every row's difference from this system or row, with its interval and test."),
]
Tolerance = Annotated[
    Texts,
    Option(
        metavar="[TASK=]FRACTION",
        help="The largest drop in mean score that passes, such as 0.02, 2% or mmlu=1%. May be repeated. "
        "By default, any drop fails.",
    ),
]
CostTolerance = Annotated[
    Texts,
    Option(
        metavar="[TASK=]FRACTION",
        help="The largest rise in tokens per item that passes, such as 10%. By default, any rise passes.",
    ),
]
Significant = Annotated[
    bool, Option("--significant", help="Fail a drop only if it is statistically significant (p below 0.05).")
]


@command(HEADING)
def leaderboard(
    results: Results = Path("results"),
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the files to.")] = Path("leaderboards"),
    format_: Annotated[
        Texts,
        Option(
            "--format",
            metavar="md,tex,csv,html,pdf,png",
            help="The formats to write, one or more. The last two are of the plots. Default: md.",
        ),
    ] = None,
    suite: BoardSuite = None,
    stat: StatName = "median",
    reference: Reference = None,
    price: Prices = None,
    check: Annotated[
        bool, Option("--check", help="Write nothing, and exit with code 1 if a file in --out is out of date.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a leaderboard as Markdown, LaTeX, CSV or HTML.

    The leaderboard is made from saved runs alone, so this needs no model. The only data that it loads is the
    floor plans on which the HTML viewer plays embodied episodes.
    """
    with exit_codes():
        from swarmboard.cli import flags
        from swarmboard.report import publish
        from swarmboard.report.contents import contents
        from swarmboard.report.formats.markdown import markdown
        from swarmboard.report.viewer.site import Extras

        formats, chosen = flags.formats_named(format_ or ["md"]), flags.stat_named(stat)
        board = _board(results, suite, chosen, reference, price)
        files = publish.board_files(board, formats, Extras(playback=_play_episodes))
        if check:
            stale = publish.stale(files, formats, out)
            lines = [f"Stale: {out / path}" for path in stale] or [f"{out} is current."]
            print(to_json({"stale": stale}) if as_json else "\n".join(lines))
            raise typer.Exit(int(bool(stale)))
        written = publish.publish(files, formats, out)
        print(to_json({"runs": board.as_dicts()}) if as_json else markdown(contents(board, brief=True)))
        say(f"Wrote {', '.join(dict.fromkeys(str(out / path.partition('/')[0]) for path in written))}.")


@command(HEADING)
def view(
    results: Results = Path("results"),
    suite: BoardSuite = None,
    stat: StatName = "median",
    reference: Reference = None,
    price: Prices = None,
    baseline: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="A folder of earlier runs. The first page then compares with it as bench check does."
        ),
    ] = None,
    tolerance: Tolerance = None,
    cost_tolerance: CostTolerance = None,
    significant: Significant = False,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="The port to serve on. 0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser, or only print its address.")] = True,
) -> None:
    """Explore the leaderboard and each item's calls in a browser.

    The page is served to this machine only, until you press Ctrl-C. It shows the prompts and labels too, for runs that
    still have their local/ folder.
    """
    with exit_codes():
        import webbrowser
        from tempfile import TemporaryDirectory
        from threading import Thread

        from swarmboard.cli import flags
        from swarmboard.report import gate, publish
        from swarmboard.report.leaderboard import classify_runs
        from swarmboard.report.viewer.server import LOOPBACK, Server
        from swarmboard.report.viewer.site import Extras

        if not baseline and (tolerance or cost_tolerance or significant):
            raise BadInput("--tolerance, --cost-tolerance and --significant need --baseline DIR.")
        with TemporaryDirectory() as site, Server(Path(site), port) as server:
            baseline = None if baseline and baseline.resolve() == results.resolve() else baseline
            board = _board(results, suite, flags.stat_named(stat), reference, price, baseline)
            earlier = classify_runs(gate.runs_outside(baseline, but=results))[0] if baseline else []
            verdicts = (
                gate.check(baseline, results, _limits(tolerance, cost_tolerance, significant)) if baseline else []
            )
            extras = Extras(prompts=True, baseline=earlier, verdicts=verdicts, playback=_play_episodes)
            server.offer(publish.board_files(board, ["html"], extras))
            with suppress(KeyboardInterrupt):
                print(url := f"http://{LOOPBACK}:{server.server_port}/", flush=True)
                say("Press Ctrl-C to stop the server.")
                if browser:
                    Thread(target=webbrowser.open, args=[url], daemon=True).start()  # a text browser would block
                server.serve_forever()


@command(HEADING)
def runs(results: Results = Path("results"), as_json: Json = False) -> None:
    """List the saved runs, and say which are complete.

    A run is "current" if it is the newest complete run of its task, system, backbone and options, "superseded" if a
    newer one has replaced it, "incomplete" if it still has items to solve, and "decided" if --until-decided has
    stopped it.
    """
    with exit_codes():
        from swarmboard.report.lookup import listing

        found = listing(results)
        print(to_json(found) if as_json else to_table(found, width=None))


@command(HEADING)
def compare(
    first: Annotated[str, Argument(metavar="RUN_A", help="The run to compare with: its folder, or its system's name.")],
    second: Annotated[str, Argument(metavar="RUN_B", help="The run to assess: its folder, or its system's name.")],
    task: Annotated[
        str | None, Option(metavar="NAME", help="Use the runs on this task, if a system has run on several.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="Use the runs on this backbone, if a system has run on several.")
    ] = None,
    results: Annotated[Path, Option(metavar="DIR", help="The folder in which to look for a system's run.")] = Path(
        "results"
    ),
    as_json: Json = False,
) -> None:
    """Compare the scores and costs of two runs, item by item.

    This prints B's mean score minus A's, with a paired confidence interval and p-value. It also gives the ratios of
    their tokens and latency, and the items whose scores differ.
    """
    with exit_codes():
        from swarmboard.harness.storage.format import Manifest
        from swarmboard.report import compare as paired
        from swarmboard.report.formats.markdown import markdown
        from swarmboard.report.lookup import named_run

        def fits(run: Manifest) -> bool:
            on_it = not run.uses_model or (backbone or run.backbone).lower() == run.backbone.lower()
            return on_it and (task or run.task).lower() == run.task.lower()

        kind = " on ".join(filter(None, [task or "any task", backbone]))
        comparison = paired.compare(*(named_run(name, kind, fits, "compared", results) for name in (first, second)))
        print(to_json(comparison.as_dict()) if as_json else markdown(paired.describe_comparison(comparison)))


@command(HEADING)
def check(
    baseline: Annotated[Path, Option(metavar="DIR", help="The folder of earlier runs to compare the results with.")],
    results: Results = Path("results"),
    tolerance: Tolerance = None,
    cost_tolerance: CostTolerance = None,
    significant: Significant = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the report here, as JUnit XML.")] = None,
    as_json: Json = False,
) -> None:
    """Fail if scores have dropped below a baseline, for use in CI.

    Each run of the baseline is compared with the newest result that has the same task, system, backbone and options.
    The exit code is 1 if there is a regression, and 2 if a run is missing or cannot be compared.
    """
    with exit_codes():
        from swarmboard.harness.util.files import write_atomically
        from swarmboard.report import gate, verdicts
        from swarmboard.report.formats.markdown import markdown

        found = gate.check(baseline, results, _limits(tolerance, cost_tolerance, significant))
        report = markdown(verdicts.describe_verdicts(found))
        if junit:
            write_atomically(junit, verdicts.junit(found))
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with Path(summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{report}")
        print(to_json([verdict.as_dict() for verdict in found]) if as_json else report)
        if any(verdict.failures for verdict in found):
            limits = [f"--tolerance={each}" for each in tolerance or ()] + ["--significant"] * significant
            limits += [f"--cost-tolerance={each}" for each in cost_tolerance or ()]
            view_command = shlex.join(["bench", "view", str(results), "--baseline", str(baseline), *limits])
            say(f"To see the model calls of both runs side by side, run: {view_command}")
    raise typer.Exit(gate.exit_code(found))


@command(HEADING)
def export(
    run: Annotated[str, Argument(help="A run's folder, or the name of a system with one run in ./results.")],
    seed: Annotated[
        int | None, Option(metavar="N", help="Export only this seed. Default: all seeds, as pass@k needs.")
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The file to write the samples to.")] = Path("samples.jsonl"),
    format_: Annotated[
        str | None,
        Option(
            "--format",
            metavar="samples|human-eval",
            help="The kind of file to write. Default: human-eval for a HumanEval run, and samples for any other.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a run's samples to a file.

    A file of samples has every reply of the backbone, and serves other methods as --backbone recorded:FILE. A file for
    human-eval has one program for each item and seed, in the format that the official evaluation script reads.
    """
    with exit_codes():
        from swarmboard.report.export import export_run

        exported = export_run(run, format_, seed, out)
        print(to_json(exported.as_dict()) if as_json else exported)


@command(HEADING)
def pack(results: Results = Path("results")) -> None:
    """Compress the records of saved runs.

    Every command reads packed runs as it does others, and they can be resumed.
    """
    with exit_codes():
        from swarmboard.harness.storage import packing
        from swarmboard.harness.storage.format import find_runs

        saved = list(map(packing.pack, find_runs(results)))
        print(f"Packed {len(saved)} run(s), which saves {sum(saved) / 1e6:,.1f} MB.")


def _limits(tolerance: Texts, cost_tolerance: Texts, significant: bool) -> "Limits":
    from swarmboard.cli import flags
    from swarmboard.report.gate import Limits

    drop = flags.by_task("--tolerance", tolerance or (), below=1)
    return Limits(drop, flags.by_task("--cost-tolerance", cost_tolerance or (), below=1000), significant)


def _play_episodes(run: "Run") -> dict[str, Any]:
    from swarmboard.inspection import play_episodes  # numba is slow to import

    return play_episodes(run)


def _board(
    results: Path, suite: str | None, stat: "Stat", reference: str | None, price: Texts, baseline: Path | None = None
) -> "Board":
    """Make the leaderboard of the runs under `results`, with a suite's layout and prices, which the flags override.

    The runs of a `baseline` that lies within `results` are left out.
    """
    from swarmboard.harness.config.suites import configure
    from swarmboard.harness.storage.format import find_runs
    from swarmboard.harness.storage.money import priced
    from swarmboard.report.gate import runs_outside
    from swarmboard.report.leaderboard import make_board

    saved, given = configure(suite, {}), configure(None, {"price": price or None})
    if suite and not (saved.board.model_dump(exclude_defaults=True) or saved.prices):
        raise BadInput(f"{suite} has no [board] table with `rows` or `tasks`. Add one, or leave out --suite.")
    found = runs_outside(results, but=baseline) if baseline else find_runs(results)
    if not (real := [run for run in found if not run.manifest.is_scripted]):
        raise BadInput(f"All runs in {results} used a ScriptedModel, and leaderboards show only real models.")
    layout = saved.board.model_copy(update={"reference": reference or saved.board.reference})
    return make_board(priced(priced(real, saved.prices, strict=False), given.prices), layout, stat)
