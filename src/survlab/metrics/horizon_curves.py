"""Calibration, the spread of risks and net benefit at a horizon, as aggregates to be drawn."""

from typing import Any

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.metrics.calibration import CalibrationCurve
from survlab.metrics.horizon import observed_risk
from survlab.metrics.influence import by_patient
from survlab.metrics.observed import Observed
from survlab.regression.normal import Z_95

FEWEST_EVENTS = 10  # patients with an event by the horizon, for a curve or a subgroup's scores
_FEWEST_TREATED = 10
_POINTS, _BINS = 50, 25


def horizon_curves(survival: Floats, observed: Observed, patient: Ints) -> dict[str, Any]:
    """As JSON, for the `survival` (n,) of a stack of one. With too few events there is no curve."""
    risk, events = 1 - survival, patients_with_event(observed, patient)
    found: dict[str, Any] = {"time": float(observed.grid[0, -1]), "events": events}
    if events < FEWEST_EVENTS:
        return found
    # Rounded, so that neither end is one patient's risk.
    least, most = (float(f"{end:.2g}") for end in np.quantile(risk, [0.01, 0.99]))
    top = min(1.0, float(f"{1.15 * max(most, observed_risk(observed)[0], 1e-6):.2g}"))
    shares, _ = np.histogram(risk.clip(0, top), _BINS, (0, top), weights=observed.weight[0])
    steps = 10 ** np.ceil(1.001 - np.log10(top))  # whole percents, or tenths of those
    thresholds = np.arange(1, min(top * steps + 1, 0.991 * steps)) / steps
    highest = np.zeros(patient.max() + 1)
    np.maximum.at(highest, patient, risk)
    treated = np.array([np.count_nonzero(highest > threshold) for threshold in thresholds])
    thresholds = thresholds[(treated >= _FEWEST_TREATED) | (treated[-1] == 0) & (treated == 0)]
    curves = _calibration(survival, observed, patient, np.linspace(least, most, _POINTS)) | {
        "shares": shares / shares.sum(),
        "thresholds": thresholds,
        "net_benefit": net_benefit(risk, observed, thresholds),
        "treat_all": _gain(observed_risk(observed)[0], thresholds),
    }
    return found | {"top": top} | {name: v.round(5).tolist() for name, v in curves.items()}


def patients_with_event(observed: Observed, patient: Ints) -> int:
    """Of this cause: by the horizon, if there is one."""
    return len(np.unique(patient[(observed.event & (observed.compared > 0))[0]]))


def net_benefit(risk: Floats, observed: Observed, thresholds: Floats) -> Floats:
    """s·(F - p) / (1 - p) at each threshold p, for the `risk` (n,) of a stack of one.

    s is the share of rows with a risk above p, and F their own incidence by the grid's end
    (Vickers et al., 2008).
    """
    outcomes, latest_first = observed.recorded.since_entry, observed.order[0, ::-1]
    gains = np.zeros(len(thresholds))
    for k, threshold in enumerate(thresholds):
        if len(rows := latest_first[risk[latest_first] > threshold]):
            treated = outcomes.only(rows[None])
            left = treated.aalen_johansen[observed.cause - 1].at(observed.grid[:, -1:]).item()
            gains[k] = treated.weight.sum() / observed.total_weight[0] * _gain(1 - left, threshold)
    return gains


def _gain(incidence: float, threshold: Floats) -> Floats:
    return (incidence - threshold) / (1 - threshold)


def _calibration(
    survival: Floats, observed: Observed, patient: Ints, risks: Floats
) -> dict[str, Floats]:
    """The observed risk at these predicted `risks`, its pointwise 95% band, and its gaps."""
    curve = CalibrationCurve(survival, observed.risk_sets_to_horizon[0])
    influence, terms = by_patient(curve.influence, patient), curve.terms(1 - risks)
    margin = Z_95 * np.sqrt(((terms @ (influence.T @ influence)) * terms).sum(axis=1))
    log_hazards = curve.log_hazard(1 - risks) + np.outer([0, -1, 1], margin)
    seen, low, high = -np.expm1(-np.exp(log_hazards.clip(max=50)))
    gaps = np.abs(curve.survival(survival) - survival)
    # E50, E90 and Emax. NumPy's usual quantile is R's, but it takes no weights.
    weighted = {"weights": observed.weight[0], "method": "inverted_cdf"}
    options: dict[str, Any] = weighted if np.ptp(observed.weight) else {}
    quantiles = np.quantile(gaps, [0.5, 0.9, 1], **options)
    return {"predicted": risks, "observed": seen, "low": low, "high": high, "gaps": quantiles}
