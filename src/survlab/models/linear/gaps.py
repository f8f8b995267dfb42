"""How hazard ratios allow for gaps in the features. Predictions never come this way."""

from dataclasses import replace
from typing import Literal

import numpy as np

from survlab.arrays import Bools
from survlab.data.cohort import Cohort
from survlab.data.encoding import GAP, Design, Preprocessor
from survlab.data.screening import Screen
from survlab.data.splits import DrawSplits
from survlab.data.training_rows import TrainingRows
from survlab.errors import SurvlabError
from survlab.models.linear.formula import TakesFormula

Gaps = Literal["impute", "complete", "fill"]


class TakesGaps(TakesFormula):
    """A regression whose hazard ratios have intervals."""

    gaps: Gaps | None = None

    def set_gaps(self, gaps: Gaps | None) -> None:
        if gaps:  # an object's attributes are in its hash
            self.gaps = gaps

    def way_with_gaps(self, cohort: Cohort) -> Gaps:
        return self.gaps or ("fill" if has_several_rows(cohort) else "impute")

    def check(self, cohort: Cohort, draw: DrawSplits, screen: Screen | None) -> None:
        super().check(cohort, draw, screen)
        if self.gaps and screen:
            raise SurvlabError("model.gaps would have no effect: screening gives no hazard ratios.")
        if self.gaps == "impute" and has_several_rows(cohort):
            raise SurvlabError(
                "model.gaps=impute needs one row for each patient. Use model.gaps=complete."
            )
        if self.gaps == "complete":
            is_complete = ~gaps_by_column(TrainingRows.of_all(cohort)).any(axis=0)
            if not np.isin(np.arange(cohort.causes) + 1, cohort.cause[is_complete]).all():
                raise SurvlabError(
                    f"model.gaps=complete leaves {is_complete.sum():,} rows, with too few events. "
                    "Drop the columns that have most gaps, or impute."
                )


def has_several_rows(cohort: Cohort) -> bool:
    return bool(np.bincount(cohort.patient).max() > 1)


def needs_robust_errors(cohort: Cohort) -> bool:
    return "weights" in cohort.traits or has_several_rows(cohort)


def _gap_levels(design: Design) -> Bools:
    """(q,). Beside a single other level, as of a ticked box, a gap is an answer."""
    return (design.levels == GAP) & (np.bincount(design.category)[design.category] > 2)


def gaps_by_column(train: TrainingRows) -> Bools:
    """(columns of the design, n). A column that gives no feature has none."""
    design = train.cohort.design
    is_gap = np.vstack([np.isnan(design.numbers), _gap_levels(design)[design.codes]])
    is_used = np.isin(np.arange(len(is_gap)), design.column[train.preprocessor.positions(design)])
    return is_gap[:, train.rows] & is_used[:, None]


def without_gap_levels(train: TrainingRows, kept: Bools | slice = slice(None)) -> TrainingRows:
    """The `kept` rows, encoded so that no category has a level for its gaps."""
    design, rows = train.cohort.design, train.rows[kept]
    cohort = replace(
        train.cohort, design=replace(design, is_filled_in=design.is_filled_in | _gap_levels(design))
    )
    return TrainingRows(cohort, rows, Preprocessor.fit(cohort.design, rows), None, train.seed)
