"""A trained network as plain arrays, which is the form that predicts and is saved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch

from survlab.data.row_arrays import RowArrays
from survlab.errors import SurvlabError
from survlab.models.neural.network import Layout, Network
from survlab.savable import Savable


@dataclass(frozen=True, eq=False)
class TrainedNetwork(Savable):
    layout: Layout
    state: dict[str, torch.Tensor]  # on the CPU
    # What it gave for made-up rows when it was saved, to notice an encoder whose code has changed.
    saved_outputs: torch.Tensor | None = None

    @classmethod
    def of(cls, network: Network) -> Self:
        state = {name: values.to("cpu", copy=True) for name, values in network.state_dict().items()}
        return cls(network.layout, state)

    def has_weights_of(self, network: Network) -> bool:
        current = network.state_dict()
        return all(values.equal(current[name].cpu()) for name, values in self.state.items())

    def __call__(self, features: torch.Tensor, arrays: RowArrays | None) -> torch.Tensor:
        """Outputs (R, outputs, n) for `features` (R, n, d), in double precision."""
        return self._network.run_in_parts(features, arrays, np.arange(len(features))).double()

    def for_saving(self) -> Self:
        if not self.layout.encoder:
            return self
        return replace(self, saved_outputs=self._made_up_outputs(self._network))

    @cached_property
    def _network(self) -> Network:
        # In double precision, identical subjects can be given identical curves. Another encoder
        # may count on the precision that it was trained in.
        dtype = self.state["output.weight"].dtype if self.layout.encoder else torch.float64
        network = Network(self.layout).to(dtype).eval()
        if self.saved_outputs is None:
            network.load_state_dict(self.state)
        elif not self._loads_unchanged(network, self.saved_outputs):
            raise SurvlabError(
                f"The code of this model's encoder, {self.layout.encoder}, has changed since it "
                "was saved. Import the version that it was fitted with."
            )
        return network

    def _loads_unchanged(self, network: Network, expected: torch.Tensor) -> bool:
        try:
            network.load_state_dict(self.state)
        except RuntimeError:  # other layers, or other sizes
            return False
        outputs = self._made_up_outputs(network)
        return torch.allclose(outputs, expected, rtol=1e-2, atol=1e-3, equal_nan=True)

    @torch.no_grad()
    def _made_up_outputs(self, network: Network) -> torch.Tensor:
        batch = self.layout.inputs.made_up(4)
        return network(*(network.placed(torch.stack([x] * self.layout.replicas)) for x in batch))
