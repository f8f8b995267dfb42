"""The parts of an optimiser's step that must treat each replica on its own."""

from collections.abc import Iterable, Sequence

import torch

from survlab.arrays import Floats
from survlab.models.neural import NeuralModel


def clip_each_replica(parameters: Iterable[torch.Tensor], most: float) -> None:
    """Scale each replica's gradient down to a norm of `most`, over all `parameters` (R, ...)."""
    gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
    squares = [gradient.reshape(len(gradient), -1).square().sum(dim=1) for gradient in gradients]
    scale = (most / (torch.stack(squares).sum(dim=0).sqrt() + 1e-6)).clamp_max(1)
    for gradient in gradients:
        gradient.mul_(_by_replica(scale, gradient))


class CandidateRates:
    """For replicas that differ in `lr` and `weight_decay`, as tuning's candidates do.

    An optimiser takes one rate for all. But its step is proportional to its rate, so a step at the
    model's own is taken, and then scaled for each replica.
    """

    def __init__(self, model: NeuralModel, parameters: Sequence[torch.Tensor]) -> None:
        assert model.varied
        self.parameters, self.is_decoupled = parameters, model.optimizer == "adamw"
        self.lr, self.decay = model.varied["lr"], model.varied["weight_decay"]
        self.undone = 1 - self.lr / model.lr

    @torch.no_grad()
    def before_step(self) -> None:
        """Call this after any clipping, since torch adds the decay then."""
        self.before = [(p, p.grad, p.clone()) for p in self.parameters if p.grad is not None]
        if not self.is_decoupled:
            for _, gradient, weights in self.before:
                gradient.addcmul_(weights, _by_replica(self.decay, weights))

    @torch.no_grad()
    def after_step(self) -> None:
        for parameter, _, weights in self.before:
            parameter.lerp_(weights, _by_replica(self.undone, weights))
            if self.is_decoupled:
                parameter.addcmul_(weights, _by_replica(-self.lr * self.decay, weights))


def _by_replica(values: Floats | torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """`values` (R,), shaped to multiply `like` (R, ...)."""
    return torch.as_tensor(values).to(like).view(-1, *[1] * (like.ndim - 1))
