"""What is reported of a regression: its ratios, tests and curves, as plain data to be stored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import chdtrc, stdtrit

from survlab.arrays import Bools, Floats, Ints
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.comparisons import Comparisons
from survlab.models.linear.completed import Completed
from survlab.models.linear.gaps import TakesGaps, needs_robust_errors
from survlab.models.linear.naming import NamedTerms
from survlab.models.linear.over_time import proportionality, schoenfeld
from survlab.models.linear.unpenalised import Regression, design_coefficients
from survlab.models.scorers import Scorer
from survlab.regression.likelihood import RiskSets
from survlab.regression.newton import fit_cox
from survlab.regression.pooling import Estimates
from survlab.regression.sandwich import robust_covariance

Kind = Literal["hazard", "cause-specific", "subdistribution"]


def effects(
    train: TrainingRows,
    model: TakesGaps,
    risk_sets_of: Callable[[TrainingRows], list[RiskSets]],
    kind: Kind,
    known: Sequence[Scorer | None] = (),
) -> dict[str, Any] | None:
    """Log hazard ratios per unit with their errors, and the tests of terms and of proportionality.

    Errors are robust for Fine-Gray, for weighted rows, and if a patient has several rows. The
    causes' likelihoods are separate factors, so their tests add up to one for all. Fine and
    Gray's is no true likelihood, and has no test. Screened columns were picked for their effects,
    so they get no intervals at all. `known` has each cause's fit to these rows, if there is one.
    """
    if not (completed := Completed.of(train, model)):
        return None
    cohort, named, has_test = train.cohort, completed.named, kind != "subdistribution"
    is_robust = not has_test or needs_robust_errors(cohort)
    causes = [_Fits(named, risk_sets, is_robust) for risk_sets in risk_sets_of(named.train)]
    known = known if completed.is_as_fitted else ()
    for x in completed.designs():
        for k, fits in enumerate(causes):
            fits.add(x, design_coefficients(known[k], train) if known else None)

    names = cohort.origin.causes or [None]
    sound = {k: fits for k, fits in enumerate(causes) if fits.is_sound.any()}
    if not sound:
        return None
    parts = {names[k]: _describe(fits, k, has_test) for k, fits in sound.items()}
    overall = {name: part.pop("overall") for name, part in parts.items()}
    statistic, size = np.sum([*overall.values()], axis=0)
    return by_cause(parts) | {
        "ph_p": float(chdtrc(size, statistic)) if has_test else None,
        "ph_p_by_cause": {
            name: float(chdtrc(size, statistic))
            for name, (statistic, size) in overall.items()
            if name and has_test
        },
        "robust": is_robust,
        "kind": kind,
        "gaps": completed.gaps(len(causes[0].coefficients)),
    }


@dataclass(eq=False)
class Pooled:
    """One cause's coefficients, summed up over the completed tables. A subclass adds each fit."""

    named: NamedTerms

    def __post_init__(self) -> None:
        size = len(self.named.terms)
        self.coefficients: list[Floats] = []
        self.covariances, self.is_sound = np.zeros((size, size)), np.ones(size, bool)
        # Of the first fit: its design, the columns that others determine, and its events.
        self.x: Floats
        self.left_out: Ints
        self.events: int

    @property
    def estimates(self) -> Estimates:
        freedom = max(self.events - int(self.is_sound.sum()), 1)
        each = np.array(self.coefficients)
        return Estimates(each, self.covariances / len(each), freedom)

    def can_tell(self, contrasts: Floats) -> Bools:
        """Whether each (c, q) rests on no unbounded term, nor on levels that no row combines."""
        x, left_out = self.x - self.x.mean(axis=0), self.left_out
        doubts = np.eye(x.shape[1])
        if len(left_out):  # a left-out column, less the others that determine it
            kept = np.delete(np.arange(x.shape[1]), left_out)
            doubts[np.ix_(kept, left_out)] = -np.linalg.lstsq(x[:, kept], x[:, left_out])[0]
        return (np.abs(contrasts @ doubts[:, ~self.is_sound]) < 1e-5).all(axis=1)


@dataclass(eq=False)
class _Fits(Pooled):
    """By a partial likelihood. The first is kept whole, for its residuals."""

    risk_sets: RiskSets
    is_robust: bool

    def add(self, x: Floats, start: Floats | None) -> None:
        if self.coefficients and not self.first.is_unbounded.any():
            start = self.coefficients[0]
        regression = Regression(self.named, self.risk_sets, x, fit_cox(x, self.risk_sets, start))
        if not self.coefficients:
            self.first: Regression = regression
            self.x, self.left_out, self.events = (
                x,
                regression.fit.left_out,
                len(self.risk_sets.rows),
            )
        self.coefficients.append(regression.fit.coefficients)
        self.is_sound &= (kept := regression.is_sound)
        if not kept.any():
            return
        train, fitted = self.named.train, regression.at_maximum
        if self.is_robust:
            covariance = robust_covariance(x[:, kept], fitted, train.cohort.patient[train.rows])
        else:  # an unbounded coefficient is no known constant, so it stays in the information
            used = np.isfinite(regression.fit.standard_errors)
            information = fitted.information(x[:, used] - x[:, used].mean(axis=0))
            covariance = np.linalg.pinv(information, hermitian=True)[np.ix_(kept[used], kept[used])]
        self.covariances[np.ix_(kept, kept)] += covariance


