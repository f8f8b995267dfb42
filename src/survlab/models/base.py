"""A model, which is settings, and what fitting it gives, which is arrays.

Neither holds rows or imports Lightning. `training/` has the loops.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import batched
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from survlab.curves import Curves
from survlab.curves.incidences import Combiner
from survlab.curves.traits import Trait, described
from survlab.data.cohort import Cohort
from survlab.data.encoding import Preprocessor
from survlab.data.screening import Screen
from survlab.data.splits import DrawSplits, Split
from survlab.data.stack import Stack
from survlab.data.subjects import Subjects
from survlab.errors import SurvlabError
from survlab.savable import Savable

if TYPE_CHECKING:
    import torch

    from survlab.models.neural import NeuralModel

STACK_BYTES = 2**28


class Training(Protocol):
    """What a model needs of the loop that runs it."""

    @property
    def needs_stacks_of_one(self) -> bool:
        """Whether the Trainer's settings could not hold for each network of a stack alone."""

    def fit_network(self, model: NeuralModel, stack: Stack) -> Fitted: ...

    def for_members(self) -> Training:
        """For the models that another fits inside itself."""

    def show(self, status: str) -> None:
        """Tell the progress bar how far the fit is."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted(Savable, ABC):
    """What a model has learned on each of the R replicas of a stack."""

    interp: str
    notes: dict[int, str] = field(default_factory=dict)  # by replica, for the user
    chosen: dict[int, dict[str, Any]] = field(default_factory=dict)  # tuned values and weights

    @abstractmethod
    def predict(self, subjects: Subjects) -> Curves:
        """Each replica's curves for its own subjects."""


