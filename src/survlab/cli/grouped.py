"""What `describe` and `extrapolate` share: their settings, and tables for the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survlab.cli.options import as_list, exit_on_help, read_options
from survlab.disk import report_folder
from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.terminal import in_parts, wrapped

if TYPE_CHECKING:
    from survlab.data.cohort import Source
    from survlab.descriptive.question import Question
    from survlab.report.descriptive_tables import TextTable

_OPTIONS: dict[str, Any] = {"input": None, "out": "runs"}
_OPTIONS |= dict.fromkeys(["by", "times", "horizon", "given", "data", "landmark"])


def read_request(arguments: Sequence[str], usage: str | None) -> tuple[Source, Question, Path]:
    """The data, what is asked of them, and the page's folder."""
    exit_on_help(arguments, usage, ["data"])
    of_data = [text for text in arguments if text.lstrip("+").startswith("data.")]
    options = read_options([text for text in arguments if text not in of_data], usage, _OPTIONS)
    if bool(options["input"]) == bool(options["data"]):
        raise SurvlabError("Name the data once: input=cohort.csv, or a dataset like data=gbsg2.")
    from survlab.descriptive.question import Question

    folder = report_folder(options["out"])
    with reporting_bad_settings(""):
        asked = {name: options[name] for name in ("by", "horizon", "given")}
        question = Question(times=as_list(options["times"]), **asked)  # type: ignore[arg-type]
    return _source(options, of_data), question, folder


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


def as_text(table: TextTable) -> str:
    parts = in_parts([[*table.cells.columns], *table.cells.to_numpy().tolist()])
    return "\n".join(filter(None, [wrapped(table.title), parts, wrapped(*table.notes)]))
