"""Hazard ratios as a table, from a regression's coefficients and their errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

# By the stored kind of effect. A probit model's are no ratios, and are not exponentiated.
_MEASURES = {"time": "time_ratio", "odds": "odds_ratio", "probit": "probit_difference"}

_STORED = ["term", "against", "coefficient", "error", "per"]


def measure_of(effects: Mapping[str, Any]) -> str:
    """What a user's table calls the column that is `hazard_ratio` here."""
    return _MEASURES.get(effects.get("kind", ""), "hazard_ratio")


def round_unit(deviation: float, *, is_whole: bool) -> float:
    """The power of ten that a number's ratio is given for: near its standard `deviation`.

    It is 1 for a deviation from 0.2 to 5, and at least 1 for whole numbers.
    """
    if not deviation > 0 or (deviation < 5 and (is_whole or deviation >= 0.2)):
        return 1.0
    return float(10 ** np.floor(np.log10(deviation * (2 if deviation > 1 else 5))))


def hazard_ratios(effects: Mapping[str, Any], part: str = "terms") -> pd.DataFrame:
    """A model's stored terms, with each one's ratio per `per` units, 95% interval and p-value.

    A main effect within an interaction, and any piece of a spline, has none of the three.
    """
    terms = pd.DataFrame(effects[part] or {name: [] for name in _STORED})
    if "per" not in terms:  # stored by an earlier release
        terms["per"] = [round_unit(sd, is_whole=True) for sd in terms["sd"].astype(float)]
    per = terms["per"].astype(float)
    freedom = terms["freedom"].astype(float).fillna(np.inf) if "freedom" in terms else np.inf
    log_ratio, error = terms["coefficient"] * per, terms["error"] * per
    margin = stdtrit(freedom, 0.975) * error
    shown = np.positive if effects.get("kind") == "probit" else np.exp
    with np.errstate(over="ignore"):
        return terms.assign(
            per=per,
            hazard_ratio=shown(log_ratio),
            low=shown(log_ratio - margin),
            high=shown(log_ratio + margin),
            p=2 * stdtr(freedom, -np.abs(log_ratio / error)),
        )


def readable_ratios(effects: Mapping[str, Any]) -> pd.DataFrame:
    """Those of plain terms; of the other columns, `at` round values; and of products."""
    terms = hazard_ratios(effects).dropna(subset="per").assign(at="")
    if "is_product" not in terms:
        terms["is_product"] = False
    parts = [terms[~terms["is_product"]], terms[terms["is_product"]]]
    if effects.get("comparisons"):
        parts.insert(1, hazard_ratios(effects, "comparisons").assign(is_product=False))
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def term_tests(effects: Mapping[str, Any]) -> pd.DataFrame:
    """An earlier release stored none."""
    columns = ["cause", "term", "chi_squared", "df", "p", "ph_p"]
    return pd.DataFrame(effects.get("tests")).reindex(columns=columns)


def gaps_sentence(effects: Mapping[str, Any]) -> str | None:
    if not (gaps := effects.get("gaps")):
        return None
    ways = {
        "impute": (
            f"Ratios and tests pool {gaps['imputations']} imputations by Rubin's rules, and take "
            "gaps to be missing at random. The imputations read the outcome, so predictions never "
            "use them: the model's equation has other coefficients."
        ),
        "complete": (
            f"Ratios and tests are of the {gaps['rows'] - gaps['incomplete']:,} complete rows. "
            "Predictions use all rows: the model's equation has other coefficients."
        ),
        "fill": (
            "Each gap was filled in once, as for predictions, so the ratios may be biased and "
            "their intervals too narrow. model.gaps=complete leaves those rows out."
        ),
    }
    return f"Gaps are in {gaps['incomplete']:,} of {gaps['rows']:,} rows. {ways[gaps['way']]}"
