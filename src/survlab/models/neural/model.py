"""The family of models that are a network and a loss, trained by gradient steps."""

from abc import abstractmethod
from typing import Annotated, Any, Literal

import torch
from numpy.typing import NDArray
from pydantic import Field, validate_call

from survlab.arrays import chunks, without_rounding_noise
from survlab.curves import Curves, Outcomes
from survlab.data.splits import Split
from survlab.data.stack import Stack, Subset
from survlab.models.base import SurvivalModel
from survlab.models.neural.network import Activation, Layers, Network
from survlab.models.ranges import Count, Finite, Positive

Units = Annotated[Count, Field(le=16_384)]
Tensors = tuple[torch.Tensor, ...]


class NeuralModel(SurvivalModel):
    """A subclass gives `outputs`, `labels`, `loss` and `curves`, and `prepare` if it needs it.

    `for_batches` and `gradient` only make training faster.
    """

    STACKABLE = ("lr", "weight_decay", "dropout")  # what the replicas of one stack can differ in

    outputs: int  # per subject
    weights: torch.Tensor  # (R, P), on the CPU

    @validate_call
    def __init__(
        self,
        hidden: list[Units] | Units = 32,
        dropout: Annotated[Finite, Field(ge=0, lt=1)] = 0.1,
        optimizer: Literal["adam", "adamw", "rmsprop", "sgd"] = "adam",
        lr: Positive = 0.01,
        weight_decay: Annotated[Finite, Field(ge=0)] = 0.0,
        batch_size: Count = 128,
        patience: Count | None = 10,
        activation: Activation = "relu",
    ) -> None:
        super().__init__()
        self.hidden = hidden if isinstance(hidden, list) else [hidden]
        self.dropout = dropout if self.hidden else 0.0
        self.optimizer, self.lr, self.weight_decay = optimizer, lr, weight_decay
        self.batch_size = batch_size
        self.patience, self.stops_early = patience, patience is not None
        self.activation: Activation = activation

    def __init_subclass__(cls) -> None:
        # A subclass may have changed the loss, so its parent's formula is not taken on trust.
        if "gradient" not in vars(cls):
            cls.gradient = NeuralModel.gradient  # type: ignore[method-assign]

    def prepare(self, train: Outcomes) -> None:
        """Learn what is fixed before the first step, such as the anchors."""

    @abstractmethod
    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """What `loss` needs to know of each subject: C arrays (R, n)."""

    def for_batches(self, labels: torch.Tensor) -> Any:
        """What `loss` is given in place of `labels` (R, C, b): a tensor (R, ...), or a tuple.

        Work on the labels alone belongs here, where it is done for many batches at once.
        """
        return labels

    @abstractmethod
    def loss(self, outputs: torch.Tensor, labels: Any) -> torch.Tensor:
        """Each replica's loss (R,), from `outputs` (R, outputs, b) and `labels` (R, C, b).

        Subjects come latest first.
        """

    def gradient(self, outputs: torch.Tensor, labels: Any) -> torch.Tensor:
        """Of each replica's `loss` by its `outputs`. A formula is several times as fast."""
        with torch.enable_grad():
            outputs = outputs.detach().requires_grad_()
            return torch.autograd.grad(self.loss(outputs, labels).sum(), outputs)[0]

    def finish(self, train: Subset) -> None:
        """Learn what follows from the trained weights, such as a baseline hazard."""

    @abstractmethod
    def curves(self, outputs: torch.Tensor) -> Curves:
        """The curves that `outputs` (R, outputs, n), in double precision, stand for."""

    def start(self, stack: Stack) -> None:
        """Lay the network out for `stack`, at its initial weights."""
        self.population = stack.train.outcomes.kaplan_meier
        self.prepare(stack.train.outcomes)
        units = (stack.train.features.shape[2], *self.hidden, self.outputs)
        self.network = Network(units, self.activation)
        self.weights = self.network.initial_weights(stack.replicas, stack.widths)

    def working_bytes(self, split: Split, features: int) -> int:
        rows = max(len(split.train[: self.batch_size]), len(split.val), len(split.test))
        network = Network((features, *self.hidden, self.outputs))
        return 4 * (6 * sum(network.part_sizes) + rows * (2 * sum(self.hidden) + 10 * self.outputs))

    def predict(self, features: torch.Tensor) -> Curves:
        return self.curves(self.predict_outputs(features))

    def predict_outputs(self, features: torch.Tensor) -> torch.Tensor:
        """Outputs (R, outputs, n) on the CPU, in double precision."""
        replicas, subjects, widest = *features.shape[:2], max(self.network.units)
        outputs = torch.empty(replicas, self.outputs, subjects, dtype=torch.float64)
        for own in chunks(replicas, subjects * widest):
            layers = Layers(self.network, self.weights[own].double())
            for rows in chunks(subjects, widest):
                inputs = features[own, rows].to("cpu", torch.float64)
                outputs[own, :, rows] = layers.forward(inputs)
        return torch.from_numpy(without_rounding_noise(outputs.numpy()))


def shares(counted: torch.Tensor) -> torch.Tensor:
    """The weights of a mean over the 0/1 mask `counted` (R, K, b); zero if it marks nobody."""
    return counted / counted.sum(dim=(1, 2), keepdim=True).clamp_min(1)


def mean_over_subjects(losses: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """The sum of `losses` (R, b) over the 0/1 mask `counted`, divided by its size or by 1."""
    return (losses * shares(counted[:, None])[:, 0]).sum(dim=1)


def sum_from_here(values: torch.Tensor, dim: int) -> torch.Tensor:
    """Each value plus all that follow it along `dim`."""
    return values.flip(dim).cumsum(dim).flip(dim)
