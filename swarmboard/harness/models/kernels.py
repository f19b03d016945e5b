"""Two drop-in parts that spare decoding most of its copying. Neither changes what is computed."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

FEW_ROWS = 64


class FewRowsLinear(torch.nn.Linear):
    """On a CPU, BLAS multiplies a few rows much faster with the weight as the left operand."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        rows = input.reshape(-1, self.in_features)
        if len(rows) > FEW_ROWS:
            return super().forward(input)
        output = (self.weight @ rows.T).T.contiguous().view(*input.shape[:-1], self.out_features)
        return output if self.bias is None else output + self.bias


class RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """One layer's keys and values for a batch, with room for `spare` more tokens: the stock one is copied for each."""

    def __init__(self, rows: Sequence[tuple[torch.Tensor, torch.Tensor]], spare: int) -> None:
        super().__init__()
        width = max(keys.shape[2] for keys, _ in rows)
        self.lazy_initialization(*rows[0])
        self._room = [part.new_zeros(len(rows), part.shape[1], width + spare, part.shape[3]) for part in rows[0]]
        for index, row in enumerate(rows):
            for room, part in zip(self._room, row, strict=True):
                room[index, :, width - part.shape[2] : width] = part[0]  # padded on the left
        self.keys, self.values = (room[:, :, :width] for room in self._room)

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        start, end = self.keys.shape[2], self.keys.shape[2] + keys.shape[2]
        for room, part in zip(self._room, (keys, values), strict=True):
            room[:, :, start:end] = part
        self.keys, self.values = (room[:, :, :end] for room in self._room)
        return self.keys, self.values
