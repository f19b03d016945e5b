"""Running experiments and loading their results. `sb.run`, `bench run` and `bench replay` all go through here."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swarmboard.harness.cluster import on_cluster
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.config.suites import configure, parts
from swarmboard.harness.errors import BadInput, Incomplete, say
from swarmboard.harness.execution.equal_cost import check_prices, run_controls
from swarmboard.harness.execution.one_item import debug
from swarmboard.harness.execution.runner import Command, execute
from swarmboard.harness.models.limits import Spent
from swarmboard.harness.planning.estimates.text import in_brief
from swarmboard.harness.planning.estimates.totals import Estimate
from swarmboard.harness.planning.jobs import Job, make_plan
from swarmboard.harness.planning.pairings import plan_pairings
from swarmboard.harness.planning.preflight import review
from swarmboard.harness.planning.selection import entries, judge_of, select_to_run
from swarmboard.harness.planning.shards import Sharding
from swarmboard.harness.storage.format import MANIFEST, RECORDS, Run, find_runs
from swarmboard.harness.storage.money import priced
from swarmboard.harness.util.files import write_atomically
from swarmboard.harness.util.names import PROGRAM, as_path
from swarmboard.report.contents import contents
from swarmboard.report.formats.markdown import FILE, markdown
from swarmboard.report.leaderboard import Board, make_board
from swarmboard.report.record_table import record_table

if TYPE_CHECKING:
    import pandas as pd


def run(suite: str | Path | None = None, **settings: Any) -> "pd.DataFrame":
    """Run systems on tasks, as `bench run` does, and return their scores and costs.

    There is one run for each system, task, backbone and combination of swept options. Runs are saved under `out`, and
    the same call resumes them. This also works inside a notebook.

    Args:
        suite: A TOML file of settings, or the name of a bundled suite. The keywords override its settings.
        **settings: The keywords below, which are the flags of `bench run` and the keys of a suite. One that is None
            counts as not given.

    Keyword Args:
        system: The methods to run: one or a list of names, `.py` files or `sb.System` objects.
        also: Further methods, to run beside those of a suite. `system` would replace those.
        task: The benchmarks to run them on: one or a list of names, files, "lm-eval:NAME" or `sb.Task` classes. The
            default is the five text tasks of the DynaSwarm paper, or for an embodied system the four scenes.
        backbone: The language models to use: one or a list of presets, Hugging Face ids, folders of weights, hosted
            models such as "openai:MODEL", names that the server at `base_url` knows, or `sb.ScriptedModel` objects.
        set: Options of the systems and tasks, such as `{"samples": 3}` or `{"dynaswarm.k": [2, 4]}`. A list of values
            makes one run for each. `bench list NAME` shows the options.
        seeds: The number of seeds to repeat each run with. The default is 5.
        limit: Use only this many items of each task: a stratified subset, the same for every system.
        split: The items to score: "test" (the default), "dev", or "full" for the whole official test set.
        equal_cost: If true, also run self-consistency at the cost of each system, as a control.
        shard: Make only one share of the runs, such as "0/4" for the first of four. `bench merge` joins the shares.
        include: Other suites to run one after another, under these settings.
        base_url: The URL of an OpenAI-compatible server, or a list of servers that share the load.
        model: Other models for a system's roles, such as `{"judge": "qwen3-8b"}`. The backbone plays all other roles.
            The key "grader" names the model that grades the answers of a task which uses a judge.
        models: Settings for individual models, by name. Each is a dictionary that may have the keys "model",
            "base_url", "key_variable", "tag", "price" and "throughput".
        model_tag: A label for the served model. Change it when the weights behind a name change, so that cached
            replies of the old weights are not used.
        engine: The engine for a local model: "auto" (the default), "vllm" or "embedded".
        engine_arg: Arguments for `vllm serve`, such as `["--seed=1"]`.
        dtype: The precision of a local model's weights: "auto" (the default), "float32", "bfloat16" or "float16".
        ray: The Ray cluster to run local models, generated code and training on: "HOST:PORT", "auto" or "local".
        max_tokens: The limit on the tokens of every reply. It overrides the backbone's and the system's limits.
        max_reasoning_tokens: The tokens that a model which reasons may use for that, on top of its answer's limit.
        request: Fields to add to every request, such as `{"top_p": 0.9}`.
        concurrency: The most requests in flight. The default is 64 per server, or 128 per vLLM replica.
        timeout: The seconds that a server may take to answer one request. The default is 600 for most models.
        wait_for_server: The seconds to keep trying a server that goes away in mid-run. The default is 1800.
        no_cache: If true, neither read nor write the cache of replies that all runs on a machine share.
        dry_run: If true, send no requests, and return each run's estimated cost as (low, high) ranges.
        price: Dollars for a million input and a million output tokens, as a pair, or as a dictionary of pairs by model.
            A third and a fourth number price cached and reasoning tokens. They are saved with the runs.
        throughput: Tokens per second, input and output together, to estimate the hours.
        until_decided: If true, stop adding items once each system is told apart from the first one named, or is shown
            to be within `margin` of it. The same call without this finishes the runs.
        margin: The largest difference in score that does not matter to `until_decided`. The default is 0.01.
        baseline: A folder of finished runs. With it, `until_decided` compares each run with its earlier version there.
        max_total_tokens: Stop with `sb.Incomplete` after spending this many tokens.
        max_item_calls: Give up on an item, and score it 0, after this many model calls. The default is 10,000.
        max_item_tokens: Give up on an item, and score it 0, after this many tokens. The default is 20 million.
        max_item_seconds: Give up on an item, and score it 0, after this many seconds. By default an item is given
            up only after it has waited for 30 minutes in which no item ended or used a model.
        item: The id of one item to solve, for debugging. Its model calls are printed, and no run is saved.
        seed: The seed to use with `item`. The default is 0.
        on_error: What happens when a system raises an exception: "stop" (the default), or "zero" to score that item 0.
        require_sandbox: If true, refuse to run model-written code unless the sandbox can enforce all of its limits.
        out: The folder to save runs in. The default is "results".
        board: A suite's `[board]` table. It is accepted here, but only `bench leaderboard` and `bench view` use it.

    Returns:
        A DataFrame with one row for each run. Its columns include `task`, `system`, `backbone`, `options` and `folder`,
        the `median` score over seeds with its `interval`, and the mean `calls`, `tokens` and `seconds` per item. With
        `dry_run` the rows are estimates, and with `item` they are that item's results. `.attrs["spent"]` holds the
        calls and tokens that were really sent, which leaves out cached replies. A run that `until_decided` has stopped
        is not `complete`. Its figures are of the items that its `decisions` rest on, and it has no `interval`.

    Raises:
        BadInput: A keyword, name, value or file is wrong. The command would exit with code 2.
        Incomplete: Work is left, for example after a server fault, and the same call resumes it (exit code 3).
        SystemCrash: A system or a task's grader raised an exception (exit code 4).

    Example:
        >>> @sb.task
        ... def sums():
        ...     return [("What is 2 + 2?", "4"), ("What is 2 + 3?", "5")]
        >>> model = sb.ScriptedModel("Answer: 4")
        >>> board = sb.run(system=["io", "cot"], task=sums, backbone=model, split="full", seeds=1)
        >>> board.sort_values("system")[["system", "median", "calls"]].values.tolist()
        [['cot', 0.5, 1.0], ['io', 0.5, 1.0]]
    """
    import pandas as pd

    given, spent = configure(suite, settings), Spent()
    if given.dry_run:
        rows = estimate(given).as_dict()["runs"]
    else:
        rows = run_item(given, spent) if given.item else run_all(given, spent).as_dicts()
    frame = pd.DataFrame(rows)
    frame.attrs["spent"] = spent.as_dict()
    return frame


def load(path: str | Path = "results", *, price: Any = None, texts: bool = False, task: Any = None) -> "pd.DataFrame":
    """Load the result of every item from saved runs.

    Args:
        path: A run's folder, or a folder that holds runs, such as the `out` of `sb.run`. Superseded and incomplete
            runs are loaded too.
        price: Prices in place of those that were saved with the runs, in the form that `sb.run` takes.
        texts: If true, add the columns `question`, `label` and `reply`. This loads each run's task.
        task: Your own tasks, as you gave them to `sb.run`. `texts` needs them, since a run does not save its questions.

    Returns:
        A DataFrame with one row for each run, item and seed. `task`, `system`, `backbone` and `run` (the folder's name)
        identify the run. The result is in `item`, `seed`, `status`, `answer` and `score`, and its cost in `calls`,
        `depth`, `prompt_tokens`, `completion_tokens` and `seconds`. There is also a column for each metric of the
        task, each note of the system, and each option in which a system's runs differ. A role's costs are in columns
        such as `judge_calls`, and the scores of a selector's graphs in `score_0`, `score_1` and so on.

        `current` says whether the leaderboard shows the row's result, and `control` whether it is of an equal-cost
        control. `split` and `options`, which lists every setting that is not the default, tell other runs of a system
        apart. A task option, request setting or role's model in which runs differ also has a column of its own.

        `dollars` is the item's price, if its models have prices, and a column such as `judge_dollars` a role's part.

        Where a grader can tell why an answer failed, that is in `reason`. A judge model's costs are in columns such as
        `grading_calls`, and in no other.

        `reasoning_tokens` and `cached_tokens` are parts of the completion and prompt tokens. If `estimated_calls` is
        not 0, the tokens are estimates. `dropped_fields` names the request fields that the server refused, separated by
        spaces. If one of your notes, metrics or options has the name of such a column, or of `dollars`, `current` or
        the like, it keeps that column, and swarmboard's value is in one such as `record_reasoning_tokens`.

    Raises:
        BadInput: The folder holds no runs, or a run is damaged.

    Example:
        >>> @sb.task
        ... def sums():
        ...     return [("What is 2 + 2?", "4"), ("What is 2 + 3?", "5")]
        >>> model = sb.ScriptedModel("Answer: 4")
        >>> board = sb.run(system="io", task=sums, backbone=model, split="full", seeds=1, out="sums")
        >>> sb.load("sums")[["item", "answer", "score"]].values.tolist()
        [['0', '4', 1.0], ['1', '4', 0.0]]
    """
    from swarmboard.harness.execution.texts import text_finder

    given = configure(None, {"price": price, "task": task})
    return record_table(priced(find_runs(as_path(path)), given.prices), text_finder(given) if texts else None)


def estimate(settings: Settings) -> Estimate:
    """Estimate the cost of every run that these settings name, for `--dry-run`. No request is sent."""
    found, sharding = Estimate(), Sharding()
    for part in parts(settings):
        review(planned := list(entries(part, select_to_run(part))))
        for entry in planned:
            judge_of(entry.task, part)
            for backbone in entry.backbones(part):
                if sharding.includes(entry, backbone, part):
                    found.add(entry, backbone, part, rehearse=True)
    return found


def run_item(settings: Settings, spent: Spent, *, printed: bool = True) -> list[dict[str, Any]]:
    """Solve the one item that `--item` names with each system, and return the results without saving a run.

    Args:
        settings: The command's settings.
        spent: The counter to which the calls and tokens that are really sent are added.
        printed: Whether to print the model calls and the result as well.
    """
    with _cluster_of(each := parts(settings)):
        plans = [(part, make_plan(part)) for part in each]
        review(job for _, jobs in plans for job in jobs)
        return [row for part, jobs in plans for row in debug(jobs, Command(part, spent), printed=printed)]


def _cluster_of(suites: Sequence[Settings]) -> AbstractContextManager[None]:
    """Return a context in which work goes to the Ray cluster that the suites name, if they name one."""
    if len(addresses := {suite.ray for suite in suites}) > 1:
        raise BadInput("The included suites name different Ray clusters. Choose one for all of them with --ray.")
    return on_cluster(addresses.pop())


def run_all(settings: Settings, spent: Spent) -> Board:
    """Make or resume every run that these settings name, and return their leaderboard.

    The leaderboard is also written under `--out`, unless a run used a scripted model or this is only one shard. The
    calls and tokens that are really sent are added to `spent`.
    """
    try:
        with _cluster_of(each := parts(settings)):
            jobs = _run_parts(each, spent)
    except Incomplete as error:
        raise Incomplete(f"{error} Finished work is saved: run the same command again to resume.") from error
    controls_first = sorted(jobs, key=lambda job: not job.manifest.control)
    if lost := next((job.folder for job in jobs if not any(job.folder.glob(f"{RECORDS}*"))), None):
        raise Incomplete(f"The records of {lost} were removed while the command ran. Run it again to restore them.")
    stored = {job.folder: Run.open(job.folder).manifest for job in jobs}  # with their decisions, and earlier prices
    runs = {
        (job.folder, len(job.items), len(job.seeds)): Run(
            job.folder, job.manifest.model_copy(update={"decisions": stored[job.folder].decisions})
        )
        for job in controls_first
    }
    prices = {name: price for manifest in stored.values() for name, price in manifest.prices.items()}
    board = make_board(priced(list(runs.values()), prices, strict=False))
    say(f"Spent {spent.describe_tokens()} in {spent.calls:,} calls.")
    if not settings.shard and not any(run.manifest.is_scripted for run in runs.values()):
        write_atomically(settings.out / FILE, markdown(contents(board, brief=True)))
        say(f"This leaderboard is saved in {settings.out / FILE}.")
    return board


def _run_parts(suites: Sequence[Settings], spent: Spent) -> list[Job]:
    """Plan all the suites, print the estimated cost of what is left to do, and then run them in turn."""
    sharding, left, unfinished = Sharding(), Estimate(), []
    plans = [
        (part, [job for job in make_plan(part) if sharding.includes(job, job.backbone.name, part)]) for part in suites
    ]
    if not any(jobs for _, jobs in plans):
        say("This shard has nothing to do, because there are more shards than runs that can be made apart.")
    for part, jobs in plans:
        check_prices(jobs if part.equal_cost else ())
        for job in jobs:
            if (job.folder / MANIFEST).exists():
                Run.open(job.folder)  # refuses a damaged or too new folder now, before any request is paid for
            if not Run(job.folder, job.manifest).is_complete():
                left.add(job, job.backbone.name, part, rehearse=False)
                unfinished.append(job)
    commands = [Command(part, spent, pairings=plan_pairings(jobs, part)) for part, jobs in plans]
    review(unfinished)
    if left.with_model:
        sooner = " That is for all items, and --until-decided may need far fewer." * any(c.pairings for c in commands)
        say(f"{in_brief(left)}{sooner} Use --dry-run for the details, or --max-total-tokens to set a budget.")
    for command, (part, jobs) in zip(commands, plans, strict=True):
        execute(jobs, command)
        if part.equal_cost and not command.left:  # a control's budget is the cost of a finished run
            jobs += run_controls(part, jobs, partial(_execute_whole, command=command))
    for command in commands:
        command.raise_if_left()
    return [job for _, jobs in plans for job in jobs]


def _execute_whole(jobs: Sequence[Job], command: Command) -> None:
    """Run these jobs, and raise `Incomplete` unless all of them finish."""
    execute(jobs, command)
    command.raise_if_left()


def replay_all(name: str, flags: dict[str, Any], *, grade_only: bool) -> Board:
    """Run the current code on the recorded replies of saved runs, and return the leaderboard of the new runs.

    Args:
        name: A run's folder, a folder of runs, or the name of a system that has one run.
        flags: The flags of `bench replay`, by name.
        grade_only: Whether to skip the system, and only parse and grade its recorded final replies.

    Raises:
        BadInput: The code made a request that was not recorded.
    """
    from swarmboard.harness.execution.replay import plan_replay, replay
    from swarmboard.report.lookup import runs_to_replay

    settings = configure(None, flags)
    jobs = [(run, plan_replay(run, settings, grade_only=grade_only)) for run in runs_to_replay(name)]
    replays, faults = [replay(run, job, grade_only=grade_only) for run, job in jobs], []
    for (run, _), each in zip(jobs, replays, strict=True):
        if each.changed:
            (item, seed), request = next(iter(each.changed.items()))
            faults.append(f"- {run.folder}: {len(each.changed)} record(s). Item {item}, seed {seed} makes {request}.")
    if faults:
        message = (
            "A prompt or request setting has changed, so there is no recorded reply for it. "
            "Make the run again with a model, or use --grade-only to grade its recorded final replies."
        )
        if any(job.system.name.startswith(PROGRAM) for _, job in jobs):
            message += " A program's prompts also change if they have the date in them, or depend on a race."
        raise BadInput("\n".join([message, *faults]))
    return make_board(each.run for each in replays)
