"""Competing risks for a network whose head knows only one event."""

from collections.abc import Iterator
from typing import Any

import torch
from numpy.typing import NDArray

from survlab.curves import Curves, Outcomes
from survlab.curves.incidences import Combiner
from survlab.data.stack import Stack, Subset
from survlab.data.subjects import Subjects
from survlab.models.neural.model import NeuralModel
from survlab.models.neural.network import Network
from survlab.models.neural.reductions import shares


def head_for(model: NeuralModel, stack: Stack) -> NeuralModel:
    """A copy of the model that is ready for the stack's training rows."""
    train, traits = stack.train.outcomes, stack.cohort.traits
    if train.causes == 1 or "causes" in model.honours:
        return model.prepared(train, traits)
    return HeadPerCause([model.prepared(of_cause, traits) for of_cause in train.by_cause], train)


class HeadPerCause(NeuralModel):
    """On one encoder, each cause has its own outputs, and its own loss with the others censored.

    The sum of those losses is the joint likelihood. Their curves combine to incidences.
    """

    def __init__(self, heads: list[NeuralModel], train: Outcomes) -> None:
        self.heads, self.combiner, self.interp = heads, Combiner.of(train), heads[0].interp

    def new_network(self, stack: Stack) -> Network:
        return self.heads[0].new_network(stack)

    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """For each cause, the weights of its events and then its head's labels."""
        by_cause = zip(self.heads, outcomes.by_cause, strict=True)
        return [part for h, of in by_cause for part in (of.event * of.weight, *h.labels(of))]

    def for_batches(self, labels: torch.Tensor) -> tuple[list[Any], torch.Tensor | float]:
        """Each head's, and what each cause's loss counts for."""
        by_cause = labels.unflatten(1, (len(self.heads), -1))
        prepared = [head.for_batches(by_cause[:, k, 1:]) for k, head in enumerate(self.heads)]
        is_per_event = self.heads[0].loss_is_per_event
        return prepared, shares(by_cause[:, :, 0]).sum(dim=2) if is_per_event else 1.0

    def loss(self, outputs: torch.Tensor, labels: Any) -> torch.Tensor:
        (prepared, share), pairs = labels, self.with_outputs(outputs)
        losses = [head.loss(part, own) for (head, part), own in zip(pairs, prepared, strict=True)]
        return (torch.stack(losses, dim=1) * share).sum(dim=1)

    def finish(self, train: Subset) -> None:
        outputs = self.network(train.features, train.arrays)
        for (head, part), outcomes in zip(
            self.with_outputs(outputs), train.outcomes.by_cause, strict=True
        ):
            # A head asks its network only about these rows, and is saved without one.
            vars(head)["network"] = lambda *_, part=part: part
            head.finish(train.with_outcomes(outcomes))
            del head.network

    def curves(self, outputs: torch.Tensor) -> Curves:
        return self.curves_for(outputs, Subjects(outputs.mT))

    def curves_for(self, outputs: torch.Tensor, subjects: Subjects) -> Curves:
        each = [head.curves_for(part, subjects) for head, part in self.with_outputs(outputs)]
        return self.combiner(each, self.interp)

    def with_outputs(self, outputs: torch.Tensor) -> Iterator[tuple[Any, torch.Tensor]]:
        """Each head, with its part of `outputs` (R, K·outputs, n)."""
        return zip(self.heads, outputs.chunk(len(self.heads), dim=1), strict=True)

    def for_saving(self) -> HeadPerCause:
        heads = [head.with_network_settings(scheduler=None, varied=None) for head in self.heads]
        return self.with_network_settings(heads=heads)
