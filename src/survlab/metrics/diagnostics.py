"""What a report draws of one model's held-out predictions: aggregates, never a subject's own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survlab.arrays import Bools, Floats, Ints
from survlab.curves import Curves, Interpolator, Outcomes
from survlab.curves.conditional import read_from
from survlab.errors import SurvlabError
from survlab.metrics.auc import auc_by_time
from survlab.metrics.brier import brier, null_brier
from survlab.metrics.concordance import curve_risk, harrell_c
from survlab.metrics.horizon_curves import horizon_curves
from survlab.metrics.logrank import logrank_test
from survlab.metrics.observed import GRID_POINTS, Observed

if TYPE_CHECKING:
    from survlab.data.subjects import Subjects

MOST_COLUMNS = 40  # whose importance is measured
RISK_GROUPS = ("low", "middle", "high")
_GRID = np.linspace(0, GRID_POINTS - 1, 13).round().astype(int)
_FEWEST_IN_GROUP = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Some replicas' held-out rows, and a way to predict for them."""

    predict: Callable[[Subjects], Curves]
    subjects: Subjects
    column: Ints  # (R, d), the original column that each encoded one comes from, or -1
    observed: Observed  # of all causes
    subject: Ints  # (R, n), each row's patient
    is_scored: Bools | bool = True  # (R,); the other replicas are passed over
    # The causes share each prediction, which is most of the work.
    _risks: dict[tuple[int, Interpolator], list[Floats]] = field(default_factory=dict, init=False)

    @cached_property
    def curves(self) -> Curves:
        return self.predict(self.subjects)

    @cached_property
    def on_grid(self) -> Observed:
        """At the times that are drawn."""
        return self.observed.at_times(_GRID)

    def permuted_risks(self, column: int, interpolator: Interpolator) -> list[Floats]:
        """Each cause's risk (R, n) once the subjects have swapped one original column's values."""
        if (column, interpolator) not in self._risks:
            features, observed = self.subjects.x.copy(), self.on_grid
            for r, (of_replica, size) in enumerate(zip(features, observed.sizes, strict=True)):
                encoded = np.flatnonzero(self.column[r] == column)
                order = np.random.default_rng([column, self.subject[r, 0], 9]).permutation(size)
                of_replica[:size, encoded] = of_replica[order[:, None], encoded]
            curves = self.predict(self.subjects.with_features(features))
            by_cause = read_from(curves, observed.entry, observed.grid, interpolator)
            self._risks[column, interpolator] = [*map(curve_risk, by_cause)]
        return self._risks[column, interpolator]


