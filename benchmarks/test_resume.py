"""Measure what it takes to resume: a swarm's training with and without its saved trials, and a tape after a kill."""

import os
import shutil
import time
from contextlib import closing
from pathlib import Path

import swarmboard as sb
from benchmarks.workloads import scaled
from swarmboard.harness.models.requests import Completion
from swarmboard.harness.models.tape import Tape, TapeIndex
from swarmboard.harness.storage.format import TAPE, TRAINING_TAPE, find_runs
from swarmboard.harness.storage.journal import Journal, parts_of
from swarmboard.harness.storage.traces import read_tape
from swarmboard.harness.util.hashing import digest
from tests.conftest import isolated, server  # noqa: F401
from tests.support import capable
from tests.support.paths import MIRROR, needs


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def test_training(benchmark, figure, server):  # noqa: F811
    needs(MIRROR / "mmlu")
    server.script = capable.served
    options = {"steps": scaled(200), "dev_items": scaled(100)}
    settings = {"system": "gptswarm", "task": "mmlu", "backbone": "scripted", "base_url": server.url, "set": options}
    sb.run(**settings, seeds=1, limit=1)
    [run], sent = find_runs(Path("results")), len(server.requests)
    wanted = run.training(0, 0)

    def resume():
        shutil.rmtree(run.folder / "trained")
        (run.folder / "records.jsonl").unlink()
        return cpu_seconds(lambda: sb.run(**settings, seeds=1, limit=1))

    with_trials = benchmark.pedantic(resume)
    assert run.training(0, 0) == wanted
    replies = [entry for entry in read_tape(run.folder / TRAINING_TAPE) if entry["prompt_tokens"]]
    for part in parts_of(run.folder / TRAINING_TAPE):
        part.unlink()
    with closing(Journal(run.folder / TRAINING_TAPE)) as tape:
        for entry in replies:
            tape.append(entry)
    without = resume()
    assert (run.training(0, 0), len(server.requests)) == (wanted, sent)
    name = f"resuming after {wanted.cost.calls:,} calls: from replies alone / from saved trials ({with_trials:.1f} s)"
    figure(name, without / with_trials, at_least=10)


def reopened(folder, size):
    """Return the seconds that indexing a cut-off tape of this size takes, and then those of adding a reply to it."""
    folder.mkdir()
    with closing(Journal(path := folder / TAPE)) as journal:
        while not path.exists() or path.stat().st_size < size:
            journal.append({"key": digest(os.urandom(8)), **Completion(os.urandom(400).hex(), 100, 200).stored()})
    os.truncate(path, size - 20)
    with closing(TapeIndex()) as index:
        began = time.perf_counter()
        with closing(Tape(path, index)) as tape:
            indexed = time.perf_counter()
            tape.add("key", Completion("The next reply."))
            return indexed - began, time.perf_counter() - indexed


def test_tape(benchmark, figure, tmp_path):
    small = reopened(tmp_path / "small", scaled(3_600_000))
    large = benchmark.pedantic(reopened, (tmp_path / "large", scaled(36_000_000)))
    figure(
        f"first reply added to a cut-off tape ({1000 * large[1]:.1f} ms): 36 MB / 3.6 MB",
        large[1] / small[1],
        at_most=2,
    )
    figure(f"indexing it, before any request ({large[0]:.1f} s): 36 MB / 3.6 MB", large[0] / small[0], at_most=2)
