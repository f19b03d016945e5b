"""Keeping a host on every node that can hold a model, while nodes die and join."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from swarmboard.harness.cluster import worker
from swarmboard.harness.cluster.connection import Lost, as_if_local
from swarmboard.harness.errors import Incomplete, say

T = TypeVar("T")
LOOK_SECONDS, POLL_SECONDS, PATIENCE = 2, 0.05, 300
DEATHS = 5
"""A job that so many workers have died of is taken to be the cause."""


@dataclass(eq=False)
class Handle:
    node: str
    actor: Any
    starting: Any
    """The reference to its first answer; None once that has come."""
    load: int = 0


def nodes(resource: str) -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get(resource)]


def on_node(node: dict[str, Any]) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)


async def despite_deaths(attempt: Callable[[], Awaitable[T]]) -> T:
    for _ in range(DEATHS):
        try:
            return await attempt()
        except Lost as lost:
            cause = lost
    raise Incomplete(f"{DEATHS} Ray workers died over one job, the last thus: {cause}")


class Hosts:
    def __init__(self) -> None:
        self._handles: dict[str, Handle] = {}
        self._looked = -float("inf")
        self._resource = "GPU" if nodes("GPU") else "CPU"

    def __len__(self) -> int:
        return len(self._handles)

    async def ask(self, question: Callable[[Any], Awaitable[T]]) -> T:
        """Of the actor with the least to do, or if that dies, of another."""

        async def attempt() -> T:
            handle = await self._least_busy()
            handle.load += 1
            try:
                with as_if_local():
                    return await question(handle.actor)
            except Lost as lost:
                self._drop(handle, lost)
                raise
            finally:
                handle.load -= 1

        return await despite_deaths(attempt)

    async def release(self) -> None:
        ready = [handle.actor.release.remote() for handle in self._handles.values() if not handle.starting]
        await asyncio.gather(*ready, return_exceptions=True)

    def close(self) -> None:
        """Killing the actors would have Ray report deaths."""
        while self._handles:
            self._handles.popitem()[1].actor.quit.remote()

    async def _least_busy(self) -> Handle:
        deadline = time.monotonic() + PATIENCE
        while not (ready := self._ready()):
            if time.monotonic() > deadline:
                raise Incomplete(f"No node of the Ray cluster has been free for {PATIENCE} s; see `ray status`.")
            await asyncio.sleep(POLL_SECONDS)
        return min(ready, key=lambda handle: handle.load)

    def _ready(self) -> list[Handle]:
        if time.monotonic() > self._looked + LOOK_SECONDS:
            self._looked = time.monotonic()
            for node in (node for node in nodes(self._resource) if node["NodeID"] not in self._handles):
                self._handles[node["NodeID"]] = _start(node)
        for handle in list(self._handles.values()):
            if handle.starting and ray.wait([handle.starting], timeout=0)[0]:
                try:
                    with as_if_local():
                        handle.starting = ray.get(handle.starting)
                except Lost as lost:
                    self._drop(handle, lost)
        return [handle for handle in self._handles.values() if not handle.starting]

    def _drop(self, handle: Handle, lost: Lost) -> None:
        if self._handles.get(handle.node) is handle:
            del self._handles[handle.node]
            ray.kill(handle.actor)
            say(f"Warning: a Ray worker is lost, and its work is done again. {lost}")


def _start(node: dict[str, Any]) -> Handle:
    """It claims the node's GPUs but no core, so that programs and policies still find room."""
    threads = {"OMP_NUM_THREADS": str(max(int(node["Resources"].get("CPU", 1)), 1))}
    placed = ray.remote(worker.Host).options(
        num_cpus=0,
        num_gpus=node["Resources"].get("GPU", 0),
        scheduling_strategy=on_node(node),
        max_concurrency=100_000,  # the driver's gate holds the limit
        runtime_env={"env_vars": threads},
    )
    actor: Any = placed.remote(Path.cwd())
    return Handle(node["NodeID"], actor, actor.call.remote(partial(worker.check_code, worker.code())))
