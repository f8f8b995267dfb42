"""The rows that a regression's ratios come from, with their gaps imputed, left out or filled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from survlab.arrays import Bools, Floats
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.gaps import Gaps, TakesGaps, gaps_by_column, without_gap_levels
from survlab.models.linear.imputation import imputed_tables
from survlab.models.linear.naming import NamedTerms

MOST_TERMS_DESCRIBED = 200


@dataclass(frozen=True, eq=False)
class Completed:
    named: NamedTerms
    is_gap: Bools  # (columns, n), before any row was left out
    way: Gaps | None  # None if there is no gap

    @classmethod
    def of(cls, train: TrainingRows, model: TakesGaps) -> Self | None:
        """None for no term or too many; and for screened ones, picked for their effects."""
        if train.screen or not 0 < train.preprocessor.width < MOST_TERMS_DESCRIBED:
            return None
        formula, is_gap = model.formula.with_knots_of(train), gaps_by_column(train)
        has_gap = is_gap.any(axis=0)
        way = model.way_with_gaps(train.cohort) if has_gap.any() else None
        if way in ("impute", "complete"):
            train = without_gap_levels(train, ~has_gap if way == "complete" else slice(None))
        named = NamedTerms(train, formula.terms(train, train.contrasts))
        if not 0 < len(named.terms) < min(len(train.rows), MOST_TERMS_DESCRIBED):
            return None
        return cls(named, is_gap, way)

    @property
    def is_as_fitted(self) -> bool:
        """Whether its one design is that of the model that predicts."""
        return self.way not in ("impute", "complete")

    def designs(self) -> Iterator[Floats]:
        """(n, q), for each imputation."""
        named = self.named
        is_imputed = self.way == "impute" and self.is_gap[named.owner].any()
        tables = imputed_tables(named, self.is_gap) if is_imputed else [named.train.x]
        return map(named.terms, tables)

    def gaps(self, imputations: int) -> dict[str, Any] | None:
        has_gap = self.is_gap.any(axis=0)
        counts = {
            "rows": len(has_gap),
            "incomplete": int(has_gap.sum()),
            "imputations": imputations,
        }
        return {"way": self.way, **counts} if self.way else None
