"""Run or resume a suite, and print its real cost beside the estimate of --dry-run.

Usage: python scripts/check_estimate.py SUITE. The suite must have one backbone and no sweep.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

import swarmboard as sb
from swarmboard.harness.storage.format import Run
from swarmboard.harness.storage.traces import read_tapes


def main(suite: str) -> None:
    with TemporaryDirectory() as empty:  # so that the estimate cannot use an earlier run's measurements
        estimates = sb.run(suite, dry_run=True, out=empty).set_index(["task", "system"])
    rows = []
    for run in sb.run(suite).sort_values(["task", "system"]).to_dict("records"):
        training, estimate = run["training"], estimates.loc[run["task"], run["system"]]
        # The tapes hold each distinct request once, which is what the run would send with an empty cache.
        sent = [entry for entry in read_tapes(Run.open(Path(run["folder"]))) if entry["prompt_tokens"]]
        found = {
            "calls": run["records"] * run["calls"] + run["seeds"] * training["calls"],
            "tokens": run["records"] * run["tokens"]
            + run["seeds"] * (training["prompt_tokens"] + training["completion_tokens"]),
            "sent_calls": len(sent),
            "sent_tokens": sum(entry["prompt_tokens"] + entry["completion_tokens"] for entry in sent),
        }
        cells = {name: beside(value, *estimate[name]) for name, value in found.items()}
        rows.append({"task": run["task"], "system": run["system"], **cells})
    print(tabulate(rows, "keys", "github"))


def beside(value: float, low: float, high: float) -> str:
    """Format a real figure, and say whether it is in or outside its estimated range."""
    value, low, high = round(value), round(low), round(high)
    return f"{value:,} {'in' if low <= value <= high else '**outside**'} {low:,}-{high:,}"


if __name__ == "__main__":
    main(sys.argv[1])
