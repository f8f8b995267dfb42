"""The family of models that are a network and a loss, trained by gradient steps."""

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from copy import copy, deepcopy
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, validate_call

from survlab.arrays import Floats, without_rounding_noise
from survlab.curves import Curves, Outcomes, Steps
from survlab.curves.traits import Trait
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.row_arrays import RowArrays
from survlab.data.screening import Screen, fit_preprocessor
from survlab.data.splits import DrawSplits, Split
from survlab.data.stack import Stack, Subset
from survlab.data.subjects import Subjects
from survlab.errors import SurvlabError
from survlab.models.base import Fitted, SurvivalModel, Training
from survlab.models.neural.encoders.copies import StackedCopies
from survlab.models.neural.encoders.mlp import Activation
from survlab.models.neural.encoders.trial import check_encoder, memory_of
from survlab.models.neural.inputs import Inputs
from survlab.models.neural.network import ROWS_TRIED, Layout, Network
from survlab.models.neural.optimisation import Optimizer, check_scheduler, follows_a_metric
from survlab.models.neural.trained import TrainedNetwork
from survlab.models.ranges import (
    MOST_AUTO_BATCHES,
    SMALLEST_AUTO_BATCH,
    Count,
    Finite,
    Positive,
    Rate,
    Seed,
    Units,
)
from survlab.models.recipe import Recipe
from survlab.saving.codec import flatten


