"""Encoders as a user would write them, sound and faulty."""

import numpy as np
import torch
from torch import nn


class Net(nn.Sequential):
    def __init__(self, inputs, depth=1):
        blocks = [nn.Linear(8, 8) for _ in range(depth - 1)]
        super().__init__(nn.Linear(inputs.width, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), *blocks)


class Recurrent(nn.Module):
    """For arrays (steps, 2)."""

    def __init__(self, inputs):
        super().__init__()
        self.gru = nn.GRU(inputs.array_shape[1], 6, batch_first=True)

    def forward(self, features, arrays):
        return torch.cat([self.gru(arrays)[1][0], features], dim=1)


class Tokens(nn.Module):
    """For whole numbers, with a frozen layer, a lazy one, and one that is used twice."""

    def __init__(self, inputs):
        super().__init__()
        self.frozen = nn.Embedding(10, 4).requires_grad_(False)
        self.first = self.again = nn.Linear(4, 4)
        self.last = nn.LazyLinear(3)

    def forward(self, features, arrays):
        self.latest = self.again(self.first(self.frozen(arrays)).relu())
        return self.last(self.latest.flatten(1))


def from_function(inputs):
    return nn.Linear(inputs.width, 4)


def faulty(forward):
    """An encoder with one linear layer, and this `forward(layer, features)`."""

    class Faulty(nn.Module):
        def __init__(self, inputs):
            super().__init__()
            self.layer = nn.Linear(inputs.width, 4)

        def forward(self, features):
            return forward(self.layer, features)

    return Faulty


class Unregistered(nn.Linear):
    def __init__(self, inputs):
        super().__init__(inputs.width, 4)
        self.shift = torch.tensor(np.random.default_rng().normal(size=4)).float()

    def forward(self, features):
        return super().forward(features) + self.shift


class Halving(nn.Linear):
    """For arrays (4, 2)."""

    def __init__(self, inputs, in_place):
        super().__init__(8, 3)
        self.halve = torch.Tensor.div_ if in_place else torch.div

    def forward(self, features, arrays):
        return super().forward(self.halve(arrays, 2).flatten(1))


def with_frozen_norm(inputs):
    return nn.Sequential(nn.BatchNorm1d(inputs.width).eval(), nn.Linear(inputs.width, 4))
