"""The sizes and inputs of the benchmarks. SWARMBOARD_SCALE=0.05 gives a quick trial, whose figures mean little."""

import json
import os

SCALE = float(os.environ.get("SWARMBOARD_SCALE", 1))
SEEDS, IN_FLIGHT, DELAY = 5, 64, 0.2


def scaled(size):
    return max(1, round(size * SCALE))


def write_questions(folder, count):
    """Write a task file. Return its path, and the score of the server's constant answer, which is right for half."""
    rows = [{"question": f"What is the remainder of {n} divided by 2?", "answer": str(n % 2)} for n in range(count)]
    path = folder / "questions.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path, count // 2 / count


def swarm(share):
    """Return options that scale the default search's steps and its dev evaluations down by the same share."""
    steps = scaled(200 * share)
    return {"steps": steps, "checkpoint_every": max(1, steps // 4), "dev_items": 5 * steps // 2}


def as_flags(options):
    return [part for name, value in options.items() for part in ("--set", f"{name}={value}")]
