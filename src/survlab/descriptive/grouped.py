"""A cohort in its groups, as `describe` and `extrapolate` both start from it."""

from collections.abc import Iterator

from survlab.data.cohort import Source
from survlab.data.description import cause_warnings
from survlab.data.follow_up.rows import Followed
from survlab.descriptive.groups import read_groups
from survlab.descriptive.question import Question


class Grouped:
    """`notes` has a sentence for each number that is missing or needs care."""

    def __init__(self, source: Source, question: Question) -> None:
        self.name, self.question = source.name, question
        self.cohort, grouping = read_groups(source, question.by)
        self.whole = Followed.of(self.cohort, question.given)
        self.by = grouping.column if grouping else None
        self.groups, notes = grouping.part(self.whole) if grouping else ({}, [])
        self.everyone = "(all)" if "all" in self.groups else "all"
        self.parts = {self.everyone: self.whole, **self.groups}
        origin = self.cohort.origin
        self.notes = [*origin.notes, *cause_warnings(origin.cause), *notes, *self._of_rows()]

    @property
    def groups_overlap(self) -> bool:
        return sum(rows.patients for rows in self.groups.values()) > self.whole.patients

    def _of_rows(self) -> Iterator[str]:
        whole = self.whole
        if whole.origin:
            yield (
                f"All is conditional on no event up to time {whole.origin:g}, which leaves "
                f"{len(whole):,} of {len(self.cohort):,} rows. Means count from there."
            )
        if whole.is_start_stop and self.cohort.event[self.cohort.spells.steps()[0]].any():
            yield (
                "Some patients are followed on after an event. The curves then use the rate of "
                "all events, and are not the chance of a first one."
            )
        if self.groups_overlap:
            yield (
                f"Some patients have rows in several groups of '{self.by}', and count in each. "
                "A group's follow-up is the time spent in it."
            )
