"""The subcommands that produce scores: `run`, `merge`, `replay` and `score`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from swarmboard.cli.common import (
    PRICE_FORM,
    PRICE_HELP,
    Json,
    Suite,
    Texts,
    command,
    exit_codes,
    results_only,
    to_json,
    to_table,
)

HEADING = "Run and grade"
REQUIRE_SANDBOX = "Refuse to run model-written code unless the sandbox can enforce all of its limits."
RequireSandbox = Annotated[bool | None, Option("--require-sandbox", help=REQUIRE_SANDBOX)]

# Each of these makes a flag under one heading of `bench run --help`.
_what = partial(Option, rich_help_panel="What to run")
_models = partial(Option, rich_help_panel="Models and servers")
_requests = partial(Option, rich_help_panel="Requests")
_cost = partial(Option, rich_help_panel="Estimates and budgets")
_debugging = partial(Option, rich_help_panel="Debugging")


@command(HEADING)
def run(
    suite: Suite = None,
    system: Annotated[
        Texts,
        _what(
            metavar="NAMES",
            help="The methods to run, separated by commas: names from `bench list`, .py files, or an agent of your "
            "own as 'cmd:python agent.py'.",
        ),
    ] = None,
    also: Annotated[
        Texts,
        _what(metavar="NAMES", help="Further methods, to run beside those of a suite. --system would replace those."),
    ] = None,
    task: Annotated[
        Texts,
        _what(
            metavar="NAMES",
            help="The benchmarks to run them on: names from `bench list`, your own .py file, a table of questions "
            "(CSV, JSON, Parquet or Excel), or lm-eval:NAME. Default: the papers' five text tasks, or four scenes.",
        ),
    ] = None,
    backbone: Annotated[
        Texts,
        _what(
            metavar="NAMES",
            help="The language models to use: presets from `bench list`, Hugging Face ids, folders of weights, names "
            "that the server at --base-url knows, or HOST:MODEL, where HOST is openai, anthropic, gemini, openrouter "
            "or ollama.",
        ),
    ] = None,
    set_: Annotated[
        Texts,
        _what(
            "--set",
            metavar="[SYSTEM.]NAME=VALUE",
            help="Set an option of a system or task; `bench list NAME` shows the options. Several values, as in "
            "k=2,4,8, make one run each. May be repeated.",
        ),
    ] = None,
    seeds: Annotated[int | None, _what(metavar="N", help="Repeat each run with seeds 0 to N-1. Default: 5.")] = None,
    limit: Annotated[
        int | None,
        _what(metavar="N", help="Use only N items of each task: a stratified subset, the same for every system."),
    ] = None,
    split: Annotated[
        str | None,
        _what(
            metavar="test|dev|full",
            help="The items to score. `full` is the whole official test set, including any items that are "
            "otherwise set aside for training. Default: test.",
        ),
    ] = None,
    equal_cost: Annotated[
        bool | None,
        _what("--equal-cost", help="As a control, also run self-consistency at the cost of each system."),
    ] = None,
    shard: Annotated[
        str | None,
        _what(metavar="I/N", help="Make only the I-th of N shares of the runs, with I from 0. See `bench merge`."),
    ] = None,
    base_url: Annotated[
        Texts,
        _models(
            metavar="URL",
            help="Send requests to this OpenAI-compatible server, such as http://localhost:8000/v1. Repeat the flag "
            "to share the load among several servers.",
        ),
    ] = None,
    model: Annotated[
        Texts,
        _models(
            metavar="ROLE=NAME",
            help="Use another model for a system's role, as in critic=NAME, or name the model that grades the answers, "
            "as grader=NAME. May be repeated.",
        ),
    ] = None,
    model_tag: Annotated[
        str | None,
        _models(
            metavar="TEXT",
            help="A label for the served model. Change it when the weights behind a name change, so that cached "
            "replies of the old weights are not used.",
        ),
    ] = None,
    engine: Annotated[
        str | None,
        _models(
            metavar="auto|vllm|embedded",
            help="The engine for a local model. Default: auto, which is vLLM if it is installed and there is a CUDA "
            "GPU, and otherwise the embedded engine.",
        ),
    ] = None,
    engine_arg: Annotated[
        Texts,
        _models(metavar="ARG", help="Pass an argument to `vllm serve`, as in --engine-arg=--seed=1. May be repeated."),
    ] = None,
    dtype: Annotated[
        str | None,
        _models(metavar="auto|float32|bfloat16|float16", help="Precision of a local model's weights. Default: auto."),
    ] = None,
    ray: Annotated[
        str | None,
        _models(
            metavar="ADDRESS",
            help="Run local models, generated code and training on a Ray cluster: HOST:PORT, auto or local.",
        ),
    ] = None,
    max_tokens: Annotated[
        int | None,
        _requests(metavar="N", help="Limit every reply to N tokens, overriding the backbone's and system's limits."),
    ] = None,
    max_reasoning_tokens: Annotated[
        int | None,
        _requests(metavar="N", help="Let a model that reasons use N tokens for that, on top of its answer's limit."),
    ] = None,
    request: Annotated[
        Texts,
        _requests(
            metavar="NAME=JSON",
            help="Add a field to every request, as in top_p=0.9, or drop one, as in seed=null. May be repeated.",
        ),
    ] = None,
    concurrency: Annotated[
        int | None,
        _requests(
            metavar="N", help="Have at most N requests in flight. Default: 64 per server, or 128 per vLLM replica."
        ),
    ] = None,
    timeout: Annotated[
        float | None,
        _requests(
            metavar="SECONDS", help="How long a server may take to answer one request. Default: 600 for most models."
        ),
    ] = None,
    wait_for_server: Annotated[
        float | None,
        _requests(metavar="SECONDS", help="How long to keep trying a server that goes away in mid-run. Default: 1800."),
    ] = None,
    no_cache: Annotated[
        bool | None,
        _requests("--no-cache", help="Neither read nor write the cache of replies that all runs on a machine share."),
    ] = None,
    dry_run: Annotated[
        bool | None, _cost("--dry-run", help="List the runs with their estimated cost, and send no requests.")
    ] = None,
    price: Annotated[
        Texts,
        _cost(metavar=PRICE_FORM, help=f"{PRICE_HELP} They are saved with the runs, and also estimate the bill."),
    ] = None,
    throughput: Annotated[
        float | None, _cost(metavar="N", help="Tokens per second, input and output together, to estimate the hours.")
    ] = None,
    until_decided: Annotated[
        bool | None,
        _cost(
            "--until-decided",
            help="Stop adding items once each system is told apart from the first one named, or is shown to be "
            "within --margin of it. The same command without this flag finishes the runs.",
        ),
    ] = None,
    margin: Annotated[
        str | None,
        _cost(metavar="FRACTION", help="The largest difference in score that does not matter. Default: 0.01, or 1%."),
    ] = None,
    baseline: Annotated[
        Path | None,
        _cost(
            metavar="DIR",
            help="With --until-decided, compare each run with its earlier version in this folder, and stop once it is "
            "known whether its score has dropped by more than --margin. `bench check` then gives the verdict.",
        ),
    ] = None,
    max_total_tokens: Annotated[
        int | None, _cost(metavar="N", help="Stop after spending N tokens. Run the command again to resume.")
    ] = None,
    max_item_calls: Annotated[
        int | None,
        _cost(metavar="N", help="Give up on an item, and score it 0, after N model calls. The default is 10,000."),
    ] = None,
    max_item_tokens: Annotated[
        int | None,
        _cost(metavar="N", help="Give up on an item, and score it 0, after N tokens. The default is 20 million."),
    ] = None,
    max_item_seconds: Annotated[
        float | None,
        _cost(
            metavar="SECONDS",
            help="Give up on an item, and score it 0, after this long. By default that happens only "
            "after 30 minutes in which no item ended or used a model.",
        ),
    ] = None,
    item: Annotated[
        str | None,
        _debugging(metavar="ID", help="Solve only this item, print its model calls and its score, and save no run."),
    ] = None,
    seed: Annotated[int | None, _debugging(metavar="N", help="The seed to use with --item. Default: 0.")] = None,
    on_error: Annotated[
        str | None,
        _debugging(
            metavar="stop|zero",
            help="When a system raises an exception, stop the command or score that item 0. Default: stop.",
        ),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder to save runs in. Default: results.")] = None,
    require_sandbox: RequireSandbox = None,
    as_json: Json = False,
) -> None:
    """Run systems on tasks, and print their leaderboard.

    This makes one run for each system, task and backbone. A system that learns is trained first. If the command is
    interrupted, run it again: it resumes, and repeats no finished work.

    \b
    Examples:
      bench run quickstart
      bench run --system io,cot --task mmlu --backbone smollm2-135m --limit 20
    """
    flags = {name: value for name, value in locals().items() if name not in ("suite", "set_", "as_json")}
    with exit_codes():
        from swarmboard import api
        from swarmboard.harness.config.settings import assignments, sweeps
        from swarmboard.harness.config.suites import configure
        from swarmboard.harness.models.limits import Spent
        from swarmboard.harness.planning.estimates.text import in_full
        from swarmboard.report.contents import contents
        from swarmboard.report.formats.markdown import markdown

        flags["set"], flags["model"] = sweeps(set_ or ()), assignments("--model", model or ())
        flags["request"] = assignments("--request", request or (), as_json=True)
        settings, spent = configure(suite, flags), Spent()
        with results_only(as_json):
            if settings.dry_run:
                found = api.estimate(settings)
                result, text = found.as_dict(), in_full(found)
            elif settings.item:
                result, text = {"items": api.run_item(settings, spent, printed=not as_json)}, ""
            else:
                board = api.run_all(settings, spent)
                result, text = {"runs": board.as_dicts()}, markdown(contents(board, brief=True))
        print(to_json(result | {"spent": spent.as_dict()}) if as_json else text)


@command(HEADING)
def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The folders of runs to join.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to add them to. It may have runs already.")] = Path(
        "results"
    ),
    as_json: Json = False,
) -> None:
    """Join the runs that several jobs or machines have made.

    Copies of one run become a single run with the records of all. If two copies disagree on a result, a reply or a
    training, nothing is written. The folders that are read stay as they are.

    \b
    Example:
      bench merge shard-0 shard-1 --out results
    """
    with exit_codes():
        from swarmboard.harness.storage import merging

        merged = [each._asdict() | {"folder": str(each.folder)} for each in merging.merge(folders, out)]
        print(to_json(merged) if as_json else to_table(merged, width=None))


@command(HEADING)
def replay(
    run: Annotated[
        str, Argument(help="A run's folder, a folder of runs, or the name of a system with one run in ./results.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to save the new runs in.")],
    system: Annotated[
        Texts, Option(metavar="FILES", help="The .py files of the runs' systems, if those are your own.")
    ] = None,
    task: Annotated[Texts, Option(metavar="FILES", help="The files of the runs' tasks, if those are your own.")] = None,
    grade_only: Annotated[
        bool, Option("--grade-only", help="Do not run the system: only parse and grade its recorded final replies.")
    ] = False,
    require_sandbox: RequireSandbox = None,
    as_json: Json = False,
) -> None:
    """Run the current code on recorded replies, with no model.

    Every run records its model's replies in a file called the tape. A replay answers the system's requests from that
    file, to show what a change of code does to the scores. It exits with code 2 if the code makes a request that was
    not recorded.
    """
    with exit_codes():
        from swarmboard import api
        from swarmboard.report.contents import contents
        from swarmboard.report.formats.markdown import markdown

        with results_only(as_json):
            flags = {"out": out, "system": system, "task": task, "require_sandbox": require_sandbox}
            board = api.replay_all(run, flags, grade_only=grade_only)
        print(to_json({"runs": board.as_dicts()}) if as_json else markdown(contents(board, brief=True)))


@command(HEADING)
def score(
    replies: Annotated[
        Path, Argument(help='A JSON lines file. Each line has an item\'s id as "item", and the reply as "output".')
    ],
    task: Annotated[str, Option(metavar="NAME", help="The task that the replies answer: a name or your own file.")],
    set_: Annotated[
        Texts, Option("--set", metavar="NAME=VALUE", help="Set an option of the task. May be repeated.")
    ] = None,
    model: Annotated[
        Texts, Option(metavar="grader=NAME", help="The judge model, for a task that is graded by one.")
    ] = None,
    base_url: Annotated[
        Texts, Option(metavar="URL", help="The OpenAI-compatible server on which the judge model runs.")
    ] = None,
    require_sandbox: RequireSandbox = None,
    as_json: Annotated[
        bool, Option("--json", help="Print each reply's answer and score as a line of JSON, in the file's order.")
    ] = False,
) -> None:
    """Grade a file of replies that another tool produced.

    This uses the task's own parser and grader, and prints the mean score.
    """
    with exit_codes():
        from swarmboard.harness.config.settings import assignments, sweeps
        from swarmboard.harness.config.suites import configure
        from swarmboard.harness.execution.score_file import score_file, tally
        from swarmboard.harness.planning.jobs import environment_of
        from swarmboard.harness.planning.preflight import describe
        from swarmboard.harness.planning.selection import only_task

        with results_only(as_json):
            flags = {"task": task, "set": sweeps(set_ or ()), "model": assignments("--model", model or ())}
            settings = configure(None, flags | {"base_url": base_url})
            grader, _ = only_task(settings)
            describe(grader)
            environment_of(grader, require_sandbox=bool(require_sandbox))
            verdicts = score_file(grader, replies, settings)
        lines = (json.dumps(verdict, default=str) for verdict in verdicts)
        print("\n".join(lines) if as_json else to_table([tally(grader, verdicts)]))
