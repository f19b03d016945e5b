"""Running coroutines: from plain code, and side by side."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def spawn(work: Coroutine[Any, Any, T], context: Context | None = None) -> asyncio.Task[T]:
    """Start a task whose failure is reported only by the callers that await it.

    A plain task prints a traceback if it fails after all those callers have been cancelled. That is the normal case
    when a command stops, since the first failure ends every item while their requests are still under way.
    """
    task = asyncio.create_task(work, context=context)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


async def shared_result(task: asyncio.Task[T]) -> T:
    """Wait for a task that other callers may need too, so that cancelling this caller leaves it running."""
    if not task.done():
        await asyncio.wait([task])  # asyncio.shield logs the failure itself in newer versions of Python
    return task.result()


async def together(*works: Coroutine[Any, Any, T]) -> list[T]:
    """Like `asyncio.gather`, but the first failure ends the others."""
    running = [asyncio.create_task(work) for work in works]
    try:
        return await asyncio.gather(*running)
    finally:
        for task in running:
            task.cancel()


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but on a thread that nothing waits for at the end, because `work` may never return."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(RuntimeError(repr(error)) if isinstance(error, StopIteration) else error)
            except SystemExit as ending:
                result.set_exception(RuntimeError(f"It exited with {ending.code!r}."))

    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return await asyncio.wrap_future(result)


def on_this_thread(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on the calling thread, where a debugger gets the keyboard and Ctrl-C.

    If a loop is already running here, as in a notebook, it falls back to `to_completion`.
    """
    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    return to_completion(work) if loop else asyncio.run(work)


def to_completion(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine on a loop and thread of its own, and return its result.

    This also works inside a notebook's loop. Ctrl-C cancels the coroutine and waits for it to clean up.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def drive() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1, "swarmboard") as thread:
        try:
            return thread.submit(drive).result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):  # the loop has just ended
                loop.call_soon_threadsafe(task.cancel)
            raise
