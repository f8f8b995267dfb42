"""Which tests between groups suit a cohort, and their results."""

from collections.abc import Mapping

import numpy as np

from survlab.data.cohort import Cohort
from survlab.data.follow_up.rows import Followed
from survlab.errors import SurvlabError
from survlab.metrics.gray import gray_test
from survlab.metrics.logrank import GroupTest, logrank_test

FEWEST_EVENTS = 5  # for a normal or chi-squared approximation

type Tests = dict[tuple[str | None, str], GroupTest]  # by cause (None for any) and quantity


def compare_groups(cohort: Cohort, groups: Mapping[str, Followed]) -> tuple[Tests, list[str]]:
    """The tests, and a sentence for each that cannot be made.

    With strata, `logrank` and `gray` are stratified, and each has an `_unstratified` twin.
    """
    if not groups:
        return {}, []
    parts = [*groups.values()]
    group = np.repeat(np.arange(len(parts)), [len(rows) for rows in parts])
    position = np.concatenate([rows.position for rows in parts])
    entry = np.concatenate([rows.entry for rows in parts])
    time, cause = cohort.time[position], cohort.cause[position]
    weight = None if cohort.weight is None else cohort.weight[position]
    patient = cohort.patient[position] if parts[0].is_robust else None
    strata = {"": None if cohort.stratum is None else cohort.stratum[position]}
    if cohort.stratum is not None:
        strata["_unstratified"] = None

    tests: Tests = {}
    notes = []
    suits_gray = not parts[0].is_robust and not np.ptp(entry)
    if cohort.origin.causes and not suits_gray:
        notes.append(
            "Gray's test is left out: it needs independent, unweighted rows that all enter at "
            "once. Each cause's log-rank test compares its hazard, and not its incidence."
        )
    for k, name in enumerate([None, *cohort.origin.causes]):
        event, of_cause = (cause == k, f" of '{name}'") if k else (cause > 0, "")
        if event.sum() < FEWEST_EVENTS:
            notes.append(f"Under {FEWEST_EVENTS} events{of_cause} are too few to test the groups.")
            continue
        for ending, stratum in strata.items():
            try:
                if k and suits_gray:
                    competing = (cause > 0) & ~event
                    tests[name, f"gray{ending}"] = gray_test(time, event, competing, group, stratum)
                tests[name, f"logrank{ending}"] = logrank_test(
                    time, event, group, entry=entry, stratum=stratum, weight=weight, patient=patient
                )
            except SurvlabError:
                within = "" if stratum is None else " in one stratum"
                notes.append(f"No test: no event{of_cause} has two groups at risk{within}.")
    return tests, notes
