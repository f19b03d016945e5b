"""LGC-MARL's Algorithm 1: a model plans and writes the reward, and a policy acts along the plan's graph."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeInt

import swarmboard as sb
from swarmboard.embodied.asking import Asking, Unusable
from swarmboard.embodied.graphs import Graph, dependency_graph
from swarmboard.embodied.missions import NewScene, missions_of, timed
from swarmboard.marl.acting import load_player
from swarmboard.marl.adaptation import adaptation_curve
from swarmboard.marl.learner import Learner
from swarmboard.marl.policy import Policy
from swarmboard.marl.ppo import Ppo
from swarmboard.marl.rewards import HAND_WRITTEN, PLAIN
from swarmboard.marl.settings import PpoSettings, TrainingResult, TrainingSettings
from swarmboard.marl.training import EpisodeSet, TrainingRun, episode_set, run_training
from swarmboard.systems.lgc_marl import steering
from swarmboard.systems.lgc_marl.effort import lgc_effort
from swarmboard.systems.lgc_marl.meta import MetaSettings, meta_trained, within_budget
from swarmboard.systems.lgc_marl.planner import (
    PlannerSettings,
    collect_plans,
    make_plan,
    missions_to_plan,
    noted,
    plans_by_scene,
)
from swarmboard.systems.lgc_marl.replay import ReplayLearner
from swarmboard.systems.lgc_marl.reward_writer import write_reward

FIXED_REWARDS = {"hand-written": HAND_WRITTEN, "plain": PLAIN}
GraphSource = Literal["plan", "llm", "empty"]
"""Where each tick's graph comes from: it follows from the plan, the model draws it, or it has no edges."""
Planner = Callable[[sb.Mission, sb.Model], Awaitable[sb.Plan | None]]
"""An async function from a mission and a model to a plan, or to None if it finds none."""


class DependencyGraphPolicy(Policy):
    """A policy whose agents act in the order of the plan's dependencies and their right of way."""

    def graph(self, view: sb.View, random: np.random.Generator) -> Graph:
        return dependency_graph(view)


