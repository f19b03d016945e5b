"""Faster linear layers and attention for CPUs, and a key-value cache that copies less. The maths stays the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import torch
import transformers
from transformers.cache_utils import Cache, DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

FEW_ROWS = 64
"""The largest batch that counts as small, and the batch size that packed weights are laid out for."""
PACKED_DTYPES = {"AVX2": (torch.float32,), "AVX512": (torch.float32, torch.bfloat16)}
"""The precisions in which packed weights are faster, for each x86 instruction set."""


class FewRowsLinear(torch.nn.Linear):
    """A linear layer that puts the weight on the left for small batches, which BLAS multiplies much faster."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        rows = input.reshape(-1, self.in_features)
        if len(rows) > FEW_ROWS:
            return super().forward(input)
        output = (self.weight @ rows.T).T.contiguous().view(*input.shape[:-1], self.out_features)
        return output if self.bias is None else output + self.bias


class PackedLinear(torch.nn.Linear):
    """A linear layer with its weight packed for oneDNN. It beats BLAS a little with AVX2, and by far with AVX-512."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")
        return output


class FrozenLinear(torch.nn.Linear):
    """A linear layer that oneDNN computes in the precision of its weight. Only its input gets a gradient."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        factor = input.to(self.weight.dtype)
        output: torch.Tensor = _FrozenProduct.apply(factor, self.weight, self.bias)  # type: ignore[no-untyped-call]
        return output.to(input.dtype)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> Any:
        context.weight = weight
        return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(gradient, context.weight.T, None, "none", [], ""), None, None


def fit_frozen_to_cpu(model: torch.nn.Module, mixed_precision: bool = False) -> None:
    """Convert the linear layers that fine-tuning leaves unchanged, in place, if oneDNN is faster on this CPU.

    With mixed precision, a CPU that has instructions for bfloat16 multiplies in it. All else keeps its precision.
    """
    halves = mixed_precision and torch.cpu._is_avx512_bf16_supported()
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and not layer.weight.requires_grad and _suits_onednn(layer):
            layer.__class__ = FrozenLinear
            if halves:
                layer.bfloat16()


def _suits_onednn(linear: torch.nn.Linear) -> bool:
    dtypes = PACKED_DTYPES.get(torch.backends.cpu.get_cpu_capability(), ())
    return bool(torch.backends.mkldnn.is_available()) and linear.weight.is_cpu and linear.weight.dtype in dtypes


def fit_to_cpu(linear: torch.nn.Linear) -> None:
    """Convert a linear layer, in place, to the kind that is fastest on this CPU."""
    if _suits_onednn(linear):
        packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), FEW_ROWS)
        linear.__class__, linear.weight = PackedLinear, torch.nn.Parameter(packed, requires_grad=False)
    else:
        linear.__class__ = FewRowsLinear


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **options: Any,
) -> Any:
    """Compute attention so that no head of keys gets just a single query."""
    attend = partial(sdpa_attention_forward, module, key=key, value=value, **options)
    if query.shape[2] > 1:
        return attend(query, attention_mask=attention_mask)
    if query.shape[1] > key.shape[1]:  # transformers joins the queries of grouped heads, but only if there is a mask
        everything = key.new_ones(1, 1, 1, key.shape[2], dtype=torch.bool)
        return attend(query, attention_mask=everything if attention_mask is None else attention_mask)
    output, _ = attend(query.repeat(1, 1, 2, 1), attention_mask=attention_mask, is_causal=False)
    return output[:, :1], None


def double_lone_queries(model: Any) -> None:
    """Make a bfloat16 model join or repeat single queries. On a CPU, torch takes longer for one than for several."""
    if model.dtype == torch.bfloat16 and model.config._attn_implementation == "sdpa":
        transformers.AttentionInterface.register("doubled", _attend)
        transformers.AttentionMaskInterface.register("doubled", sdpa_mask)
        model.set_attn_implementation("doubled")


class PreallocatedLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's keys and values in buffers that are filled up to `width`, so that a new token needs no copy."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, width: int) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        self._preallocated = keys, values
        self.keys, self.values = (buffer[:, :, :width] for buffer in self._preallocated)

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        start, end = self.keys.shape[2], self.keys.shape[2] + keys.shape[2]
        for buffer, part in zip(self._preallocated, (keys, values), strict=True):
            buffer[:, :, start:end] = part
        self.keys, self.values = (buffer[:, :, :end] for buffer in self._preallocated)
        return self.keys, self.values


@dataclass(frozen=True, eq=False)
class Past:
    """The location of a row's keys and values within the last batch that it was in."""

    parts: list[torch.Tensor]
    """The batch's keys and values, layer by layer, padded on the left."""
    index: int
    """The row's position in that batch."""


def parts_of(cache: Cache) -> list[torch.Tensor]:
    """List a cache's tensors: the first layer's keys, then its values, and so on for each layer."""
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def stack(pasts: Sequence[Past], width: int, spare: int) -> Cache:
    """Merge the rows' last `width` tokens into one cache, with room for `spare` more.

    Adjacent rows from the same batch are copied in one operation.
    """
    buffers = [part.new_empty(len(pasts), part.shape[1], width + spare, part.shape[3]) for part in pasts[0].parts]
    start = 0
    for _, (*neighbours,) in groupby(pasts, lambda past: id(past.parts)):
        indices = torch.tensor([past.index for past in neighbours], device=buffers[0].device)
        for buffer, part in zip(buffers, neighbours[0].parts, strict=True):
            kept, target = min(width, part.shape[2]), buffer[start : start + len(neighbours)]
            target[:, :, : width - kept] = 0  # uninitialised padding may hold a NaN, which a mask does not hide
            target[:, :, width - kept : width] = part[indices.to(part.device), :, part.shape[2] - kept :]
        start += len(neighbours)
    return Cache(
        [PreallocatedLayer(keys, values, width) for keys, values in zip(buffers[::2], buffers[1::2], strict=True)]
    )
