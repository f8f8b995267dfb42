"""An encoder and a linear output layer, once for each replica of a stack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from survlab.arrays import Ints
from survlab.data.row_arrays import RowArrays
from survlab.data.stack import Subset
from survlab.models.neural.encoders.copies import StackedCopies
from survlab.models.neural.encoders.mlp import Activation, Replicas, StackedLinear, StackedMlp
from survlab.models.neural.inputs import Inputs
from survlab.models.recipe import Recipe
from survlab.savable import Savable

_CELLS_AT_ONCE = 2**19  # of the widest layer, when whole sets of rows are run
_FEWEST_ROWS_AT_ONCE = 128
ROWS_TRIED = 11  # on an encoder: an unlikely width, so that a transposed output cannot pass


@dataclass(frozen=True, eq=False)
class Layout(Savable):
    """All that is needed to make a network, but for its weights."""

    replicas: int
    inputs: Inputs
    outputs: int
    hidden: list[int]  # these two are the built-in perceptron's
    activation: Activation
    encoder: Recipe | None = None  # in its place


class Network(nn.Module):
    """Every parameter and buffer has a leading replica axis."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout, replicas, inputs = layout, layout.replicas, layout.inputs
        self.encoder: StackedMlp | StackedCopies
        if layout.encoder:
            self.encoder = StackedCopies(replicas, layout.encoder, inputs)
        else:
            width = inputs.array_size + inputs.width
            self.encoder = StackedMlp(replicas, width, layout.hidden, layout.activation)
        self.output = StackedLinear(replicas, self.encoder.width, layout.outputs)

    def initialise(self, replicas: Sequence[int], widths: Sequence[int], seed: int) -> None:
        """A replica's weights depend on its number, its own count of features and `seed` alone."""
        for r, (replica, width) in enumerate(zip(replicas, widths, strict=True)):
            random = np.random.default_rng([replica, 3, seed])
            fan_in = self.encoder.initialise(r, self.layout.inputs.array_size + width, random)
            self.output.initialise(r, fan_in, random)

    def vectorise_if_possible(self, train: Subset) -> None:
        """Try the encoder under `vmap` on a few of these rows, where the weights are now."""
        replicas, rows = train.rows.shape
        if isinstance(self.encoder, StackedCopies) and replicas > 1:
            sample = train.only(np.indices((replicas, min(ROWS_TRIED, rows)))[1])
            arrays = sample.arrays and self.placed(sample.arrays[:2].read())
            self.encoder.vectorise_if_possible(self.placed(sample.features[:2]), arrays)

    def forward(
        self,
        features: torch.Tensor,
        arrays: torch.Tensor | None = None,
        replicas: Replicas = slice(None),
        seed: int = 0,
    ) -> torch.Tensor:
        """Outputs (R, outputs, n) of those `replicas`, for `features` (R, n, d).

        `seed` gives the dropout.
        """
        return self.output(self.encoder(features, arrays, replicas, seed), replicas)

    @torch.no_grad()
    def run_in_parts(
        self, features: torch.Tensor, arrays: RowArrays | None, replicas: Ints
    ) -> torch.Tensor:
        """`forward` of the ascending `replicas`, for any number of rows of all R."""
        like, subjects = self.output.weight, features.shape[1]
        widest = max(self.encoder.cells_per_row, self.layout.outputs)
        rows_at_once = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // widest)
        replicas_at_once = max(1, rows_at_once // max(1, subjects))
        outputs = like.new_empty(len(replicas), self.layout.outputs, subjects)
        for first in range(0, len(replicas), replicas_at_once):
            some = replicas[first : first + replicas_at_once]
            # A slice spares a copy of the features.
            are_adjacent = some[-1] - some[0] < len(some)
            index = slice(some[0], some[-1] + 1) if are_adjacent else some
            chosen = torch.from_numpy(some).to(like.device)
            for start in range(0, subjects, rows_at_once):
                rows = slice(start, start + rows_at_once)
                batch = [torch.from_numpy(features.numpy()[index, rows])]
                if arrays:
                    batch.append(arrays[index, rows].read())
                part = self(*map(self.placed, batch), replicas=chosen)
                outputs[first : first + len(some), :, rows] = part
        return outputs

    def placed(self, values: torch.Tensor) -> torch.Tensor:
        """On the weights' device; and in their precision, unless they are whole numbers."""
        like = self.output.weight
        return values.to(like) if values.is_floating_point() else values.to(like.device)
