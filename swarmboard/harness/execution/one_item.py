"""`--item`: solving one item for debugging. Its calls and grade are printed, and no run is saved."""

import bdb
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from swarmboard.harness.errors import SystemCrash, say
from swarmboard.harness.execution.attempt import Attempt
from swarmboard.harness.execution.runner import Command, execute
from swarmboard.harness.models.meter import Call, ToolRun
from swarmboard.harness.models.requests import Completion
from swarmboard.harness.planning.jobs import Job
from swarmboard.harness.storage.format import LOCAL, TAPES, TRAINED, Cost, Record, training_name
from swarmboard.harness.storage.journal import copy_journal


@dataclass
class Transcript:
    """Collects one item's calls, and prints each as it finishes so that it is visible at a breakpoint or crash."""

    job: Job
    """The run that the item belongs to."""
    printed: bool
    """Whether to print, as well as collect."""
    calls: list[dict[str, Any]] = field(default_factory=list)
    """The calls so far."""
    result: dict[str, Any] = field(default_factory=dict)
    """The item's record, reply and trace, once it is finished."""

    def called(self, call: Call | ToolRun) -> None:
        """Show a finished model call or run of a tool."""
        if isinstance(call, ToolRun):
            given = call.arguments.items() if isinstance(call.arguments, dict) else [("arguments", call.arguments)]
            heading = f"--- Tool {call.name}: {call.path or 'model'}, {call.seconds:.2f} s"
            self._print(heading, *(_quoted(name, str(value)) for name, value in given), _quoted("result", call.result))
            return
        self.calls.append(call.as_dict())
        done, request = call.completion, call.request
        taken = "recorded" if self.job.models.get(call.role, self.job.backbone).pool else f"{done.seconds:.2f} s"
        self._print(
            f"--- Call {len(self.calls)}: {'/'.join(call.path) or 'model'}, temperature {request.temperature:g}, "
            f"{_tokens(done, done.estimated)}, {taken}, ended by {done.finish}",
            "It repeats an earlier request, and is not charged again." * call.is_repeat,
            _dropped(done.dropped_fields),
            f"Tools on offer: {', '.join(tool['name'] for tool in request.tools)}" if request.tools else "",
            *(_quoted(each["role"], _with_calls(each["content"], each.get("tool_calls"))) for each in request.messages),
            _quoted("reasoning", done.reasoning) if done.reasoning else "",
            _quoted(
                "the server's reason" if done.finish == "refused" else "reply", _with_calls(done.text, done.tool_calls)
            ),
        )

    def finished(self, attempt: Attempt, record: Record) -> None:
        """Show the system's reply, its grade and its cost."""
        reply, meter = attempt.reply, attempt.meter
        names = self.job.manifest.model_dump(include={"task", "system", "backbone"})
        self.result = {**names, **record.model_dump(), "reply": str(reply), "trace": self.calls, **meter.beside_calls()}
        extras = {"oracle": record.oracle, "choice": record.choice and dict(record.choice), **record.metrics}
        self._print(
            f"--- Verdict on {self.job.system.name}, {self.job.task.name} item {record.item}, seed {record.seed}",
            _quoted("standard error", meter.stderr) if meter.stderr else "",
            _quoted("returned", reply),
            _quoted("answer", str(record.answer)),
            f"status {record.status}, score {record.score:g}",
            record.reason or "",
            ", ".join(f"{name} {value}" for name, value in (extras | record.notes).items() if value is not None),
            f"{record.calls} call(s), depth {record.depth}, {_tokens(record, record.estimated_calls > 0)}",
            f"local model: {record.local_tokens} tokens" * bool(record.local_tokens),
            f"grading: {record.grading.calls} call(s), {_tokens(record.grading, False)}" if record.grading else "",
        )

    def _print(self, *lines: str) -> None:
        if self.printed:
            # Escape control characters, so that a reply cannot send commands to the terminal.
            text = "\n".join(filter(None, lines))
            print(
                "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text), end="\n\n", flush=True
            )


def debug(jobs: Sequence[Job], command: Command, *, printed: bool) -> list[dict[str, Any]]:
    """Solve each job's item in a temporary folder and return the results. Jobs take turns, to keep output apart."""
    results = []
    for job in jobs:
        transcript = Transcript(job, printed)
        with TemporaryDirectory() as scratch:
            _copy_saved_state(job, Path(scratch))
            try:
                execute([replace(job, folder=Path(scratch))], replace(command, watcher=transcript))
            except SystemCrash as crash:
                if not isinstance(crash.__cause__, bdb.BdbQuit):
                    raise
                say("Stopped in the debugger.")
                break
        command.raise_if_left()
        results.append(transcript.result)
    return results


def _copy_saved_state(job: Job, scratch: Path) -> None:
    """Copy an existing run's tape and training to `scratch`, so that the item is solved as it was in that run."""
    weights = Path(LOCAL, training_name(job.seeds[0], *job.items.values()))
    for name in TAPES:
        copy_journal(job.folder / name, scratch)
    for part in (Path(TRAINED), weights):
        if (source := job.folder / part).exists():
            shutil.copytree(source, scratch / part)


def _tokens(cost: Completion | Record | Cost, estimated: bool) -> str:
    """Describe the input and output tokens of a call or of a whole item."""
    parts = {"cached": cost.cached_tokens, "reasoning": cost.reasoning_tokens}
    details = ", ".join(["estimated"] * estimated + [f"{count} {name}" for name, count in parts.items() if count])
    return f"{cost.prompt_tokens} + {cost.completion_tokens} tokens" + f" ({details})" * bool(details)


def _dropped(fields: Sequence[str]) -> str:
    schema = " The schema was only asked for in the prompt." * ("response_format" in fields)
    return f"Sent without {', '.join(fields)}, which the server refused.{schema}" if fields else ""


def _with_calls(text: str, calls: Sequence[Mapping[str, Any]] | None) -> str:
    """Add a message's tool calls to its text, each on a line of its own."""
    functions = (call.get("function", call) for call in calls or ())
    return "\n".join(filter(None, [text, *(f"calls {each['name']} with {each['arguments']}" for each in functions)]))


def _quoted(name: str, text: str) -> str:
    return f"{name}:\n{textwrap.indent(text, '    ')}"