class NeuralModel(SurvivalModel):
    """A subclass is a head: `outputs`, `labels`, `loss` and `curves`, and `prepare` if needed.

    `prepare` and `finish` are called on a copy, and may store what they learn on it.
    """

    is_network = True
    outputs: int  # per subject and cause
    loss_is_per_event = False  # rather than per subject
    # These are set before `prepare`.
    population: Steps  # the training rows' Kaplan-Meier curve
    causes = 1  # more only if it `honours` them
    traits: tuple[Trait, ...] = ()  # the cohort's
    network: TrainedNetwork  # set before `finish`
    varied: Mapping[str, Floats] | None = None  # see `stackable`

    @validate_call
    def __init__(
        self,
        hidden: list[Units] | Units = 32,
        dropout: Rate = 0.1,
        optimizer: Optimizer = "adam",
        lr: Positive = 0.01,
        weight_decay: Annotated[Finite, Field(ge=0)] = 0.0,
        batch_size: Count | Literal["auto"] = "auto",
        patience: Count | None = 10,
        activation: Activation = "relu",
        encoder: Any = None,
        scheduler: Any = None,
        weight_seed: Seed = 0,
    ) -> None:
        self.hidden = hidden if isinstance(hidden, list) else [hidden]
        self.dropout = dropout if self.hidden else 0.0
        self.activation: Activation = activation
        self.encoder = Recipe.of(encoder)  # None is the perceptron of the three settings above
        self.optimizer: Optimizer = optimizer
        self.lr, self.weight_decay, self.scheduler = lr, weight_decay, Recipe.of(scheduler)
        self.batch_size, self.weight_seed = batch_size, weight_seed
        self.patience, self.stops_early = patience, patience is not None

    # What a head gives.

    def prepare(self, train: Outcomes) -> None:
        """Learn what is fixed before the first step, such as the anchors."""

    @abstractmethod
    def labels(self, outcomes: Outcomes) -> list[NDArray]:
        """What `loss` needs to know of each subject: C arrays (R, n)."""

    def for_batches(self, labels: torch.Tensor) -> Any:
        """What `loss` is given in place of a batch's `labels` (R, C, b)."""
        return labels

    @abstractmethod
    def loss(self, outputs: torch.Tensor, labels: Any) -> torch.Tensor:
        """Each replica's loss (R,), from `outputs` (R, outputs, b) and `labels` (R, C, b).

        Subjects come latest first, one stratum after another.
        """

    def finish(self, train: Subset) -> None:
        """Learn what follows from the trained weights, such as a baseline hazard."""

    @abstractmethod
    def curves(self, outputs: torch.Tensor) -> Curves:
        """The curves that `outputs` (R, outputs, n), in double precision, stand for."""

    # Fitting and predicting.

    def learn(self, stack: Stack, training: Training) -> Fitted:
        return training.fit_network(self, stack)

    def learn_causes(self, stack: Stack, training: Training) -> Fitted:
        """One network serves all causes, with a head for each if need be."""
        return self.learn(stack, training)

    def prepared(self, train: Outcomes, traits: tuple[Trait, ...]) -> Self:
        """A copy that is ready for these training rows."""
        head = deepcopy(self)
        head.population, head.causes, head.traits = train.kaplan_meier, train.causes, traits
        head.prepare(train)
        return head

    def new_network(self, stack: Stack) -> Network:
        """For `stack`, at its initial weights."""
        cohort = stack.cohort
        inputs = Inputs(stack.train.width, arrays=cohort.arrays and cohort.arrays.kind)
        if self.encoder:
            inputs = Inputs.of(cohort, stack.preprocessors[0])
        count, outputs = len(stack.splits), self.outputs * cohort.causes
        network = Network(
            Layout(count, inputs, outputs, self.hidden, self.activation, self.encoder)
        )
        network.initialise(stack.replicas, stack.widths, self.weight_seed)
        if isinstance(network.encoder, StackedCopies):
            network.vectorise_if_possible(stack.train)
        else:
            network.encoder.dropout = (self.varied or {}).get("dropout", np.array([self.dropout]))
        return network

    def predict_outputs(
        self, features: torch.Tensor, arrays: RowArrays | None = None
    ) -> torch.Tensor:
        """Outputs (R, outputs, n) on the CPU, in double precision."""
        return torch.from_numpy(without_rounding_noise(self.network(features, arrays).numpy()))

    def curves_of(self, subjects: Subjects) -> Curves:
        return self.curves_for(self.predict_outputs(subjects.features, subjects.arrays), subjects)

    def curves_for(self, outputs: torch.Tensor, subjects: Subjects) -> Curves:
        """`curves`, for a head that also needs the subjects' strata."""
        return self.curves(outputs)

    def for_saving(self) -> Self:
        """Once it is trained, it has no use for its scheduler."""
        is_trained = "network" in vars(self)
        return self.with_network_settings(scheduler=None, varied=None) if is_trained else self

    # Its settings.

    @property
    def networks(self) -> list[NeuralModel]:
        return [self]

    def with_network_settings(self, **settings: Any) -> Self:
        changed = copy(self)
        vars(changed).update(settings)
        return changed

    @property
    def stackable(self) -> tuple[str, ...]:
        """The settings that the replicas of one stack can differ in, through `varied`."""
        return () if self.scheduler else ("lr", "weight_decay", "dropout")

    def rows_per_batch(self, cohort: Cohort, rows: int) -> int:
        """`batch_size`, for so many training rows.

        Under `auto` it doubles while an epoch has too many batches. Other encoders and arrays
        take more memory for each row, so with those it stops sooner.
        """
        if self.batch_size != "auto":
            return self.batch_size
        size, largest = SMALLEST_AUTO_BATCH, 512 if self.encoder or cohort.arrays else 4096
        while rows > size * MOST_AUTO_BATCHES and size < largest:
            size *= 2
        return size

    def needs_validation(self, is_monitored: bool) -> bool:
        return self.stops_early or is_monitored or follows_a_metric(self.scheduler)

    def stack_key(self, cohort: Cohort, split: Split, preprocessor: Preprocessor) -> Hashable:
        if follows_a_metric(self.scheduler):
            return split
        if self.encoder or cohort.arrays:  # padding rows would enter BatchNorm's statistics
            return len(split.train), Inputs.of(cohort, preprocessor)
        size = self.rows_per_batch(cohort, len(split.train))
        return size, -(-len(split.train) // size)

    def working_bytes(self, cohort: Cohort, split: Split, preprocessor: Preprocessor) -> int:
        batch = min(len(split.train), self.rows_per_batch(cohort, len(split.train)))
        array_size = cohort.arrays.values[0].size if cohort.arrays else 0
        if self.encoder:
            weights, per_row = memory_of(self.encoder, Inputs.of(cohort, preprocessor))
        else:
            units = [array_size + preprocessor.width, *self.hidden, self.outputs]
            weights = 4 * sum(fan_in * out for fan_in, out in pairwise(units))
            per_row = 16 * sum(self.hidden)
        of_outputs = 40 * self.outputs * cohort.causes * max(batch, len(split.val), len(split.test))
        return 6 * weights + batch * (per_row + 8 * array_size) + of_outputs

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        if self.scheduler:
            check_scheduler(self.scheduler)
        if self.encoder and self.batch_size == 1:
            raise SurvlabError("With an encoder, batch_size must be 2 or more, as BatchNorm needs.")
        if self.encoder:
            train = draw()[0].train
            preprocessor = fit_preprocessor(cohort, train, screen)
            rows = train[np.linspace(0, len(train) - 1, ROWS_TRIED).astype(int)]
            sample = Subset(cohort, [rows], [preprocessor])
            batch = [sample.features, *([sample.arrays.read()] if sample.arrays else [])]
            inputs = Inputs.of(cohort, preprocessor)
            check_encoder(self.encoder, inputs, tuple(part[0] for part in batch))

    def check_savable(self) -> None:
        flatten(self.encoder, [])
