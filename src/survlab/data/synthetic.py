"""Simulated cohorts whose true curves are known."""

from dataclasses import fields
from itertools import count, pairwise
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pydantic
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from survlab import limits
from survlab.arrays import Floats, Ints
from survlab.data.cohort import Cohort
from survlab.data.outcome import Moment

_SCALE, _SHAPE = 365.0, 1.3
_EFFECTS = (0.7, -0.5, 0.4, -0.3, 0.2)  # the other columns are noise
_EFFECT_OF_EXPOSURE = 0.8
_SHAPE_BY_CAUSE = (1.0, 0.7, 1.4, 0.85, 1.2)  # factors
_INTEGRATION_STEPS = 500
_SHORTEST_ROW = 1e-6  # of its entry; a shorter one could be tied with it
_OFF_BY_DEFAULT = ("causes", "entry", "strata", "weights", "exposure", "events", "landmark")


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Synthetic:
    """Standard normal features x0, x1, ..., and S(t|x) = exp(-(t/365)^ρ(x) · exp(effect·f(x))).

    f is linear in the first five columns; `nonlinear` adds a square, a sine and a product. ρ is
    1.3 under `proportional` hazards, and 1.3·exp(0.8·tanh x0) under `crossing` ones. Censoring is
    exponential and independent, at the rate that gives the share `censored`.

    Each cause has such a cumulative hazard, with its own ρ and f. docs/datasets.md has the rest.
    """

    rows: Annotated[int, pydantic.Field(ge=10, le=limits.ROWS)] = 1000  # subjects
    columns: Annotated[int, pydantic.Field(ge=1, le=limits.COLUMNS)] = 10
    censored: Annotated[float, pydantic.Field(ge=0, le=0.99)] = 0.3
    hazards: Literal["proportional", "crossing"] = "proportional"
    nonlinear: bool = False
    effect: Annotated[float, pydantic.Field(ge=0, le=10)] = 1.0
    # Times round up to a multiple of this.
    resolution: Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)] = 0.0
    seed: Annotated[int, pydantic.Field(ge=0)] = 0
    name: str = "synthetic"
    causes: Annotated[int, pydantic.Field(ge=1, le=len(_SHAPE_BY_CAUSE))] = 1
    # The share of the population that enters late, evenly over the first 365 days.
    entry: Annotated[float, pydantic.Field(ge=0, le=1)] = 0.0
    strata: Annotated[int, pydantic.Field(ge=1, le=limits.LEVELS)] = 1
    weights: bool = False  # sample unevenly, and weigh by the inverse of the chance
    exposure: bool = False  # a feature `exposed` turns from 0 to 1 during follow-up
    events: Annotated[int, pydantic.Field(ge=1, le=20)] = 1  # a subject is followed to so many
    landmark: Moment = None

    @property
    def recorded(self) -> dict[str, Any]:
        """The settings that go with the results, but for the traits that are off."""
        return {
            field.name: getattr(self, field.name)
            for field in fields(self)
            if field.name != "landmark"
            and (field.name not in _OFF_BY_DEFAULT or getattr(self, field.name) != field.default)
        }

    def load(self) -> Cohort:
        frame = self.frame()
        return Cohort.from_frame(
            frame,
            patient="id" if "id" in frame else None,
            causes=range(1, self.causes + 1) if self.causes > 1 else (),
            entry="entry" if "entry" in frame else None,
            weights="weight" if self.weights else None,
            strata="stratum" if self.strata > 1 else None,
            landmark=self.landmark,
            is_public=True,
        )

    def frame(self) -> pd.DataFrame:
        """The features, `time` and `event`, which numbers the causes from 1.

        Where they apply, it has `entry`, `weight`, `stratum`, `exposed` and `id` too.
        """
        has_several_rows = self.exposure or self.events > 1
        most_rows = self.rows * (self.events + self.exposure)
        limits.check_table("data=synthetic", most_rows, self.columns)
        random = np.random.default_rng([self.seed, 8])
        samples = (self._sample(self.rows * 2**doubling, random) for doubling in count())
        subjects = next(sample for sample in samples if len(sample) >= self.rows)[: self.rows]
        rows = self._followed(subjects.assign(id=np.arange(1, self.rows + 1)), random)
        applies = {
            "exposed": self.exposure,
            "stratum": self.strata > 1,
            "weight": self.weights,
            "id": has_several_rows,
            "entry": has_several_rows or self.entry > 0,
        }
        rows = rows[[*self._features, *filter(applies.get, applies), "time", "event"]]
        return rows.astype({"event": int if self.causes > 1 else bool})

    def survival(self, frame: pd.DataFrame, times: ArrayLike) -> Floats:
        """The true event-free curves (n, T) of the rows of `frame`.

        They start at time zero, whatever a row's entry, and hold its features constant.
        """
        shape, log_risk = self._parameters(frame)
        hazards = (np.asarray(times) / _SCALE) ** shape[..., None] * np.exp(log_risk)[..., None]
        return np.exp(-hazards.sum(axis=1))

    def incidence(self, frame: pd.DataFrame, times: ArrayLike) -> Floats:
        """The true cumulative incidences (n, K, T), which add up to one with `survival`.

        On a fine grid, each drop of survival is shared out as the causes' hazards rise.
        """
        times = np.atleast_1d(np.asarray(times, float))
        shape, log_risk = self._parameters(frame)
        grid = np.union1d(times, times.max() * np.geomspace(1e-8, 1, _INTEGRATION_STEPS))
        grid = np.union1d(0, grid)
        hazards = ((time / _SCALE) ** shape * np.exp(log_risk) for time in grid)
        so_far, incidence = np.zeros(shape.shape), np.zeros((*shape.shape, len(times)))
        for time, (before, after) in zip(grid[1:], pairwise(hazards), strict=True):
            rise = after - before
            total = np.maximum(rise.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            so_far -= np.exp(-before.sum(axis=1, keepdims=True)) * np.expm1(-total) * (rise / total)
            incidence[..., times == time] = so_far[..., None]
        return incidence

    @property
    def _features(self) -> list[str]:
        return [f"x{j}" for j in range(self.columns)]

    def _sample(self, size: int, random: np.random.Generator) -> pd.DataFrame:
        """Those of a population that are seen, with the times of their first event and loss."""
        x = random.normal(size=(size, self.columns))
        people = pd.DataFrame(x, columns=self._features, copy=False).assign(entry=0.0, exposed=0)
        if self.strata > 1:
            people["stratum"] = random.integers(self.strata, size=size)
        people["due"], people["cause"] = self._next_event(people, random)
        if self.entry:
            is_late = random.random(size) < self.entry
            people["entry"] = self._rounded(random.uniform(0, _SCALE, size) * is_late)
            people = people[people.due > people.entry]
        people["loss"] = people.entry + self._until_loss(people.due - people.entry, random)
        if self.weights:
            chance = np.where(people.x0 < 0, 0.5, 1) * np.where(people.due > people.loss, 0.4, 1)
            people = people.assign(weight=1 / chance)[random.random(len(people)) < chance]
        return people

    def _until_loss(self, until_event: pd.Series, random: np.random.Generator) -> Floats:
        waits = until_event.to_numpy()
        if not (self.censored and len(waits)):
            return np.full(len(waits), np.inf)
        log_rate = brentq(
            lambda r: 1 - np.exp(-np.exp(r) * waits).mean() - self.censored, -200, 200
        )
        return random.exponential(np.exp(-log_rate), len(waits))

    def _followed(self, subjects: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        """A row for each stretch up to an event, the exposure or the loss."""
        wait = random.exponential(_SCALE, len(subjects)) if self.exposure else np.inf
        now, rows = subjects.assign(switch=self._rounded(subjects.entry + wait), events=0), []
        while len(now):
            has_event = now.due <= np.minimum(now.loss, now.switch)
            time = np.minimum(self._rounded(np.minimum(now.due, now.loss)), now.switch)
            time = np.maximum(time, now.entry * (1 + _SHORTEST_ROW))
            rows.append(now.assign(time=time, event=now.cause * has_event))
            now = now.assign(
                entry=time,
                events=now.events + has_event,
                exposed=now.exposed | (now.switch <= time),
                switch=now.switch.where(now.switch > time, np.inf),
            )
            now = now[(now.events < self.events) & (now.entry < now.loss)]
            now["due"], now["cause"] = self._next_event(now, random)
        return pd.concat(rows).sort_values("id", kind="stable", ignore_index=True)

    def _next_event(self, rows: pd.DataFrame, random: np.random.Generator) -> tuple[Floats, Ints]:
        """Its time and cause, for rows that are at risk from their `entry`."""
        shape, log_risk = self._parameters(rows)
        past = (rows.entry.to_numpy()[:, None] / _SCALE) ** shape
        ahead = random.exponential(size=shape.shape) * np.exp(-log_risk)
        times = _SCALE * (past + ahead) ** (1 / shape)
        return times.min(axis=1), times.argmin(axis=1) + 1

    def _rounded(self, time: Any) -> Any:
        return np.ceil(time / self.resolution) * self.resolution if self.resolution else time

    def _parameters(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """Each cause's ρ, and the log of its cumulative hazard at 365: (n, K) each."""
        x = rows[self._features[:5]].to_numpy()
        x = np.pad(x, ((0, 0), (0, 5 - x.shape[1])))
        f = np.stack([self._log_risk(np.roll(x, -k, axis=1)) for k in range(self.causes)], axis=1)
        if self.exposure:
            f += _EFFECT_OF_EXPOSURE * rows[["exposed"]].to_numpy(float)
        bend = 0.8 * np.tanh(x[:, :1]) if self.hazards == "crossing" else np.zeros((len(x), 1))
        log_risk = self.effect * f - np.log(self.causes)
        if self.strata > 1:
            position = np.linspace(-1, 1, self.strata)[rows[["stratum"]].to_numpy(int)]
            bend, log_risk = bend + 0.3 * position, log_risk + 0.7 * position
        return _SHAPE * np.exp(bend) * _SHAPE_BY_CAUSE[: self.causes], log_risk

    def _log_risk(self, x: Floats) -> Floats:
        f = x @ _EFFECTS
        if self.nonlinear:
            f += 0.4 * (x[:, 1] ** 2 - 1) + 0.6 * np.sin(2 * x[:, 2]) + 0.5 * x[:, 0] * x[:, 3]
        return f