@dataclass(frozen=True)
class LgcMarl:
    """The method, with a user's planner or policy in place of the paper's if one is given."""

    planner: Planner | None = None
    policy: type[Policy] | None = None
    planner_asks: bool = True
    """Whether the planner asks the model."""

    async def fit(
        self,
        training: sb.Training,
        planning: PlannerSettings = PlannerSettings(),
        plans: NonNegativeInt = 8,
        reward: Literal["llm", "hand-written", "plain"] = "llm",
        graph: GraphSource = "plan",
        updates: Literal["ppo", "replay"] = "ppo",
        meta: MetaSettings = MetaSettings(),
        settings: TrainingSettings = TrainingSettings(),
        ppo: PpoSettings = PpoSettings(),
        asking: Asking = Asking(),
    ) -> TrainingResult:
        """Get a reward and plans from the model, meta-train the policy, and then train it on the task's own items.

        Args:
            plans: Number of the planner's plans to train on, and a quarter as many for each meta-training scene. With
                0, the policy trains on the oracle's plans.
            reward: The reward to train on: written by the "llm", "hand-written" with shaping, or "plain" without it.
            updates: How the policy learns: by "ppo", or from a "replay" buffer as in the paper's Eq. 5 to 7.
        """
        train, dev = missions_of(training.train), missions_of(training.dev)
        meta, settings = within_budget(meta, settings)
        scenes = train[0].elsewhere() if meta.meta_steps else []

        # The model writes the reward.
        training.report("asking for the reward and plans")
        try:
            write = partial(write_reward, asking=asking)
            reward_fn = FIXED_REWARDS.get(reward) or await training.consult(write, train[0])
        except Unusable as unusable:
            return TrainingResult(failure=f"The reward is unusable. {unusable}")

        # The planner writes the plans to train on.
        bank = None
        if plans and planning.planner != "oracle":
            asked = missions_to_plan(train, dev, scenes, plans)
            bank = await collect_plans(training, asked, partial(self._plan, planning=planning, asking=asking))

        def episode_sets() -> tuple[list[EpisodeSet], Sequence[tuple[EpisodeSet, EpisodeSet]]]:
            new = (train[0].new_scenes() or [NewScene(train, dev)]) if meta.adaptation else []
            adapt = [(episode_set(to_adapt), episode_set(to_evaluate)) for to_adapt, to_evaluate in new]
            return [episode_set(missions, bank) for missions in (train, dev, *scenes)], adapt

        (train_set, dev_set, *meta_sets), new_scenes = await training.workbench.run(episode_sets)
        meta_sets = [each for each in meta_sets if each.starts]
        if not (train_set.starts and dev_set.starts and (meta_sets or not scenes)):
            unplanned = "a meta-training scene" if train_set.starts and dev_set.starts else "the scene"
            return TrainingResult(failure=f"No plan for {unplanned} is usable.")

        # The policy is meta-trained scene by scene, and then trained on the task's own items.
        def make(random: np.random.Generator) -> Learner:
            policy = self._policy_class(graph)()
            return Ppo(policy, settings, random, ppo) if updates == "ppo" else ReplayLearner(policy, settings, random)

        def learn(run: TrainingRun) -> TrainingResult:
            learner = meta_trained(run, make, meta_sets, reward_fn, meta, recipe) if meta_sets else run.learner(make)
            if new_scenes and not run.result.adaptation:
                run.result.adaptation = adaptation_curve(run, make, learner, new_scenes, reward_fn)
            return run.finish(learner, reward_fn, train_set, dev_set)

        recipe = training.seed, self._policy_class(graph), updates, settings, ppo
        result = await run_training(training, settings.steps, learn)
        if bank is not None:
            result.plans = plans_by_scene(bank, [train, *scenes])
        return result

    async def solve(
        self,
        mission: sb.Mission,
        model: sb.Model,
        trained: sb.Trained[TrainingResult],
        critic: sb.Model,
        planning: PlannerSettings = PlannerSettings(),
        graph: GraphSource = "plan",
        reassign: bool = False,
        asking: Asking = Asking(),
    ) -> str:
        """A model plans and a critic checks; a meta-trained policy acts along the plan's dependency graph.

        Args:
            graph: Who acts before whom: set by the "plan", by the "llm" at each test tick, or "empty" for no order.
            reassign: Whether the model assigns the remaining subtasks anew whenever one is done in a test episode.
        """
        # Plan even if the training failed, so that the plan's cost and validity are still reported.
        plan = await self._plan(mission, model, critic, planning, asking)
        if failure := trained.artifact.failure:
            model.note(failure=failure)
        if failure or not plan:
            return ""
        player = await load_player(self._policy_class(graph), trained, mission, model)
        async with mission.episode() as episode:
            episode.assign(plan)
            try:
                while episode.busy:
                    left = len(episode.left)
                    if graph == "llm":
                        await timed(model, player.tick, episode, await steering.ask_graph(episode, model, asking))
                    else:
                        await timed(model, player.play, episode, one_subtask=reassign)
                    if reassign and episode.busy and 0 < len(episode.left) < left:
                        episode.assign(await steering.ask_reassignment(episode, model, asking))
            except Unusable:
                model.note(steering="unusable")
        model.note(edges_dropped=player.edges_dropped)
        return episode.reply

    async def _plan(
        self, mission: sb.Mission, model: sb.Model, critic: sb.Model, planning: PlannerSettings, asking: Asking
    ) -> sb.Plan | None:
        if self.planner and planning.planner != "oracle":
            return noted(await self.planner(mission, model), mission, model)
        return await make_plan(mission, model, critic, planning, asking)

    def _policy_class(self, graph: GraphSource) -> type[Policy]:
        return self.policy or (Policy if graph == "empty" else DependencyGraphPolicy)

    def needs_model(self, options: Mapping[str, Any]) -> bool:
        """Say whether anything asks the model under these options."""
        plans = self.planner_asks and options["planner"] == "llm"
        return plans or options["reassign"] or "llm" in (options["reward"], options["graph"])


_AS_IN_THE_PAPER = LgcMarl()
LGC_MARL = sb.system(
    _AS_IN_THE_PAPER.solve,
    name="lgc-marl",
    version=2,
    fit=_AS_IN_THE_PAPER.fit,
    kind="embodied",
    track="embodied",
    needs_model=_AS_IN_THE_PAPER.needs_model,
    effort=lgc_effort,
    repeats=True,
)

# These variants are the paper's three ablations, and its update rule as printed.
WITHOUT_CRITIC = LGC_MARL.variant("lgc-marl-wo-critic", revisions=0)
WITHOUT_REWARD = LGC_MARL.variant("lgc-marl-wo-reward", reward="plain")
WITHOUT_GRAPH = LGC_MARL.variant("lgc-marl-wo-graph", graph="empty", reassign=True)
REPLAY = LGC_MARL.variant("lgc-marl-replay", updates="replay")
