"""A transformer over a table's columns, as the FT-Transformer (Gorishniy et al., 2021)."""

from typing import Annotated

import torch
from pydantic import Field, InstanceOf, validate_call
from torch import nn

from survlab.errors import SurvlabError
from survlab.models.neural.inputs import Inputs
from survlab.models.ranges import Count, Rate, Units

_MOST_COLUMNS = 500  # attention grows with their square


class Transformer(nn.Module):
    """Each column is a token, and so is the array. A further token gathers the result.

    A token is its column's own vector, plus each of its features times that feature's vector. For
    a number that is a line, and for a category's indicators it is an embedding of the level.
    """

    membership: torch.Tensor  # (tokens, features), 1 where the feature belongs to the token

    @validate_call
    def __init__(
        self,
        inputs: InstanceOf[Inputs],
        width: Units = 16,
        layers: Annotated[Count, Field(le=100)] = 1,
        heads: Count = 2,
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        if width % heads:
            raise SurvlabError("encoder.width must be a multiple of encoder.heads.")
        if len(inputs.columns) > _MOST_COLUMNS:
            raise SurvlabError(
                f"encoder=transformer takes at most {_MOST_COLUMNS} columns. Add screen=top."
            )
        self.register_buffer("membership", torch.zeros(1 + len(inputs.columns), inputs.width))
        for token, column in enumerate(inputs.columns, 1):
            self.membership[token, list(column.features)] = 1
        self.of_feature = nn.Parameter(torch.randn(inputs.width, width) / width**0.5)
        self.of_token = nn.Parameter(torch.randn(len(self.membership), width) / width**0.5)
        self.of_array = nn.Linear(inputs.array_size, width) if inputs.arrays else None
        self.layers = nn.Sequential(*(_layer(width, heads, dropout) for _ in range(layers)))
        self.last = nn.LayerNorm(width)

    def forward(self, features: torch.Tensor, arrays: torch.Tensor | None = None) -> torch.Tensor:
        tokens = self.of_token + self.membership @ (features[:, :, None] * self.of_feature)
        if self.of_array is not None and arrays is not None:
            array_token = self.of_array(arrays.flatten(1).to(features.dtype))
            tokens = torch.cat([tokens, array_token[:, None]], dim=1)
        return self.last(self.layers(tokens)[:, 0])


def _layer(width: int, heads: int, dropout: float) -> nn.Module:
    return nn.TransformerEncoderLayer(
        width, heads, 2 * width, dropout, batch_first=True, norm_first=True
    )
