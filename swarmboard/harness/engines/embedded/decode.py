"""Batched decoding with transformers' `generate`, where each request has its own seed, limit and stop strings.

Each request is a row of the batch. `generate` runs for a few tokens at a time, and between these rounds finished rows
leave the batch and new ones join it.
"""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import transformers
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from swarmboard.harness.engines.embedded.kernels import Past, double_lone_queries, fit_to_cpu, parts_of, stack
from swarmboard.harness.engines.embedded.prefill import Prefiller, by_length, left_padded
from swarmboard.harness.engines.embedded.sampling import Generation, SchemaMatchers, choose, filters_for
from swarmboard.harness.engines.embedded.tool_calls import (
    OPENINGS,
    either,
    forced_call,
    offers_tools,
    prompt_with_tools,
    split_calls,
)
from swarmboard.harness.engines.hardware import GB, USABLE, Hardware
from swarmboard.harness.engines.weights import Weights
from swarmboard.harness.errors import BadInput
from swarmboard.harness.models.presets import Preset
from swarmboard.harness.models.reasoning import MARKERS, THINK, split_reasoning
from swarmboard.harness.models.requests import IMPOSSIBLE, Completion, Request
from swarmboard.harness.storage.format import Finish

HEEDED = ("top_k", "top_p", "chat_template_kwargs", "response_format")
"""The fields in `Request.extra` that have an effect here. Any other is recorded as dropped."""
TOKENS_PER_ROUND = 16
"""The most tokens that are decoded before rows can leave or join the batch."""
CPU_BATCH_MEMORY = 0.6 * GB
"""Bytes for a batch's keys and values on a CPU, or half the weights if that is more. Larger batches gain little."""
MOST_CACHED_TOKENS = 2**18
"""The largest capacity of the prefix cache, in tokens."""
GPU_LAUNCH_OVERHEAD = 20 * GB
"""The time that Python takes to launch a decoding step, given as the bytes that a GPU could read in that time."""


