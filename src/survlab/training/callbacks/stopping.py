"""Early stopping for each replica on its own."""

import numpy as np
import torch

from survlab.arrays import Bools, Floats, Ints


class EarlyStopping:
    """Remembers each replica's best weights, and how many validations ago it had them.

    A replica whose validation loss was never finite keeps NaN weights, and so gets no scores.
    """

    def __init__(self, patience: int, weights: torch.Tensor) -> None:
        self.patience, self.best_weights = patience, torch.full_like(weights, torch.nan)
        self.best_losses, self.waited = np.full(len(weights), np.inf), np.zeros(len(weights), int)
        self.has_validated = False

    def observe(self, replicas: Ints, losses: Floats, weights: torch.Tensor) -> None:
        """The validation `losses` and `weights` have a row for each of `replicas`."""
        improved = np.flatnonzero(losses < self.best_losses[replicas])
        self.waited[replicas] += 1
        self.has_validated = True
        if len(improved):
            better = replicas[improved]
            self.best_losses[better], self.waited[better] = losses[improved], 0
            self.best_weights[better] = weights.detach()[improved]

    def goes_on(self, replicas: Ints) -> Bools:
        return self.waited[replicas] < self.patience