class Diagnostics:
    """Gathers any number of `HeldOut`, and sums up one cause as JSON.

    Times are since each row's entry. Where causes compete, "survival" is one minus the incidence
    of `cause`, which counts from 1, and Aalen-Johansen takes the place of Kaplan-Meier.
    """

    def __init__(
        self,
        interpolator: Interpolator,
        columns: dict[int, str],
        times: Sequence[float] = (),
        cause: int = 1,
    ) -> None:
        """`columns` are those to permute. Calibration is at `times`, or at three of the grid's."""
        self.interpolator, self.columns, self.times = interpolator, columns, np.array(times, float)
        self.cause = cause
        self._by_time: list[Floats] = []
        self._losses: list[Floats] = []
        self._subjects: list[pd.DataFrame] = []
        self._logrank: list[float] = []
        self._is_since_entry = False
        self._horizon: float | None = None
        self._at_horizon: list[pd.DataFrame] = []

    def add(self, rows: HeldOut) -> None:
        k, curves = self.cause - 1, rows.curves
        observed = rows.on_grid.by_cause[k]
        self._is_since_entry |= observed.entry is not None
        survival = read_from(curves, observed.entry, observed.grid, self.interpolator)[k]
        risk = curve_risk(survival)
        sound = np.isfinite(risk).all(axis=1) & rows.is_scored
        if not sound.any():
            return
        by_time = [
            observed.grid,
            brier(survival, observed),
            null_brier(curves, observed),
            auc_by_time(survival, observed),
        ]
        self._by_time.append(np.stack(by_time, axis=1)[sound])
        concordance = harrell_c(risk, observed)
        permuted = (rows.permuted_risks(column, self.interpolator)[k] for column in self.columns)
        losses = [concordance - harrell_c(other, observed) for other in permuted]
        self._losses.append(np.reshape(losses, (len(losses), len(risk))).T[sound])

        if not len(self.times):
            self.times = np.array([float(f"{time:.2g}") for time in observed.grid[0, ::6]])
        times = np.minimum(self.times, curves.anchors[:, -1:])
        predicted = read_from(curves, observed.entry, times, self.interpolator)[k]
        for r in np.flatnonzero(sound):
            columns = {
                "subject": rows.subject[r],
                "time": observed.time[r],
                "event": observed.event[r],
                "competing": observed.competing[r],
                "weight": observed.weight[r],
                "risk": risk[r],
            }
            table = pd.DataFrame(columns | dict(enumerate(predicted[r])))[observed.time[r] > 0]
            if observed.has_horizon:
                self._horizon = float(observed.grid[r, -1])
                self._at_horizon.append(table.assign(survival=survival[r, -1, table.index]))
            # One row of each patient, at random: the tests and counts below take rows as patients.
            table = table.sample(frac=1, random_state=0).drop_duplicates("subject")
            table["risk"] = (table["risk"].rank() - 0.5) / len(table)  # comparable between splits
            self._subjects.append(table)
            # The log-rank test compares hazards, not incidences, and knows no weights.
            if observed.recorded.causes == 1 and table["weight"].nunique() == 1:
                with suppress(SurvlabError):  # one group only
                    test = logrank_test(table["time"], table["event"], _group(table["risk"]))
                    self._logrank.append(test.p_value)

    def summary(self, *, with_horizon_curves: bool = True) -> dict[str, Any] | None:
        if not self._subjects:
            return None
        subjects, losses = pd.concat(self._subjects), pd.DataFrame(np.concatenate(self._losses))
        by_time = [
            pd.DataFrame(values).mean().round(6).tolist()
            for values in np.concatenate(self._by_time).transpose(1, 0, 2)
        ]
        importance = {"mean": losses.mean(), "sd": losses.std(), "splits": losses.count()}
        return {
            "by_time": dict(
                zip(["time", "brier", "population_brier", "auc"], by_time, strict=True)
            ),
            "importance": {"column": [*self.columns.values()]}
            | {k: v.tolist() for k, v in importance.items()},
            "calibration": [
                _calibration(subjects, k, time)
                for k, time in enumerate(self.times)
                if time <= subjects["time"].max()
            ],
            "risk_groups": self._risk_groups(subjects),
            "since_entry": self._is_since_entry,
        } | (self._horizon_curves() if with_horizon_curves else {})

    def _horizon_curves(self) -> dict[str, Any]:
        """Of all splits' rows together. The band takes a patient's rows as one."""
        if self._horizon is None:
            return {}
        rows = pd.concat(self._at_horizon)
        observed = Observed.at_horizon(_outcomes(rows), self._horizon)
        survival, patient = rows["survival"].to_numpy(), pd.factorize(rows["subject"])[0]
        return {"horizon": horizon_curves(survival, observed, patient)}

    def _risk_groups(self, subjects: pd.DataFrame) -> dict[str, Any]:
        """Each subject counts once, in the third that its mean held-out rank puts it in.

        Those groups come from models that saw each other's outcomes, so a test of them would be
        too sure. Each split is tested alone, and twice their median p-value is itself a p-value.
        """
        outcome = dict.fromkeys(["time", "event", "competing", "weight"], "first")
        each = subjects.groupby("subject").agg(outcome | {"risk": "mean"})
        times, groups = np.linspace(0, each["time"].quantile(0.95), 101), {}
        for number, group in each.groupby(_group((each["risk"].rank() - 0.5) / len(each))):
            if len(group) >= _FEWEST_IN_GROUP:
                at_risk = [int((group["time"] >= time).sum()) for time in times[::25]]
                curve = _observed_curve(group, times[times <= group["time"].max()])
                groups[RISK_GROUPS[number]] = {
                    "survival": curve.round(4).tolist(),
                    "at_risk": at_risk,
                }
        p = min(1, np.median(self._logrank) * min(2, len(self._logrank))) if self._logrank else None
        return {"until": times[-1], "groups": groups, "logrank_p": p, "splits": len(self._logrank)}


def _group(rank: pd.Series, count: int = len(RISK_GROUPS)) -> Ints:
    return (rank.to_numpy() * count).astype(int)


def _calibration(subjects: pd.DataFrame, column: int, time: float) -> dict[str, Any]:
    """Mean predicted and observed survival at `time`, in up to ten groups by prediction."""
    count = int(np.clip(subjects["subject"].nunique() // (3 * _FEWEST_IN_GROUP), 2, 10))
    groups = subjects.groupby(_group((subjects[column].rank() - 0.5) / len(subjects), count))
    points = [
        (
            round(np.average(group[column], weights=group["weight"]), 4),
            round(_observed_curve(group, np.array([time]))[0], 4),
        )
        for _, group in groups
        if group["subject"].nunique() >= _FEWEST_IN_GROUP
    ]
    return {"time": time, "points": points}


def _observed_curve(subjects: pd.DataFrame, times: Floats) -> Floats:
    """One minus Aalen-Johansen's incidence; with no competing event, Kaplan-Meier."""
    return _outcomes(subjects).aalen_johansen[0].at(times[None])[0]


def _outcomes(subjects: pd.DataFrame) -> Outcomes:
    """A stack of one, in which any other cause is the second."""
    time, event, competing, weight = (
        subjects[name].to_numpy()[None] for name in ("time", "event", "competing", "weight")
    )
    return Outcomes(time, event + 2 * competing, weight=weight, causes=1 + competing.any())
