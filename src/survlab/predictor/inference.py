"""What a saved regression can say of its columns' effects."""

from typing import Any

import pandas as pd

from survlab.data.cohort import Origin
from survlab.errors import SurvlabError
from survlab.predictor.equation import Equation
from survlab.regression.ratios import gaps_sentence, hazard_ratios, readable_ratios, term_tests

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
        effect within an interaction, or a piece of a spline, has no ratio: see `hazard_ratios`.
        """
        columns = ["term", "against", "coefficient", "error", *_RATIO]
        return self._labelled(hazard_ratios(self._effects), columns)

    @property
    def hazard_ratios(self) -> pd.DataFrame:
        """The page's table: a column in a spline or an interaction has ratios `at` round values."""
        return self._labelled(readable_ratios(self._effects), ["term", "against", "at", *_RATIO])

    @property
    def term_tests(self) -> pd.DataFrame:
        """Wald's test of each whole term, and the p-value of its proportional hazards."""
        return self._labelled(term_tests(self._effects), ["term", "chi_squared", "df", "p", "ph_p"])

    @property
    def equation(self) -> Equation:
        """What `predict` computes, to be printed."""
        if not self.about.get("equation"):
            raise SurvlabError(
                f"This model={self.name} has no equation. cox, fine_gray, coxboost and the "
                "penalised Cox models have one, if they are untuned, have under 200 terms, and "
                "were not saved by an earlier release."
            )
        caveats = []
        if (gaps := (self.about["effects"] or {}).get("gaps")) and gaps["way"] != "fill":
            source = "multiple imputation" if gaps["way"] == "impute" else "complete cases"
            caveats.append(
                "These coefficients predict: they were fitted with each gap filled in as below. "
                f"Those of the hazard ratios come from {source}, and so differ."
            )
        if self.interp != "step":
            caveats.append(
                f"This gives the risks of interp=step. The model's interp={self.interp} differs "
                "from them between event times."
            )
        return Equation(self.about["equation"], self.origin, tuple(caveats))

    @property
    def _effects(self) -> dict[str, Any]:
        if not self.about["effects"]:
            raise SurvlabError(
                f"model={self.name} has no hazard ratios. cox and fine_gray have them, without "
                "screening and for under 200 terms."
            )
        return self.about["effects"]

    def _labelled(self, table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        if not self.origin.causes:
            table["cause"] = self.origin.cause
        for name in {"against", "at"} & {*columns}:
            table[name] = table[name].where(table[name] != "")
        table = table.reindex(columns=["cause", *columns])
        if sentence := gaps_sentence(self._effects):
            table.attrs["gaps"] = sentence
        return table
