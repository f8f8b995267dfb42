"""What a report draws of one model's held-out predictions: aggregates, never a subject's own."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from survlab.arrays import Floats, Ints
from survlab.curves import Curves, Interpolator, Outcomes
from survlab.errors import SurvlabError
from survlab.metrics.auc import auc_by_time
from survlab.metrics.brier import brier, null_brier
from survlab.metrics.concordance import curve_risk, harrell_c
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
    observed: Observed
    subject: Ints  # (R, n), each row's patient


class Diagnostics:
    """Gathers any number of `HeldOut`, and sums them up as JSON."""

    def __init__(
        self, interpolator: Interpolator, columns: dict[int, str], times: Sequence[float] = ()
    ) -> None:
        """`columns` are those to permute. Calibration is at `times`, or at three of the grid's."""
        self.interpolator, self.columns, self.times = interpolator, columns, np.array(times, float)
        self._by_time: list[Floats] = []
        self._losses: list[Floats] = []
        self._subjects: list[pd.DataFrame] = []
        self._logrank: list[float] = []

    def add(self, rows: HeldOut) -> None:
        observed, curves = rows.observed.at_times(_GRID), rows.predict(rows.subjects)
        survival = curves.at(observed.grid, self.interpolator)
        risk = curve_risk(survival)
        sound = np.isfinite(risk).all(axis=1)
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
        losses = [concordance - self._permuted(rows, observed, column) for column in self.columns]
        self._losses.append(np.reshape(losses, (len(losses), len(risk))).T[sound])

        if not len(self.times):
            self.times = np.array([float(f"{time:.2g}") for time in observed.grid[0, ::6]])
        times = np.minimum(self.times, curves.anchors[:, -1:])
        predicted = curves.at(times, self.interpolator)
        for r in np.flatnonzero(sound):
            columns = {
                "subject": rows.subject[r],
                "time": observed.time[r],
                "event": observed.event[r],
                "risk": risk[r],
            }
            table = pd.DataFrame(columns | dict(enumerate(predicted[r])))[observed.time[r] > 0]
            # One row of each patient, at random: the tests and counts below take rows as patients.
            table = table.sample(frac=1, random_state=0).drop_duplicates("subject")
            table["risk"] = (table["risk"].rank() - 0.5) / len(table)  # comparable between splits
            self._subjects.append(table)
            with suppress(SurvlabError):  # one group only
                self._logrank.append(
                    logrank_test(table["time"], table["event"], _group(table["risk"])).p_value
                )

    def summary(self) -> dict[str, Any] | None:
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
        }

    def _permuted(self, rows: HeldOut, observed: Observed, column: int) -> Floats:
        """Harrell's C (R,) once the subjects have swapped their values of one original column."""
        features = rows.subjects.features.numpy().copy()
        for r, (of_replica, size) in enumerate(zip(features, observed.sizes, strict=True)):
            encoded = np.flatnonzero(rows.column[r] == column)
            order = np.random.default_rng([column, rows.subject[r, 0], 9]).permutation(size)
            of_replica[:size, encoded] = of_replica[order[:, None], encoded]
        survival = rows.predict(rows.subjects.with_features(features)).at(
            observed.grid, self.interpolator
        )
        return harrell_c(curve_risk(survival), observed)

    def _risk_groups(self, subjects: pd.DataFrame) -> dict[str, Any]:
        """Each subject counts once, in the third that its mean held-out rank puts it in.

        Those groups come from models that saw each other's outcomes, so a test of them would be
        too sure. Each split is tested alone, and twice their median p-value is itself a p-value.
        """
        each = subjects.groupby("subject").agg({"time": "first", "event": "first", "risk": "mean"})
        times, groups = np.linspace(0, each["time"].quantile(0.95), 101), {}
        for number, group in each.groupby(_group((each["risk"].rank() - 0.5) / len(each))):
            if len(group) >= _FEWEST_IN_GROUP:
                at_risk = [int((group["time"] >= time).sum()) for time in times[::25]]
                curve = _kaplan_meier(group, times[times <= group["time"].max()])
                groups[RISK_GROUPS[number]] = {
                    "survival": curve.round(4).tolist(),
                    "at_risk": at_risk,
                }
        p = min(1, np.median(self._logrank) * min(2, len(self._logrank))) if self._logrank else None
        return {"until": times[-1], "groups": groups, "logrank_p": p, "splits": len(self._logrank)}


def _group(rank: pd.Series, count: int = len(RISK_GROUPS)) -> Ints:
    return (rank.to_numpy() * count).astype(int)


def _calibration(subjects: pd.DataFrame, column: int, time: float) -> dict[str, Any]:
    """Mean predicted and Kaplan-Meier survival at `time`, in up to ten groups by prediction."""
    count = int(np.clip(subjects["subject"].nunique() // (3 * _FEWEST_IN_GROUP), 2, 10))
    groups = subjects.groupby(_group((subjects[column].rank() - 0.5) / len(subjects), count))
    points = [
        (round(group[column].mean(), 4), round(_kaplan_meier(group, np.array([time]))[0], 4))
        for _, group in groups
        if group["subject"].nunique() >= _FEWEST_IN_GROUP
    ]
    return {"time": time, "points": points}


def _kaplan_meier(subjects: pd.DataFrame, times: Floats) -> Floats:
    outcomes = Outcomes(subjects["time"].to_numpy()[None], subjects["event"].to_numpy(bool)[None])
    return outcomes.kaplan_meier.at(times[None])[0]
