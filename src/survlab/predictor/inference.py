"""What a saved regression can say of its columns' effects."""

from typing import Any

import pandas as pd

from survlab.data.cohort import Origin
from survlab.errors import SurvlabError
from survlab.predictor.equation import Equation
from survlab.regression.ratios import (
    gaps_sentence,
    hazard_ratios,
    measure_of,
    readable_ratios,
    term_tests,
)

_RATIO = ["per", "hazard_ratio", "low", "high", "p"]


class Inference:
    """The part of `Predictor` that is for reading, not predicting.

    If features have gaps, each table's `attrs["gaps"]` says how it allows for them.
    """

    name: str
    interp: str
    origin: Origin
    about: dict[str, Any]

    @property
    def coefficients(self) -> pd.DataFrame:
        """A row per cause and term, with Wald's 95% interval from `low` to `high`.

        `coefficient` and `error` are per raw unit, and `hazard_ratio` is per `per` units. A main
        effect within an interaction, or a piece of a spline, has no ratio: see `ratios`.
        A parametric model may have `time_ratio`, `odds_ratio` or `probit_difference` in its place.
        """
        columns = ["term", "against", "coefficient", "error", *_RATIO]
        return self._labelled(hazard_ratios(self._effects), columns)

    @property
    def ratios(self) -> pd.DataFrame:
        """The page's table. Splines, interactions and varying effects are `at` round values."""
        return self._labelled(readable_ratios(self._effects), ["term", "against", "at", *_RATIO])

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        """`ratios`, if they are of hazards."""
        if (measure := measure_of(self._effects)) != "hazard_ratio":
            raise SurvlabError(
                f"This model={self.name} has no hazard ratios. Its {measure.replace('_', ' ')}s "
                "are in `ratios`."
            )
        return self.ratios

    @property
    def parameters(self) -> pd.DataFrame:
        """A parametric model's other parameters, as R's `survreg` and `flexsurv` print them."""
        return self._labelled(self._parametric("parameters"), ["parameter", "value", "error"])

    @property
    def likelihood(self) -> pd.DataFrame:
        """A parametric model's, with a row for each cause."""
        columns = ["log_likelihood", "parameters", "aic"]
        return self._labelled(self._parametric("likelihood"), columns)

    @property
    def term_tests(self) -> pd.DataFrame:
        """Wald's test of each whole term, and the p-value of its proportional hazards."""
        return self._labelled(term_tests(self._effects), ["term", "chi_squared", "df", "p", "ph_p"])

    @property
    def equation(self) -> Equation:
        """What `predict` computes, to be printed."""
        if not self.about.get("equation"):
            raise SurvlabError(
                f"This model={self.name} has no equation. cox, fine_gray, coxboost, aft, flexible "
                "and the penalised Cox models have one, if they are untuned, converged, have under "
                "200 terms and no varying effect, and were not saved by an earlier release."
            )
        caveats = []
        if (gaps := (self.about["effects"] or {}).get("gaps")) and gaps["way"] != "fill":
            source = "multiple imputation" if gaps["way"] == "impute" else "complete cases"
            caveats.append(
                "These coefficients predict: they were fitted with each gap filled in as below. "
                f"Those of the ratios come from {source}, and so differ."
            )
        if self.interp != (exact := "spline" if "family" in self.about["equation"] else "step"):
            caveats.append(
                f"This gives the risks of interp={exact}. The model's interp={self.interp} differs "
                "from them between event times."
            )
        return Equation(self.about["equation"], self.origin, tuple(caveats))

    @property
    def _effects(self) -> dict[str, Any]:
        if not self.about["effects"]:
            if self.name in ("aft", "flexible"):
                raise SurvlabError(
                    f"This model={self.name} has no coefficients. They need a fit that converged, "
                    "no screening, and from 1 to 199 terms."
                )
            raise SurvlabError(
                f"model={self.name} has no hazard ratios. cox, fine_gray and flexible have them, "
                "without screening and for under 200 terms."
            )
        return self.about["effects"]

    def _parametric(self, part: str) -> pd.DataFrame:
        if part not in self._effects:
            raise SurvlabError(f"model={self.name} has no {part}: that is for aft and flexible.")
        return pd.DataFrame(self._effects[part])

    def _labelled(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        if not self.origin.causes:
            table["cause"] = self.origin.cause
        for name in {"against", "at"} & {*columns}:
            table[name] = table[name].where(table[name] != "")
        table = table.reindex(columns=["cause", *columns])
        table = table.rename(columns={"hazard_ratio": measure_of(self._effects)})
        if sentence := gaps_sentence(self._effects):
            table.attrs["gaps"] = sentence
        return table
