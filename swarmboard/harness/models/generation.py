"""Batched decoding with transformers' `generate`, where each row has its own seed, limit and stop strings.

`generate` runs a few tokens at a time. In between, finished rows leave the batch and new ones join it.
"""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
import transformers
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from swarmboard.harness.errors import BadInput
from swarmboard.harness.models.hardware import GB, USABLE, Hardware
from swarmboard.harness.models.kernels import FewRowsLinear, RoomyLayer
from swarmboard.harness.models.presets import Preset
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.shapes import Shape, Shapes
from swarmboard.harness.models.weights import Weights

TOKENS_PER_LEG = 8
CPU_BATCH_MEMORY = 1.5 * GB  # a CPU gains little from larger batches

KeysAndValues = list[tuple[torch.Tensor, torch.Tensor]]


@dataclass(eq=False)
class Row:
    request: Request
    prompt: list[int]
    limit: int
    random: torch.Generator
    output: list[int] = field(default_factory=list)
    past: KeysAndValues | None = None
    """By layer, unpadded, for all tokens but the last."""
    finish: Literal["stop", "length"] | None = None
    seconds: float = 0.0
    completion: Completion | None = None
    shape: Shape | None = None

    def choose(self, logits: torch.Tensor) -> int:
        """The next token. The row's own generator makes it independent of the rest of the batch."""
        if self.shape:
            return self.shape.take(self._draw(self.shape.mask(logits)))
        return self._draw(logits)

    def _draw(self, logits: torch.Tensor) -> int:
        request = self.request
        if request.temperature == 0:
            return int(logits.argmax())
        scores = logits[None].cpu() / request.temperature
        if (top_k := request.extra.get("top_k", 0)) > 0:
            scores = transformers.TopKLogitsWarper(top_k)(None, scores)
        if "top_p" in request.extra:
            scores = transformers.TopPLogitsWarper(request.extra["top_p"])(None, scores)
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self.random))


class Generator:
    def __init__(self, weights: Weights, preset: Preset, hardware: Hardware, reserved: float) -> None:
        transformers.logging.disable_progress_bar()
        folder = weights.fetch()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        if not self.tokenizer.chat_template:
            raise BadInput(f"{weights.id} has no chat template. Use an instruction-tuned model.")
        spread = len(hardware.gpus) > 1 and hardware.to_serve(weights.parameters) + reserved > USABLE * hardware.memory
        budgets = {gpu: int(USABLE * hardware.memory - (gpu == 0) * reserved) for gpu in range(len(hardware.gpus))}
        placement = {"device_map": "auto", "max_memory": budgets} if spread else {"device_map": hardware.device}
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=hardware.dtype, **placement)
        for module in self.model.modules():
            if hardware.device == "cpu" and type(module) is torch.nn.Linear:
                module.__class__ = FewRowsLinear

        ends = self.model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        self.padding = min(self.ends, default=0)
        # The model's own sampling defaults would silently apply to every request.
        self.model.generation_config = transformers.GenerationConfig(pad_token_id=self.padding)

        config = self.model.config.get_text_config()
        self._shapes = Shapes(self.tokenizer, config.vocab_size, min(self.ends, default=0))
        self.context = preset.context or getattr(config, "max_position_embeddings", 2048)
        # Rows can change batches only where the cache is plain keys and values: no sliding or recurrent layers.
        self.regroups = all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        spare = hardware.usable if spread else USABLE * hardware.memory
        spare -= hardware.weights(weights.parameters) + reserved + GB
        memory = min(spare, CPU_BATCH_MEMORY) if hardware.device == "cpu" else spare
        # Keys and values, held twice while rows are regrouped.
        self.batch_tokens = memory / hardware.weights(4 * config.num_hidden_layers * heads * head_size)

    def row(self, request: Request) -> Row:
        messages = [dict(message) for message in request.messages]
        prompt = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        limit = min(request.max_tokens, self.context - len(prompt))
        row = Row(request, prompt, limit, torch.Generator().manual_seed(request.seed or 0))
        if form := request.extra.get("response_format"):
            row.shape = self._shapes.of(form["json_schema"]["schema"])
        if limit < 1:
            row.completion = Completion("", finish="overflow")
        return row

    def has_room(self, rows: list[Row]) -> bool:
        return len(rows) * max(len(row.prompt) + row.limit for row in rows) <= self.batch_tokens

    @torch.inference_mode()
    def advance(self, rows: list[Row]) -> None:
        """Take the rows some tokens further, and give those that end their `completion`."""
        began = time.perf_counter()
        sequences = [row.prompt + row.output for row in rows]
        width = max(map(len, sequences))

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            forced = torch.full_like(logits, -torch.inf)
            for index, row in enumerate(rows):
                forced[index, self.padding if row.finish else self._extend(row, logits[index])] = 0
            return forced

        def finished(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([row.finish is not None for row in rows], device=tokens.device)

        cache = self._stack(rows) if self.regroups else None
        self.model.generate(
            input_ids=self._tensor([[self.padding] * (width - len(tokens)) + tokens for tokens in sequences]),
            attention_mask=self._tensor([[0] * (width - len(tokens)) + [1] * len(tokens) for tokens in sequences]),
            cache=cache,
            max_new_tokens=min(TOKENS_PER_LEG if self.regroups else self.context, max(row.limit for row in rows)),
            logits_processor=[choose],
            stopping_criteria=[finished],
        )
        for index, (row, tokens) in enumerate(zip(rows, sequences, strict=True)):
            row.seconds += time.perf_counter() - began
            if row.finish:
                counts = len(row.prompt), len(row.output)
                row.completion = Completion(self._text(row.output), *counts, round(row.seconds, 4), row.finish)
            elif cache is not None:
                own = slice(index, index + 1), slice(None), slice(width - len(tokens), None)
                row.past = [(layer.keys[own], layer.values[own]) for layer in cache.layers]

    def _extend(self, row: Row, logits: torch.Tensor) -> int:
        row.output.append(token := row.choose(logits))
        stops = row.request.stop
        # A token is at least a byte, so a stop string that has just ended lies within this many.
        tail = self._text(row.output[-1 - max(len(stop.encode()) for stop in stops) :]) if stops else ""
        if token in self.ends or any(stop in tail for stop in stops):
            row.finish = "stop"
        elif len(row.output) >= row.limit:
            row.finish = "length"
        return token

    def _stack(self, rows: list[Row]) -> Cache:
        """The rows' caches as one. A new prompt is read unpadded, once for all its samples."""
        read: dict[tuple[int, ...], KeysAndValues] = {}
        pasts = []
        for row in rows:
            if row.past is None and (prompt := tuple(row.prompt)) not in read:
                layers = self.model.base_model(input_ids=self._tensor([row.prompt[:-1]]), use_cache=True).cache.layers
                read[prompt] = [(layer.keys, layer.values) for layer in layers]
            pasts.append(row.past or read[tuple(row.prompt)])
            row.past = None
        return Cache([RoomyLayer(layer, TOKENS_PER_LEG) for layer in zip(*pasts, strict=True)])

    def _tensor(self, values: list[list[int]]) -> torch.Tensor:
        return torch.tensor(values, device=self.model.device)

    def _text(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))
