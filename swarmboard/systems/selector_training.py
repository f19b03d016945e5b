"""Fine-tuning the selector, one item a step, with a checkpoint after every epoch."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from swarmboard.harness.files import write_atomically
from swarmboard.harness.hashing import derive_seed
from swarmboard.harness.models.workshop import Workshop
from swarmboard.systems.ranking import ranking_loss
from swarmboard.systems.selection import Epoch, Example, Selector, Tuning
from swarmboard.systems.selector_network import WEIGHTS_FILE, Network, resident_network

CHECKPOINT_FILE = "checkpoint.safetensors"
State = dict[str, torch.Tensor]


def train_selector(
    workshop: Workshop, tuning: Tuning, graphs: Sequence[str], train: Sequence[Example], dev: Sequence[Example]
) -> Selector:
    workbench, seed, folder = workshop.workbench, workshop.seed, workshop.weights
    network = resident_network(workbench, tuning)
    network.load(best := network.initial(seed))
    optimiser = torch.optim.AdamW(network.trainable.values(), lr=tuning.selector_lr)
    epochs: list[Epoch] = []
    if (checkpoint := folder / CHECKPOINT_FILE).exists():
        epochs, best = _restore(checkpoint, network, optimiser)

    def loss(example: Example, logits: torch.Tensor) -> torch.Tensor:
        predicted = logits.sigmoid() if tuning.sigmoid else logits
        # Worst on dev first, because the loss breaks ties in favour of later graphs.
        return ranking_loss(example.scores[::-1], predicted.flip(0), tuning.weights, tuning.ties)

    while len(epochs) < tuning.epochs:
        network.encoder.train()
        train_losses, dev_losses, picked = [], [], []
        for example in Random(derive_seed(seed, len(epochs))).sample(train, len(train)):
            workbench.stop_if_closing()
            began = time.monotonic()
            (step_loss := loss(example, network.logits(example.question, graphs))).backward()
            optimiser.step()
            optimiser.zero_grad()
            train_losses.append(step_loss.item())
            workshop.step_done(time.monotonic() - began)
        for example in dev:
            workbench.stop_if_closing()
            # Where the graphs tie, neither the loss nor the score depends on the selector.
            logits = network.score(example.question, graphs) if len(set(example.scores)) > 1 else [0.0] * len(graphs)
            dev_losses.append(loss(example, torch.tensor(logits)).item())
            picked.append(example.scores[logits.index(max(logits))])
        epochs.append(Epoch(fmean(train_losses), fmean(dev_losses), fmean(picked)))
        if _best_epoch(epochs) == len(epochs):
            best = network.state()
        _save(checkpoint, network, optimiser, epochs, best)

    write_atomically(folder / WEIGHTS_FILE, content := save(best))
    checkpoint.unlink()
    return Selector(epochs, _best_epoch(epochs), hashlib.sha256(content).hexdigest())


def _best_epoch(epochs: Sequence[Epoch]) -> int:
    """By dev score, then dev loss, then the later."""
    return max((epoch.dev_score, -epoch.dev_loss, number) for number, epoch in enumerate(epochs, 1))[2]


def _save(path: Path, network: Network, optimiser: torch.optim.Optimizer, epochs: list[Epoch], best: State) -> None:
    parts: dict[object, State] = {"now": network.state(), "best": best, **optimiser.state_dict()["state"]}
    tensors = {f"{part}/{name}": tensor for part, state in parts.items() for name, tensor in state.items()}
    write_atomically(path, save(tensors, {"epochs": json.dumps([vars(epoch) for epoch in epochs])}))


def _restore(path: Path, network: Network, optimiser: torch.optim.Optimizer) -> tuple[list[Epoch], State]:
    parts: dict[str, State] = {}
    for key, tensor in load_file(path).items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = tensor.clone()
    network.load(parts.pop("now"))
    best = parts.pop("best")
    optimiser.load_state_dict(optimiser.state_dict() | {"state": {int(index): part for index, part in parts.items()}})
    with safe_open(path, "pt") as file:
        return [Epoch(**epoch) for epoch in json.loads(file.metadata()["epochs"])], best
