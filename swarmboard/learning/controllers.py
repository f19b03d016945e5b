"""Controllers: small networks that read a question's embedding, and choose how that question is solved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from swarmboard.harness.contracts import Training, TunedModel
from swarmboard.harness.engines.weights import locate
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.workbench import Counted, Workbench, Workshop
from swarmboard.harness.util.hashing import checksum

Network = TypeVar("Network", bound=torch.nn.Module)

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
"""The sentence embedder that G-Designer and MaAS use."""
Embedder = TunedModel
"""The type of an option that names an embedder. The run records its revision, and `bench data` downloads it."""
MOST_TOKENS = 256
"""Only the start of a longer text is embedded. MiniLM's authors set this length."""
FILE = "controller.safetensors"


@dataclass(frozen=True)
class Weights:
    """What identifies a trained controller. Keep it in the artifact that `fit` returns."""

    embedder: str
    """The model whose embeddings the controller reads."""
    checksum: str
    """The SHA-256 of the controller's file. The tape stores its decisions under it."""


async def embed(training: Training, embedder: str, texts: Sequence[str]) -> torch.Tensor:
    """Return a row of unit length for each text. The tokens count among the training's local tokens.

    Args:
        training: The argument of the system's `fit`.
        embedder: The Hugging Face id or the folder of the model.
        texts: The texts to embed.
    """
    return torch.tensor(await training.offload(partial(_embed_all, embedder, texts)))


async def build(training: Training, make: Callable[[], Network]) -> Network:
    """Make a network whose first weights depend on the training's seed alone.

    Args:
        training: The argument of the system's `fit`.
        make: A function without arguments that returns the network.
    """
    return await training.workbench.run(partial(_seeded, make, training.seed))


def save(training: Training, embedder: str, controller: torch.nn.Module) -> Weights:
    """Save a trained controller in the run's folder.

    Args:
        training: The argument of the system's `fit`.
        embedder: The model whose embeddings it reads.
        controller: The network.
    """
    save_file(controller.state_dict(), training.weights / FILE)
    return Weights(embedder, checksum(training.weights, [FILE]))


async def decide(
    model: Model,
    question: str,
    weights: Weights,
    folder: Path,
    make: Callable[[torch.Tensor], torch.nn.Module],
) -> Any:
    """Let a saved controller choose for a test question. Its choice is taped, so a replay needs none of the weights.

    Args:
        model: The item's model. The controller's time counts towards the item's latency.
        question: The text to embed.
        weights: What `save` returned.
        folder: The folder that it was saved in, which is `trained.weights`.
        make: A function that makes the network from its buffer `profiles`, the embeddings of what it chooses among.
            The network is called with the question's embedding and a NumPy generator, and returns a `Draw`.

    Returns:
        The choice of that draw, after it has passed through JSON.
    """
    seed = int(model.random().integers(2**31))

    def prepare(workbench: Workbench) -> Callable[[], Counted[Any]]:
        _load(weights.embedder)
        state = load_file(folder / FILE)
        controller = _seeded(partial(make, state["profiles"]), 0)
        controller.load_state_dict(state)

        def choose() -> Counted[Any]:
            embedding, tokens = _embed(weights.embedder, question)
            with torch.no_grad():
                choice = controller(embedding, np.random.default_rng(seed)).choice
            return Counted(choice.tolist() if isinstance(choice, np.ndarray) else choice, tokens)

        return choose

    return await model.compute((weights.checksum, question, seed), prepare)


def _seeded(make: Callable[[], Network], seed: int) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return make()


def _embed_all(embedder: str, texts: Sequence[str], workshop: Workshop) -> Counted[Any]:
    embeddings, tokens = zip(*(_embed(embedder, text) for text in texts), strict=True)
    return Counted(torch.stack(embeddings).numpy(), sum(tokens))


def _embed(embedder: str, text: str) -> tuple[torch.Tensor, int]:
    """Return the normalised mean of a text's last hidden states, and the number of its tokens."""
    tokenizer, encoder = _load(embedder)
    inputs = tokenizer(text, truncation=True, max_length=MOST_TOKENS, return_tensors="pt")
    with torch.no_grad():
        [states] = encoder(**inputs).last_hidden_state
    return torch.nn.functional.normalize(states.mean(0), dim=0), len(states)


@cache  # It is small, and the workbench's one resident place may hold a selector that is slow to load.
def _load(embedder: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer, logging

    logging.disable_progress_bar()
    folder = locate(embedder).fetch()
    return AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
