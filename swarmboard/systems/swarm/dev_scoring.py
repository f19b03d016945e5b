"""Scoring graphs on the dev items while the search for edges is still running.

The search's steps follow one another and leave the engine half idle, so these trials use the free request slots.
"""

import asyncio
from collections.abc import Sequence

import swarmboard as sb
from swarmboard.harness.contracts import Trial
from swarmboard.systems.swarm.graph import Graph, Swarm


class DevScorer:
    """Tries each graph once on each dev item. When it does so changes no result and no cost."""

    def __init__(self, swarm: Swarm, training: sb.Training, dev: Sequence[sb.Problem]) -> None:
        self._swarm, self._training, self._dev = swarm, training, dev
        self._expected: asyncio.Queue[Graph] = asyncio.Queue()
        self._trials: dict[tuple[Graph, str], asyncio.Task[list[Trial]]] = {}
        self._filling = asyncio.create_task(self._fill_idle_slots())

    @property
    def done(self) -> int:
        """The number of trials that have ended."""
        return sum(trial.done() for trial in self._trials.values())

    def expect(self, graph: Graph) -> None:
        """Queue a graph, whose trials then start whenever a request slot is free."""
        self._expected.put_nowait(graph)

    async def results(self, graphs: Sequence[Graph]) -> list[list[Trial]]:
        """Start all trials that are left, and return for each graph its trial on each item.

        The graphs run side by side on an item, because they share most of their calls.
        """
        self._filling.cancel()
        trials = await asyncio.gather(*(self._trial(graph, problem) for problem in self._dev for graph in graphs))
        return [[trial for [trial] in trials[index :: len(graphs)]] for index in range(len(graphs))]

    async def aclose(self) -> None:
        """Cancel the trials that are still running, and wait for them to end."""
        for task in (tasks := [self._filling, *self._trials.values()]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _fill_idle_slots(self) -> None:
        while True:
            graph = await self._expected.get()
            for problem in self._dev:
                await self._training.idle()
                self._trial(graph, problem)

    def _trial(self, graph: Graph, problem: sb.Problem) -> asyncio.Task[list[Trial]]:
        if (key := (graph, problem.id)) not in self._trials:
            self._trials[key] = asyncio.create_task(self._training.trials([(self._swarm.solver(graph), problem)]))
        return self._trials[key]
