"""Grade other projects' published replies with our graders, and print the tables of docs/validation.md.

SWARMBOARD_DATA must name a data mirror that has the replies in `recorded/` and `verdicts/`.
"""

import asyncio
import csv
import gzip
import json
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

import swarmboard as sb
from swarmboard.harness import data
from swarmboard.harness.execution.score_file import score_replies
from swarmboard.harness.planning.registry import built_in_tasks, find_tasks


def graded(name: str, lines: list[dict[str, Any]]) -> pd.DataFrame:
    """Grade a task's recorded replies, and return them with our score and the published one."""
    [task] = find_tasks(name)
    verdicts = asyncio.run(score_replies(own := task(), [(own.find(line["item"]), line["output"]) for line in lines]))
    replies = pd.DataFrame(lines).assign(ours=[verdict["score"] for verdict in verdicts])
    words = name == "crosswords"
    return replies.assign(published=[line["expected"]["words"] / 10 if words else line["expected"] for line in lines])


def mathematics(folder: Path) -> pd.DataFrame:
    """Grade the published replies to GSM8K and MATH with the `math` grader, and those to GSM8K with `number` too."""
    gsm8k = find_tasks("gsm8k")[0]()
    labels = {problem.question: gsm8k.labels[item] for item, problem in gsm8k.problems.items()}
    lines = []  # each has the run, the question, the label, the reply and the published verdict
    for row in map(json.loads, (folder / "example_model_solutions.jsonl").read_text().splitlines()):
        replies = {name: each for name, each in row.items() if isinstance(each, dict)}
        question = row["question"].strip()
        lines += [("gpt-3", question, labels[question], r["solution"], r["is_correct"]) for r in replies.values()]
    with (folder / "gsm8k_responses.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            question, models = row["prompt"].strip(), list(row)[1:3]
            lines += [(m, question, labels[question], row[f"{m}_response"], row[m] == "True") for m in models]
    for row in map(json.loads, (folder / "math_cot_100.jsonl").read_text().splitlines()):
        pairs = zip(row["response"], row["score"], strict=True)
        lines += [("qwen2.5-math", row["question"], row["answer"], *pair) for pair in pairs]
    table = pd.DataFrame(lines, columns=["run", "question", "label", "output", "published"]).assign(final=True)

    def with_grader(grader: Any, replies: pd.DataFrame, name: str) -> pd.DataFrame:
        task = sb.task(lambda: zip(replies["question"], replies["label"], strict=True), grader=grader)()
        verdicts = asyncio.run(score_replies(task, list(zip(task.problems, replies["output"], strict=True))))
        return replies.assign(task=f"{name}, as {grader}", ours=[verdict["score"] for verdict in verdicts])

    words, competition = table[table["run"] != "qwen2.5-math"], table[table["run"] == "qwen2.5-math"]
    parts = [with_grader("number", words, "GSM8K"), with_grader("math", words, "GSM8K")]
    return pd.concat([*parts, with_grader("math", competition, "MATH")]).astype({"published": float})


def reference_solutions(name: str) -> str:
    """Check that every reference solution of a code task passes its tests, and that an idle program does not."""
    task = find_tasks(name)[0]()
    faults = asyncio.run(task.faults(list(task.problems)))
    named = "".join(f"\n- {item}: {fault}" for item, fault in faults.items())
    return f"{name}: {len(task.problems) - len(faults)} of {len(task.problems)} problems are sound.{named}"


def agreement(replies: pd.DataFrame) -> pd.DataFrame:
    """Compare our scores with the published ones, for each published run.

    A depth-first search logs every board that it visits. All are compared, but only the final one counts as its score.
    """
    rows = []
    for (task, run), own in replies.groupby(["task", "run"], sort=False):
        scored, gap = own[own["final"].ne(False)], (own["ours"] - own["published"]).round(6)
        scores = {"Published": f"{scored['published'].mean():.2%}", "Ours": f"{scored['ours'].mean():.2%}"}
        differing = {"We score higher": sum(gap > 0), "Lower": sum(gap < 0)}
        rows.append({"Task": task, "Replies of": run, "Count": f"{len(own):,}", **scores, **differing})
    return pd.DataFrame(rows)


def oracle_gain(replies: pd.DataFrame) -> pd.DataFrame:
    """Show how much Tree of Thoughts gains when the correct answer, and not the method, picks among its outputs.

    The method's own choice is the first output of breadth-first search, or the final board of depth-first search.
    """
    rows = []
    for (task, run), own in replies[replies["run"].str.contains("/tot")].groupby(["task", "run"], sort=False):
        chosen = own[own["final"].eq(True) if task == "crosswords" else own["sample"] == 0]["ours"]
        fair, best = fmean(chosen), fmean(own.groupby("item")["ours"].max())
        scores = {
            "Its own choice": f"{fair:.0%}",
            "The label's": f"{best:.0%}",
            "Points": f"{100 * (best - fair):+.0f}",
        }
        rows.append({"Task": task, "Replies of": run, "Items": len(chosen), **scores})
    return pd.DataFrame(rows)


def main() -> None:
    mirror, parts = data.mirror(), []
    if not mirror or not (mirror / "recorded").is_dir():
        raise SystemExit("Set SWARMBOARD_DATA to a mirror that has recorded/; see docs/validation.md.")
    for name in built_in_tasks({"text"}):
        with gzip.open(mirror / "recorded" / f"{name}.jsonl.gz") as file:
            parts.append(graded(name, list(map(json.loads, file))))
    for table in (
        agreement(pd.concat(parts)),
        agreement(mathematics(mirror / "verdicts")),
        oracle_gain(pd.concat(parts)),
    ):
        print(table.to_markdown(index=False, tablefmt="github", disable_numparse=True), end="\n\n")
    for name in ("humaneval", "humaneval-plus", "mbpp-plus"):
        print(reference_solutions(name))


if __name__ == "__main__":
    main()