class Generator:
    """A loaded model and its tokenizer, which advance a batch of requests by a few tokens at a time.

    Args:
        weights: The model's files.
        preset: The model's preset, which may set the context length.
        hardware: The devices and precision to use.
        reserved: Bytes to leave free on the first device.
        checkpoint: A function that is called often during a forward pass, and can interrupt it by raising.
    """

    def __init__(
        self, weights: Weights, preset: Preset, hardware: Hardware, reserved: float, checkpoint: Callable[[], None]
    ) -> None:
        transformers.logging.disable_progress_bar()
        folder = weights.fetch()
        self._name = weights.id
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        if not self.tokenizer.chat_template:
            raise BadInput(f"{weights.id} has no chat template. Use an instruction-tuned model.")
        spread = len(hardware.gpus) > 1 and hardware.to_serve(weights.parameters) + reserved > USABLE * hardware.memory
        budgets = {gpu: int(USABLE * hardware.memory - (gpu == 0) * reserved) for gpu in range(len(hardware.gpus))}
        placement = {"device_map": "auto", "max_memory": budgets} if spread else {"device_map": hardware.device}
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=hardware.dtype, **placement)
        self.model.get_input_embeddings().register_forward_pre_hook(lambda *_: checkpoint())
        on_cpu = hardware.device == "cpu"
        if on_cpu:
            double_lone_queries(self.model)
        for module in self.model.modules():
            if on_cpu and type(module) is torch.nn.Linear:
                fit_to_cpu(module)
                if module.out_features > module.in_features:  # check in every layer, as a pass can take minutes
                    module.register_forward_pre_hook(lambda *_: checkpoint())

        ends = self.model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        special = {
            number: token.content for number, token in self.tokenizer.added_tokens_decoder.items() if token.special
        }
        markers = " ".join(each.opening + each.closing for each in MARKERS)  # these tell reasoning from the answer
        self._unprinted = {number for number, text in special.items() if text.isalnum() or text not in markers}
        self._call_marks = {number for number, text in special.items() if text in OPENINGS}
        self.padding = min(self.ends, default=0)
        # The model's own sampling defaults would silently apply to every request.
        self.model.generation_config = transformers.GenerationConfig(pad_token_id=self.padding)

        config = self.model.config.get_text_config()
        self._matchers = SchemaMatchers(self.tokenizer, config.vocab_size, self.padding)
        self.context = preset.context or getattr(config, "max_position_embeddings", 2048)
        # Rows can change batches only where the cache is plain keys and values: no sliding or recurrent layers.
        self.regroups = all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)
        heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        spare = hardware.usable if spread else USABLE * hardware.memory
        spare -= hardware.weights(weights.parameters) + reserved + GB
        # A quarter each goes to the prefix cache, the batch, the previous batch and new prompts, which can all coexist.
        memory = (
            min(spare / 4, max(CPU_BATCH_MEMORY, hardware.weights(weights.parameters) / 2)) if on_cpu else spare / 4
        )
        per_token = hardware.weights(2 * config.num_hidden_layers * heads * head_size)
        self.batch_tokens = max(int(memory / per_token), 0)
        # The fixed cost of a step, in cached tokens, which are read about half as fast as the weights.
        self.step_overhead = (
            (hardware.weights(weights.parameters) + (0 if on_cpu else GPU_LAUNCH_OVERHEAD)) / per_token / 2
        )
        self.prefiller = Prefiller(self.model, min(self.batch_tokens, MOST_CACHED_TOKENS)) if self.regroups else None

    def row(self, request: Request) -> Generation:
        """Tokenize a request. If its prompt fills the context, the result is already finished, as an overflow."""
        messages = [dict(message) for message in request.messages]
        variables = {"add_generation_prompt": True} | (request.extra.get("chat_template_kwargs") or {})
        render = partial(self.tokenizer.apply_chat_template, tokenize=False, **variables)
        if request.tools or any(message.get("tool_calls") for message in messages):
            text = prompt_with_tools(request, render, str(self.tokenizer.chat_template), self._name)
        else:
            text = render(messages)
        if not (prompt := self.tokenizer.encode(text, add_special_tokens=False)):
            raise ValueError("the prompt is empty")
        limit = min(request.max_tokens, self.context - len(prompt))
        random = torch.Generator(self.model.device).manual_seed(request.seed or 0)
        row = Generation(request, prompt, limit, random, filters_for(request.extra) if request.temperature else [])
        if call := forced_call(request):
            row.matcher = self._matchers.of(call)
        elif form := request.extra.get("response_format"):
            schema = form["json_schema"]["schema"] if "json_schema" in form else {"type": "object"}
            # A reply that must fit the schema could never be a call, so allow for those too.
            calls = forced_call(replace(request, tool_choice="required")) if offers_tools(request) else None
            row.matcher = self._matchers.of(either(schema, calls) if calls else schema)
        elif text.rstrip().endswith(THINK.opening):
            row.opening = THINK.opening
        if limit < 1:
            row.completion = Completion("", finish="overflow")
        return row

    def has_room(self, rows: list[Generation]) -> bool:
        """Whether these rows fit in memory together, even if each reaches its output limit."""
        if len(rows) * max(row.full_length for row in rows) <= self.batch_tokens:
            return True
        # The cheapest grouping at full length bounds the cost, and so the size, of every grouping before it.
        groups = by_length([row.full_length for row in rows], int, self.step_overhead)
        tokens = sum(len(group) * group[-1] for group in groups)
        return tokens + (len(groups) - 1) * self.step_overhead <= self.batch_tokens

    @torch.inference_mode()
    def advance(self, rows: list[Generation]) -> None:
        """Decode a few more tokens for every row, and set the `completion` of each row that finishes."""
        began = time.perf_counter()
        for group in by_length(rows, lambda row: row.length, self.step_overhead):
            if self.prefiller:
                self.prefiller.prefill(group)
            if running := [row for row in group if row.running]:
                self._decode(running)
        for row in rows:
            row.seconds += time.perf_counter() - began
            if row.finish:
                row.completion = self._completion(row, row.finish)

    def _completion(self, row: Generation, finish: Finish) -> Completion:
        request, made = row.request, len(row.output)
        text = row.opening + self._text(row.output, self._call_marks if offers_tools(request) else ())
        reasoning, answer = split_reasoning(text, prompt=request.text)
        thought = max(made - len(self.tokenizer.encode(answer, add_special_tokens=False)), 0) if reasoning else 0
        counts = len(row.prompt), made, round(row.seconds, 4), finish
        unheeded = sorted(name for name, value in request.extra.items() if name not in HEEDED and value is not None)
        completion = Completion(text, *counts, reasoning_tokens=thought, dropped_fields=unheeded, logprobs=row.logprobs)
        before, calls = split_calls(answer, request) if offers_tools(request) else (answer, [])
        return replace(completion, text=before, reasoning=reasoning, tool_calls=calls) if calls else completion

    def _decode(self, rows: list[Generation]) -> None:
        """Call `generate` once for these rows. Each token is sampled here, and `generate` is forced to take it."""
        steps = min(
            TOKENS_PER_ROUND if self.regroups else self.context, max(row.limit - len(row.output) for row in rows)
        )
        rows = sorted(rows, key=lambda row: id(row.past and row.past.parts))  # keep each earlier batch together
        cache = self._stack(rows, steps) if self.regroups else None
        idle = 0

        def force(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            watched = (n for n, row in enumerate(rows) if row.running and row.request.top_logprobs is not None)
            logprobs = {rows[n]: logits[n].float().log_softmax(-1) for n in watched}  # before `choose` changes them
            tokens = choose(rows, logits)
            for row, token in zip(rows, tokens.tolist(), strict=True):
                if row in logprobs and token not in self.ends:
                    row.logprobs.append(self._logprob(logprobs[row], token, row.request.top_logprobs or 0))
                if row.running:
                    self._extend(row, token)
            return logits.fill_(-torch.inf).scatter_(1, tokens[:, None], 0)

        def over(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            nonlocal idle
            idle += (ended := sum(not row.running for row in rows))
            # Regrouping costs about one step, so do it once the finished rows have wasted that much.
            done = ended == len(rows) or (self.regroups and idle >= len(rows))
            return torch.full((len(rows),), done, device=tokens.device)

        self.model.generate(
            **left_padded([row.prompt + row.output for row in rows], self.padding, self.model.device),
            cache=cache,
            max_new_tokens=steps,
            logits_processor=[force],
            stopping_criteria=[over],
        )
        if cache is not None:
            parts = parts_of(cache)
            for index, row in enumerate(rows):
                row.past = Past(parts, index) if row.running else None

    def _stack(self, rows: Sequence[Generation], steps: int) -> Cache:
        """Merge the rows' keys and values into one cache, with room for `steps` more tokens."""
        cache = stack([row.past for row in rows if row.past], max(row.length for row in rows) - 1, steps)
        for row in rows:
            row.past = None  # frees the previous batch's memory
        return cache

    def _extend(self, row: Generation, token: int) -> None:
        """Append a token to a row, and finish the row at an end token, a stop string or its output limit."""
        row.output.append(token)
        if row.matcher:
            row.matcher.take(token)
        stops = row.request.stop
        # A token is at least a byte, so a stop string that has just ended lies within this many.
        tail = self._text(row.output[-1 - max(len(stop.encode()) for stop in stops) :]) if stops else ""
        if token in self.ends or any(stop in tail for stop in stops):
            row.finish = "stop"
        elif len(row.output) >= row.limit:
            row.finish = "length"

    def _logprob(self, logprobs: torch.Tensor, token: int, top: int) -> list[Any]:
        """Describe a chosen token, and the `top` likeliest at its place."""
        tokens = [token, *logprobs.topk(min(top, len(logprobs))).indices.tolist()]
        values = logprobs[tokens].clamp(min=IMPOSSIBLE).tolist()
        texts = (self.tokenizer.decode([each], clean_up_tokenization_spaces=False) for each in tokens)
        chosen, *likeliest = ([text, round(value, 6)] for text, value in zip(texts, values, strict=True))
        return [*chosen, likeliest]

    def _text(self, tokens: list[int], kept: Collection[int] = ()) -> str:
        printed = [token for token in tokens if token not in self._unprinted or token in kept]
        # Some tokenizers ask to drop the space before punctuation, which would change code.
        return str(self.tokenizer.decode(printed, clean_up_tokenization_spaces=False))
