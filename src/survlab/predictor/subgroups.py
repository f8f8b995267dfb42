"""The subgroups of a validation cohort."""

import numpy as np

from survlab.arrays import Ints
from survlab.data.rare_levels import pooled
from survlab.errors import SurvlabError
from survlab.predictor.validation_cohort import ValidationCohort

EVERYONE, _NO_GROUP = "(all)", "(missing)"
_MOST_GROUPS = 30


def subgroups(read: ValidationCohort, by: str) -> dict[str, Ints]:
    """Each group's rows. Values that would identify a patient are pooled, and gaps are a group."""
    table, cohort = read.table, read.cohort
    column = table.find(str(by))
    if column in table.find_all([cohort.origin.outcome.event, *cohort.origin.outcome.ends]):
        raise SurvlabError(f"by={by} is part of the outcome, and no score holds in such groups.")
    labels = table.labels(column)
    if not 1 <= len(labels.levels) <= _MOST_GROUPS:
        raise SurvlabError(
            f"by={by} has {len(labels.levels):,} values, and can have 1 to {_MOST_GROUPS}. For a "
            "measurement, add a column of its bands."
        )
    if labels.is_one_of({EVERYONE, _NO_GROUP}).any():
        raise SurvlabError(f"by={by} has a value {EVERYONE} or {_NO_GROUP}. Use data.recode on it.")
    gaps, (labels, _) = labels.codes < 0, pooled(labels, cohort.patient)
    rest = _NO_GROUP if (gaps == (labels.codes < 0)).all() else "(missing or rare)"
    names = {labels.spelled(level): code for code, level in enumerate(labels.levels)}
    in_order = sorted(names, key=lambda name: int(name) if name.isdecimal() else np.inf)
    codes = {name: names[name] for name in in_order} | {rest: -1}
    groups = {name: np.flatnonzero(labels.codes == code) for name, code in codes.items()}
    return {name: rows for name, rows in groups.items() if len(rows)}
