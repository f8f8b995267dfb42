"""Describe a cohort and compare its groups: a baseline table, curves, medians and tests.

    survlab describe data=gbsg2 by=horTh 'times=[365,1825]'
    survlab describe input=trial.xlsx data.time=months data.event=died by=arm horizon=60

input    your table; short for data=file data.path=...
by       a column of groups
times    when to give survival, or each cause's incidence (round times, or the horizon)
horizon  where restricted means end (the last of the times)
given    start the curves at this time, among those who have had no event by then
out      the folder for the page, its tables and its figures (runs)

landmark and the settings under `data.` are those of `survlab train`. data.strata stratifies the
tests, data.features chooses the baseline table's columns, and data.reference the group that the
others are compared with. docs/describe.md has the rest.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survlab.cli.options import as_list, exit_on_help, read_options
from survlab.disk import check_writable
from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.terminal import in_parts, wrapped

if TYPE_CHECKING:
    from survlab.data.cohort import Source
    from survlab.report.descriptive_tables import TextTable

_OPTIONS: dict[str, Any] = {"input": None, "out": "runs"}
_OPTIONS |= dict.fromkeys(["by", "times", "horizon", "given", "data", "landmark"])


def run(arguments: Sequence[str]) -> None:
    exit_on_help(arguments, __doc__, ["data"])
    of_data = [text for text in arguments if text.lstrip("+").startswith("data.")]
    options = read_options([text for text in arguments if text not in of_data], __doc__, _OPTIONS)
    if bool(options["input"]) == bool(options["data"]):
        raise SurvlabError("Name the data once: input=cohort.csv, or a dataset like data=gbsg2.")
    from survlab.descriptive.description import Description
    from survlab.descriptive.question import Question
    from survlab.report.descriptive_tables import baseline_table, outcome_tables
    from survlab.report.pages.description import cohort_sentences, write_description_page

    folder = Path(options["out"]).expanduser() / "report"
    check_writable(folder, f"out={options['out']}")
    with reporting_bad_settings(""):
        asked = {name: options[name] for name in ("by", "horizon", "given")}
        question = Question(times=as_list(options["times"]), **asked)  # type: ignore[arg-type]
    description = Description(_source(options, of_data), question)
    tables = [baseline_table(description)]
    tables += [
        table for cause in description.causes for table in outcome_tables(description, cause)
    ]
    blocks = [wrapped(*cohort_sentences(description)), *map(_as_text, tables)]
    print(*filter(None, [*blocks, wrapped(*description.notes)]), sep="\n\n", end="\n\n", flush=True)
    command = shlex.join(["survlab", "describe", *arguments])
    print(f"The page is {write_description_page(description, folder, command)}")


def _source(options: dict[str, Any], of_data: list[str]) -> Source:
    from survlab.jobs.configs import compose_job
    from survlab.jobs.overrides import as_override, with_quotes
    from survlab.jobs.sources import build_source

    chosen = [as_override("data", options["data"] or "file")]
    if options["input"]:
        if any(text.startswith("data.path=") for text in of_data):
            raise SurvlabError("input and data.path are the same setting. Give one.")
        chosen.append(as_override("data.path", options["input"]))
    config = compose_job([*chosen, *map(with_quotes, of_data)])
    return build_source(config, options["landmark"])


def _as_text(table: TextTable) -> str:
    parts = in_parts([[*table.cells.columns], *table.cells.to_numpy().tolist()])
    return "\n".join(filter(None, [wrapped(table.title), parts, wrapped(*table.notes)]))
