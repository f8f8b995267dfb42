"""Hazard ratios as a table, from a regression's coefficients and their errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit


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
    terms = pd.DataFrame(effects[part])
    if "per" not in terms:  # stored by an earlier release
        terms["per"] = [round_unit(sd, is_whole=True) for sd in terms["sd"].astype(float)]
    per = terms["per"].astype(float)
    freedom = terms["freedom"].astype(float).fillna(np.inf) if "freedom" in terms else np.inf
    log_ratio, error = terms["coefficient"] * per, terms["error"] * per
    margin = stdtrit(freedom, 0.975) * error
    with np.errstate(over="ignore"):
        return terms.assign(
            per=per,
            hazard_ratio=np.exp(log_ratio),
            low=np.exp(log_ratio - margin),
            high=np.exp(log_ratio + margin),
            p=2 * stdtr(freedom, -np.abs(log_ratio / error)),
        )