class SurvivalModel(Savable, ABC):
    """A learner: settings alone, which fitting never changes."""

    stops_early = False  # whether it needs validation rows
    interp = "km"  # the interpolator that its predictions use unless another is asked for
    revision: int | None = None  # raised by a release that changes this model's results alone
    is_network = False  # a single one; asking this does not import torch
    predicts_any_row = True  # if not, it knows only each split's test rows, as they are
    # What its own code allows for. A subclass must say so again, since it may replace that code.
    # A model that leaves out "causes" is fitted to each cause in turn.
    honours: ClassVar[tuple[Trait, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.honours = vars(cls).get("honours", ())

    @abstractmethod
    def learn(self, stack: Stack, training: Training) -> Fitted:
        """Fit each replica to its rows of `stack.train`."""

    def learn_causes(self, stack: Stack, training: Training) -> Fitted:
        """`learn`; once for each cause, if causes compete and the model knows only one."""
        if stack.cohort.causes == 1 or "causes" in self.honours:
            return self.learn(stack, training)
        fits = [self.learn(of_cause, training) for of_cause in stack.by_cause()]
        return CauseSpecificFits.of(fits, stack)

    def unhonoured(self, traits: Collection[Trait]) -> list[Trait]:
        """Those of a cohort's `traits` that it would ignore."""
        return [trait for trait in traits if trait not in (*self.honours, "causes")]

    def check_honours(self, cohort: Cohort, name: str) -> None:
        if ignored := self.unhonoured(cohort.traits):
            raise SurvlabError(
                f"model={name} cannot honour {' or '.join(map(described, ignored))}. "
                "docs/outcomes.md lists the models that can."
            )

    @property
    def networks(self) -> list[NeuralModel]:
        """The networks that it is or holds."""
        return []

    def with_network_settings(self, **settings: Any) -> Self:
        """A copy in which each of `networks` has these settings."""
        return self

    def describe(self) -> tuple[str, dict[str, Any]] | None:
        """Its name in the results and its settings there, if its config does not tell them."""
        return None

    def needs_validation(self, is_monitored: bool) -> bool:
        """Whether it sets rows aside, under a split that leaves that to the model."""
        return self.stops_early

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        """Raise, before any fitting, if it could not run on the splits that `draw` gives."""

    def check_reach(self, cohort: Cohort, draw: DrawSplits, horizon: float | None) -> None:
        """Raise, before any fitting, if its curves would end before the times that are scored."""

    def check_savable(self) -> None:
        """Raise, before any fitting, if the fitted model could not be saved."""

    def stack_key(self, cohort: Cohort, split: Split, preprocessor: Preprocessor) -> Hashable:
        """Only replicas with equal keys can share a stack."""
        return None

    def working_bytes(self, cohort: Cohort, split: Split, preprocessor: Preprocessor) -> int:
        """Roughly the memory that one replica needs beside its data, to decide how many stack."""
        return 0


class DirectModel(SurvivalModel):
    """For a model that is fitted in one go, and keeps what it learns in its own attributes.

    `fit` may read `stack.train.features` (R, n, d) and `stack.train.outcomes`.
    """

    @abstractmethod
    def fit(self, stack: Stack) -> None:
        """Learn from `stack.train`. This is called on a copy of the model."""

    @abstractmethod
    def predict(self, features: torch.Tensor) -> Curves:
        """Each replica's curves for its own `features` (R, n, d)."""

    def learn(self, stack: Stack, training: Training) -> Fitted:
        model = deepcopy(self)
        model.fit(stack)
        return FittedCopy(model, interp=self.interp)

    def curves_of(self, subjects: Subjects) -> Curves:
        return self.predict(subjects.features)


@dataclass(frozen=True, eq=False)
class FittedCopy(Fitted):
    """A copy of a model, whose own methods have stored on it what they learned."""

    model: DirectModel | NeuralModel

    def predict(self, subjects: Subjects) -> Curves:
        return self.model.curves_of(subjects)


@dataclass(frozen=True, eq=False)
class CauseSpecificFits(Fitted):
    """A fit for each cause, in which the others were censorings."""

    fits: list[Fitted]
    combiner: Combiner

    @classmethod
    def of(cls, fits: list[Fitted], stack: Stack) -> Self:
        notes: dict[int, list[str]] = defaultdict(list)
        chosen: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, fit in zip(stack.cohort.origin.causes, fits, strict=True):
            for replica, note in fit.notes.items():
                notes[replica].append(f"{note} (cause '{name}')")
            for replica, values in fit.chosen.items():
                chosen[replica] |= {f"{key} ({name})": value for key, value in values.items()}
        return cls(
            fits,
            Combiner.of(stack.train.outcomes),
            interp=fits[0].interp,
            notes={replica: "; ".join(each) for replica, each in notes.items()},
            chosen=dict(chosen),
        )

    def predict(self, subjects: Subjects) -> Curves:
        return self.combiner([fit.predict(subjects) for fit in self.fits], self.interp)


class Group(NamedTuple):
    """Replicas that can train as one stack."""

    positions: list[int]  # among those that were given
    splits: tuple[Split, ...]
    preprocessors: tuple[Preprocessor, ...]


def plan_stacks(
    model: SurvivalModel,
    cohort: Cohort,
    splits: Sequence[Split],
    preprocessors: Sequence[Preprocessor],
    training: Training,
    *,
    one_each: bool = False,
) -> Iterator[Group]:
    """A stack's replicas have equal keys, and take about `STACK_BYTES` at most."""
    one_each |= training.needs_stacks_of_one and bool(model.networks)
    by_key = defaultdict(list)
    for k, (split, preprocessor) in enumerate(zip(splits, preprocessors, strict=True)):
        by_key[k if one_each else model.stack_key(cohort, split, preprocessor)].append(k)
    for alike in by_key.values():
        widest = max(alike, key=lambda k: preprocessors[k].width)
        split, preprocessor = splits[widest], preprocessors[widest]
        size = 4 * len(split.rows) * (preprocessor.width + 1)
        size += model.working_bytes(cohort, split, preprocessor)
        for some in batched(alike, max(1, STACK_BYTES // size), strict=False):
            yield Group(
                [*some], tuple(splits[k] for k in some), tuple(preprocessors[k] for k in some)
            )
