"""Describe a cohort and compare its groups: a baseline table, curves, medians and tests.

    survlab describe data=gbsg2 by=horTh 'times=[365,1825]'
    survlab describe input=trial.xlsx data.time=months data.event=died by=arm horizon=60

input    your table; short for data=file data.path=...
by       a column of groups
times    when to give survival, or each cause's incidence (the horizon, or else round times)
horizon  where restricted means end (the last of the times)
given    start the curves at this time, among those who have had no event by then
out      the folder for the page, its tables and its figures (runs)

landmark and the settings under `data.` are those of `survlab train`. data.strata stratifies the
tests, data.features chooses the baseline table's columns, and data.reference the group that the
others are compared with. docs/describe.md has the rest.
"""

import shlex
from collections.abc import Sequence

from survlab.cli.grouped import as_text, read_request
from survlab.terminal import wrapped


def run(arguments: Sequence[str]) -> None:
    source, question, folder = read_request(arguments, __doc__)
    from survlab.descriptive.description import Description
    from survlab.report.descriptive_tables import baseline_table, outcome_tables
    from survlab.report.pages.description import cohort_sentences, write_description_page

    description = Description(source, question)
    tables = [baseline_table(description)]
    tables += [
        table for cause in description.causes for table in outcome_tables(description, cause)
    ]
    blocks = [wrapped(*cohort_sentences(description)), *map(as_text, tables)]
    print(*filter(None, [*blocks, wrapped(*description.notes)]), sep="\n\n", end="\n\n", flush=True)
    command = shlex.join(["survlab", "describe", *arguments])
    print(f"The page is {write_description_page(description, folder, command)}")
