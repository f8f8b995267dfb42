"""Simulated cohorts whose true survival curves are known."""

from typing import Annotated, Literal

import numpy as np
import pandas as pd
import pydantic
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from survlab import limits
from survlab.arrays import Floats
from survlab.data.cohort import Cohort

_SCALE, _SHAPE = 365.0, 1.3
_EFFECTS = (0.7, -0.5, 0.4, -0.3, 0.2)  # the other columns are noise


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Synthetic:
    """Standard normal features x0, x1, ..., and S(t|x) = exp(-(t/365)^ρ(x) · exp(effect·f(x))).

    f is linear in the first five columns; `nonlinear` adds a square, a sine and a product. ρ is
    1.3 under `proportional` hazards, and 1.3·exp(0.8·tanh x0) under `crossing` ones. Censoring is
    exponential and independent, at the rate that gives the share `censored`.
    """

    rows: Annotated[int, pydantic.Field(ge=10, le=limits.ROWS)] = 1000
    columns: Annotated[int, pydantic.Field(ge=1, le=limits.COLUMNS)] = 10
    censored: Annotated[float, pydantic.Field(ge=0, le=0.99)] = 0.3
    hazards: Literal["proportional", "crossing"] = "proportional"
    nonlinear: bool = False
    effect: Annotated[float, pydantic.Field(ge=0, le=10)] = 1.0
    # Times round up to a multiple of this.
    resolution: Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)] = 0.0
    seed: Annotated[int, pydantic.Field(ge=0)] = 0
    name: str = "synthetic"

    def load(self) -> Cohort:
        return Cohort.from_frame(self.frame(), is_public=True)

    def frame(self) -> pd.DataFrame:
        """The features, `time` and `event`."""
        limits.check_table("data=synthetic", self.rows, self.columns)
        random = np.random.default_rng([self.seed, 8])
        x = random.normal(size=(self.rows, self.columns))
        shape, log_risk = self._parameters(x)
        death = _SCALE * (random.exponential(size=self.rows) * np.exp(-log_risk)) ** (1 / shape)
        loss = np.full(self.rows, np.inf)
        if self.censored:
            log_rate = brentq(
                lambda r: 1 - np.exp(-np.exp(r) * death).mean() - self.censored, -200, 200
            )
            loss = random.exponential(np.exp(-log_rate), self.rows)
        time = np.minimum(death, loss)
        if self.resolution:
            time = np.ceil(time / self.resolution) * self.resolution
        names = [f"x{j}" for j in range(self.columns)]
        return pd.DataFrame(x, columns=names, copy=False).assign(time=time, event=death <= loss)

    def survival(self, frame: pd.DataFrame, times: ArrayLike) -> Floats:
        """The true curves (n, T) of the rows of `frame`."""
        shape, log_risk = self._parameters(
            frame[[f"x{j}" for j in range(self.columns)][:5]].to_numpy()
        )
        return np.exp(-((np.asarray(times) / _SCALE) ** shape[:, None]) * np.exp(log_risk)[:, None])

    def _parameters(self, x: Floats) -> tuple[Floats, Floats]:
        x = np.pad(x[:, :5], ((0, 0), (0, max(0, 5 - x.shape[1]))))
        f = x @ _EFFECTS
        if self.nonlinear:
            f += 0.4 * (x[:, 1] ** 2 - 1) + 0.6 * np.sin(2 * x[:, 2]) + 0.5 * x[:, 0] * x[:, 3]
        bend = 0.8 * np.tanh(x[:, 0]) if self.hazards == "crossing" else np.zeros(len(x))
        return _SHAPE * np.exp(bend), self.effect * f
