"""Fit parametric curves to each group, and follow them past the data: survival and its mean.

    survlab extrapolate data=gbsg2 by=horTh 'times=[1825,3650]' horizon=7300
    survlab extrapolate input=trial.xlsx data.time=months data.event=died by=arm horizon=240

input    your table; short for data=file data.path=...
by       a column of groups
times    when to give survival (the horizon, or round times to about three times the follow-up)
horizon  where restricted means end (the last of the times); lifetime means are given too
given    start the curves at this time, among those who have had no event by then
out      the folder for the page, its table and its figures (runs)

landmark and the settings under `data.` are those of `survlab describe`. For one patient's curve,
fit model=aft or model=flexible, and predict with extrapolate=true. docs/parametric.md has the rest.
"""

import shlex
from collections.abc import Sequence

from survlab.cli.grouped import as_text, read_request
from survlab.terminal import wrapped


def run(arguments: Sequence[str]) -> None:
    source, question, folder = read_request(arguments, __doc__)
    from survlab.descriptive.extrapolation import Extrapolation
    from survlab.report.extrapolation_tables import difference_tables, group_tables, verdicts
    from survlab.report.pages.description import cohort_sentences
    from survlab.report.pages.extrapolation import write_extrapolation_page

    result = Extrapolation(source, question)
    tables = [table for group in result.shown for table in group_tables(result, group)]
    tables += difference_tables(result)
    closing = wrapped(*verdicts(result), *result.notes)
    blocks = [wrapped(*cohort_sentences(result)), *map(as_text, tables), closing]
    print(*blocks, sep="\n\n", end="\n\n", flush=True)
    command = shlex.join(["survlab", "extrapolate", *arguments])
    print(f"The page is {write_extrapolation_page(result, folder, command)}")
