"""Hazard ratios as a table, from a regression's coefficients and their errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri


def hazard_ratios(effects: Mapping[str, Any]) -> pd.DataFrame:
    """A model's stored terms, with each one's ratio per unit, Wald's 95% interval and p-value."""
    terms = pd.DataFrame(effects["terms"])
    log_ratio, margin = terms["coefficient"], ndtri(0.975) * terms["error"]
    with np.errstate(over="ignore"):
        return terms.assign(
            per=1.0,
            hazard_ratio=np.exp(log_ratio),
            low=np.exp(log_ratio - margin),
            high=np.exp(log_ratio + margin),
            p=2 * ndtr(-np.abs(log_ratio / terms["error"])),
        )
