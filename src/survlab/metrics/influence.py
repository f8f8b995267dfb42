"""Influence functions of the scores at a horizon: what each row adds to a score's error, (n,).

They are for a stack of one with no padding. Summed within patients, their norm is the standard
error. All but those of C allow for G having been estimated from the same rows (Blanche et al.,
2013), as R's riskRegression does.
"""

import numpy as np

from survlab.arrays import Floats, Ints
from survlab.metrics.concordance import Pairs
from survlab.metrics.observed import Observed
from survlab.regression.at_risk import AtRisk


def by_patient(influence: Floats, patient: Ints) -> Floats:
    """Sums over each patient's rows: (n,) gives (patients,), and (n, p) gives (patients, p)."""
    sums = np.zeros((patient.max() + 1, *influence.shape[1:]))
    np.add.at(sums, patient, influence)
    return sums


def of_brier(survival: Floats, observed: Observed) -> Floats:
    return _of_mean(_squared_errors(survival, observed), observed)


def of_ipa(survival: Floats, observed: Observed) -> Floats:
    """The Brier score to beat is F·(1 - F), where F is the observed risk."""
    cases, _ = _cases_and_controls(observed)
    errors, risk = _squared_errors(survival, observed), cases.sum()
    null, of_null = risk * (1 - risk), (1 - 2 * risk) * _of_mean(cases, observed)
    return (errors.sum() / null * of_null - _of_mean(errors, observed)) / null


def of_observed_expected(survival: Floats, observed: Observed) -> Floats:
    cases, _ = _cases_and_controls(observed)
    share = observed.weight[0] / observed.total_weight[0]
    expected = share @ (1 - survival)
    of_expected = share * (1 - survival - expected)
    return (_of_mean(cases, observed) - cases.sum() / expected * of_expected) / expected


def of_auc(survival: Floats, observed: Observed) -> Floats:
    cases, controls = (weight / weight.sum() for weight in _cases_and_controls(observed))
    wins, losses = _share_below(-survival, controls), _share_below(survival, cases)
    area = cases @ wins
    direct = cases * (wins - area) + controls * (losses - area)
    return direct + _through_censoring(direct, observed)


def of_concordance(risk: Floats, observed: Observed, is_uno: bool) -> Floats:
    """The infinitesimal jackknife, with G taken as known, as in R's `concordance`."""
    inverse = observed.uncensoring if is_uno else np.ones(observed.time.shape)
    leading = observed.event * observed.compared * inverse
    competing = Pairs.with_competing(risk[None], observed, observed.weight * inverse)
    as_case = Pairs.count(risk[None], observed).plus(competing, inverse)
    nobody = np.zeros(leading.shape)
    later = Pairs.as_partners(risk[None], observed, leading * inverse, nobody)
    as_partner = Pairs.as_partners(risk[None], observed, nobody, leading).plus(later, inverse)
    c = as_case.share_concordant(leading)
    direct = leading * (as_case.concordant - c * as_case.comparable)
    direct += observed.weight * (as_partner.concordant - c * as_partner.comparable)
    return direct[0] / (leading * as_case.comparable).sum()


def _cases_and_controls(observed: Observed) -> tuple[Floats, Floats]:
    """Each row's weight as either, over the total weight."""
    has_ended = observed.time <= observed.grid[:, -1:]
    surviving = observed.weight * observed.survivor_weight[:, -1:]
    controls = np.where(has_ended, observed.competing_weight, surviving)
    total = observed.total_weight[0]
    return (observed.event_weight * has_ended)[0] / total, controls[0] / total


def _squared_errors(survival: Floats, observed: Observed) -> Floats:
    cases, controls = _cases_and_controls(observed)
    return cases * np.square(survival) + controls * np.square(1 - survival)


def _share_below(values: Floats, weight: Floats) -> Floats:
    """For each row, the weight of the rows with a lower value, and half of those that tie."""
    _, rank = np.unique(values, return_inverse=True)
    tied = np.bincount(rank, weight)
    return (tied.cumsum() - tied / 2)[rank]


def _of_mean(parts: Floats, observed: Observed) -> Floats:
    """Of Σ `parts`, each of which has its row's weight over the total, and 1/G."""
    share = observed.weight[0] / observed.total_weight[0]
    return parts - share * parts.sum() + _through_censoring(parts, observed)


def _through_censoring(parts: Floats, observed: Observed) -> Floats:
    """∫ q(u) / Y(u) dM(u) up to the horizon, for a sum of `parts` that each have a factor 1/G.

    M is the row's censoring martingale, Y(u) the weight at risk of censoring, and q(u) the sum of
    the parts of the rows that outlast u. As in R, an event at u is in Y(u) but not in q(u).
    """
    time, weight, ended = observed.time[0], observed.weight[0], observed.recorded.event[0]
    is_censored = ~ended & (time <= observed.grid[0, -1])
    if not is_censored.any():
        return np.zeros(len(time))
    at_risk = AtRisk(time, is_censored)
    outlasting = AtRisk(np.where(ended, np.nextafter(time, 0), time), is_censored).sums(parts)
    effect = outlasting / at_risk.sums(weight)
    martingale = -at_risk.exposure(effect * at_risk.hazards(is_censored, weight))
    martingale[is_censored] += effect[at_risk.stop[is_censored] - 1]
    return weight * martingale