def tables_of(
    fits: Pooled, ph_p: Floats | float = np.nan, tested_ph_p: Sequence[float] = ()
) -> dict[str, list[dict[str, Any]]]:
    """As lists of rows, with any p-values of proportionality: of each term, and of each test."""
    tested = _sound_tests(fits)
    tests = [
        dict(zip(("chi_squared", "p"), fits.estimates.test(columns), strict=True))
        | {"term": name, "df": int(columns.sum()), "ph_p": p}
        for (name, columns), p in zip(
            tested.items(), tested_ph_p or [np.nan] * len(tested), strict=True
        )
    ]
    return {
        "terms": _terms(fits, ph_p),
        "tests": tests,
        "comparisons": [*_comparisons(fits)],
        "curves": [*_curves(fits)],
    }


def _describe(fits: _Fits, cause: int, has_test: bool) -> dict[str, Any]:
    """Its tables; and the `overall` test's statistic and degrees of freedom."""
    sound = fits.is_sound
    if not has_test:
        return tables_of(fits) | {"schoenfeld": [], "overall": (np.nan, sound.sum())}
    tested = [*_sound_tests(fits).values()]
    ph_p, tested_ph_p, overall = proportionality(fits.first, sound, tested, cause)
    return tables_of(fits, ph_p, tested_ph_p) | {
        "schoenfeld": schoenfeld(fits.first, sound, ph_p),
        "overall": (overall, sound.sum()),
    }


def _sound_tests(fits: Pooled) -> dict[str, Bools]:
    tested = {name: columns & fits.is_sound for name, columns in _tested(fits.named)}
    return {name: columns for name, columns in tested.items() if columns.any()}


def _terms(fits: Pooled, ph_p: Floats | float) -> list[dict[str, Any]]:
    """In raw units. `per` is missing where a coefficient is no log ratio by itself."""
    named, (matrix, _) = fits.named, fits.named.in_raw_units
    coefficient, error, freedom = fits.estimates.of(matrix)
    left, right = named.units[named.parts.T]
    is_ratio = named.is_plain | (named.is_product & ~named.is_splined)
    deviation = np.append(named.train.preprocessor.deviation, np.full(len(named.owner), np.nan))
    table = pd.DataFrame(
        {
            "term": named.names,
            "against": named.against,
            "sd": np.where(named.is_plain, deviation[named.parts[:, 0]], np.nan),
            "coefficient": coefficient,
            "error": error,
            "freedom": _finite(freedom),
            "per": np.where(is_ratio, np.where(named.is_product, left * right, left), np.nan),
            "is_product": named.is_product,
            "ph_p": np.where(named.is_plain, ph_p, np.nan),
        }
    )
    is_told = fits.is_sound if named.terms.is_plain else named.is_plain | fits.can_tell(matrix)
    return table[fits.is_sound & is_told].to_dict("records")


def _tested(named: NamedTerms) -> Iterator[tuple[str, Bools]]:
    """A main effect within an interaction depends on the coding, so it is not tested alone."""
    for name, columns in named.whole_terms.items():
        feature = named.parts[columns.argmax(), 0]
        involved = named.involves(named.owner[feature])
        if named.is_product[columns].any():
            yield name, columns
        elif named.is_product[involved].any():
            yield f"{name}, with its interactions", involved
        else:
            yield name, columns
        if not named.is_product[columns].any() and feature in named.terms.knots:
            yield f"{name}, non-linear part", named.curves_in(feature)


def _comparisons(fits: Pooled) -> Iterator[dict[str, Any]]:
    ratios = [*Comparisons(fits.named).ratios()]
    if not ratios:
        return
    contrasts = np.array([ratio.contrast for ratio in ratios])
    coefficient, error, freedom = fits.estimates.of(contrasts)
    for k in np.flatnonzero(fits.can_tell(contrasts)):
        yield {name: getattr(ratios[k], name) for name in ("term", "against", "at", "per")} | {
            "coefficient": coefficient[k],
            "error": error[k],
            "freedom": _finite(freedom)[k],
        }


def _curves(fits: Pooled) -> Iterator[dict[str, Any]]:
    """Log ratios, with the half-widths of their 95% intervals."""
    for curve in Comparisons(fits.named).curves():
        if fits.can_tell(curve.contrasts).all():
            log_ratio, error, freedom = fits.estimates.of(curve.contrasts)
            yield {name: getattr(curve, name) for name in ("title", "label", "along")} | {
                "values": curve.values.tolist(),
                "log_ratio": log_ratio.tolist(),
                "margin": (stdtrit(freedom, 0.975) * error).tolist(),
            }


def _finite(freedom: Floats) -> Floats:
    return np.where(np.isinf(freedom), np.nan, freedom)


def by_cause(parts: dict[str | None, dict[str, Any]]) -> dict[str, Any]:
    """The causes' rows of each table as one table, by column."""
    labelled = [({"cause": name} if name else {}, part) for name, part in parts.items()]
    return {
        key: pd.DataFrame([cause | row for cause, part in labelled for row in part[key]]).to_dict(
            "list"
        )
        for key in labelled[0][1]
    }
