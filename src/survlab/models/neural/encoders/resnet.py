"""A residual network for tables (Gorishniy et al., 2021)."""

from typing import Annotated

import torch
from pydantic import Field, InstanceOf, validate_call
from torch import nn

from survlab.models.neural.inputs import Inputs, side_by_side
from survlab.models.ranges import Count, Rate, Units


class ResNet(nn.Module):
    """A linear layer, then `blocks` that each add a two-layer correction to its result."""

    @validate_call
    def __init__(
        self,
        inputs: InstanceOf[Inputs],
        width: Units = 32,
        blocks: Annotated[Count, Field(le=100)] = 2,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        # BatchNorm reads all that is added up here, and would take any bias out again.
        self.first = nn.Linear(inputs.array_size + inputs.width, width, bias=False)
        self.blocks = nn.ModuleList(_block(width, dropout) for _ in range(blocks))
        self.last = nn.Sequential(nn.BatchNorm1d(width), nn.ReLU())

    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        values = self.first(side_by_side(features, arrays))
        for block in self.blocks:
            values = values + block(values)
        return self.last(values)


def _block(width: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(width),
        nn.Linear(width, 2 * width),
        nn.ReLU(),
        nn.Dropout(dropout),
        nn.Linear(2 * width, width, bias=False),
    )
