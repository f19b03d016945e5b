"""The graph selector as a system sees it. The torch side, in `selector_network.py`, is imported only when it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from swarmboard.harness.contracts import Training, TunedModel
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.workbench import Workbench
from swarmboard.harness.models.workshop import Portable, Workshop


@dataclass(frozen=True)
class Tuning:
    selector: TunedModel = "auto"
    epochs: PositiveInt = 5
    selector_lr: PositiveFloat = 1e-4
    lora_rank: PositiveInt = 16
    lora_alpha: PositiveInt = 32
    weights: Literal["paper", "top", "equal"] = "paper"
    """How pairs are weighted: by ranks counted from the worst, by ranks counted from the best, or not at all."""
    ties: Literal["index", "average"] = "index"
    sigmoid: bool = True


@dataclass(frozen=True)
class Example:
    question: str
    scores: list[float]
    """One for each graph."""


@dataclass(frozen=True)
class Epoch:
    train_loss: float
    dev_loss: float
    dev_score: float
    """The mean score of the graphs that the selector picks."""


@dataclass(frozen=True)
class Selector:
    epochs: list[Epoch]
    best_epoch: int
    checksum: str
    """Of its weights; the tape keys its scores by this."""

    @property
    def dev_score(self) -> float:
        return self.epochs[self.best_epoch - 1].dev_score


async def fit_selector(
    training: Training, tuning: Tuning, graphs: Sequence[str], train: Sequence[Example], dev: Sequence[Example]
) -> Selector:
    training.report("selector", steps=tuning.epochs * len(train))

    def job(workshop: Workshop) -> Selector:
        from swarmboard.systems.selector_training import train_selector

        return train_selector(workshop, tuning, graphs, train, dev)

    return await training.offload(job, beside_engine=True)


async def selector_scores(
    model: Model, tuning: Tuning, selector: Selector, weights: Path, question: str, graphs: Sequence[str]
) -> list[float]:
    """Each graph's score before the sigmoid, which would saturate."""

    def prepare(workbench: Workbench, folder: Path) -> Callable[[], list[float]]:
        from swarmboard.systems.selector_network import resident_network

        network = resident_network(workbench, tuning)
        network.use(folder, selector.checksum)
        return partial(network.score, question, graphs)

    return list(await model.compute((selector.checksum, question, graphs), Portable(prepare, weights)))
