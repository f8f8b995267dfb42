"""Score a saved model on another cohort, with 95% intervals; or test two against each other.

    survlab evaluate load=model.survlab input=external.csv
    survlab evaluate 'load=[auto.survlab,cox.survlab]' input=external.xlsx data.time=fu_days
    survlab evaluate risk=score input=external.csv horizon=5 data.time=years data.event=died

load         one saved model, or two
input        a table with the model's columns and an outcome, in the unit of the training data
horizon      the time at which risks are judged (the model's own); horizon=none turns it off
risk         a column of risks by the horizon, from 0 to 1: alone, beside a model, or two of them
cause        with competing risks, the cause that those risks are of
by           a column of subgroups, each of which is scored too
recalibrate  baseline or slope: fit these to the table, and write the new model to save=<file>
out          the folder for the page and its tables (runs)

The outcome columns are those of training, unless you give data.time (or data.start and data.end),
data.event, data.event_value, data.censor_value, data.causes (in training's order), data.strata,
data.entry or data.weights (none for no column). For columns coded in another way: data.recode,
data.allow. For a patient's several rows: data.id, data.repeated, data.where. For an unusual file:
data.join, data.sheet, data.encoding, data.decimal, data.dates, data.missing. To censor follow-up:
data.until. For a model with arrays: data.arrays. For a model class of your own: import=my_models.
docs/validation.md has the rest.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from survlab.cli.options import READING, as_list, data_settings, import_own_modules, read_options
from survlab.disk import report_folder
from survlab.errors import SurvlabError
from survlab.terminal import wrapped

_OPTIONS: dict[str, Any] = {"load": None, "input": ..., "out": "runs", "import": None} | READING
_OPTIONS |= dict.fromkeys(["horizon", "risk", "cause", "by", "recalibrate", "save"])
_OPTIONS |= dict.fromkeys(f"data.{name}" for name in ("time", "start", "end", "dates", "entry"))
_OPTIONS |= dict.fromkeys(f"data.{n}" for n in ("event", "event_value", "censor_value", "repeated"))
_OPTIONS |= dict.fromkeys(f"data.{name}" for name in ("causes", "weights", "strata", "until"))


def run(arguments: Sequence[str]) -> None:
    options = read_options(arguments, __doc__, _OPTIONS)
    paths, columns = _one_or_more(options["load"]), _one_or_more(options["risk"])
    _check(options, paths, columns)
    from survlab.cli.table import evaluation_tables
    from survlab.data.description import cause_warnings, outcome_summary
    from survlab.predictor.archive import check_save_path
    from survlab.predictor.evaluation import Evaluation
    from survlab.predictor.loading import load
    from survlab.predictor.recalibration import check_method, recalibrated
    from survlab.report.pages.evaluation import write_evaluation_page

    folder = report_folder(options["out"])
    if options["save"]:
        check_method(options["recalibrate"])
        check_save_path(Path(options["save"]).expanduser(), [options["input"], *paths])
    import_own_modules(options["import"])
    question = {name: options[name] for name in ("horizon", "by", "cause")}
    evaluation = Evaluation.of(
        [*map(load, paths), *columns], options["input"], data_settings(options), **question
    )
    cohort, table = evaluation.cohort, evaluation.table
    lines = [outcome_summary(cohort), *cause_warnings(cohort.origin.cause)]
    if evaluation.horizon:
        lines.append(f"The horizon is {evaluation.horizon:g}, and C, IBS and AUC end there.")
    print(wrapped(*lines), *evaluation_tables(table, evaluation.by), "", sep="\n\n", end="")
    if options["save"]:
        (old,), method = evaluation.predictors, options["recalibrate"]
        new = recalibrated(old, evaluation.read, method, evaluation.horizon)
        new.save(options["save"])
        print(wrapped(f"{new.about['recalibration']} It is saved as {options['save']}."))
        print("The scores above, and the page, are of the model as it was.")
    stems = [Path(path).stem for path in paths]
    stems += [re.sub(r"[^\w-]+", "_", column) for column in columns]
    name = "_".join(["evaluate", *stems, Path(options["input"]).stem])
    command = shlex.join(["survlab", "evaluate", *arguments])
    print(f"The page is {write_evaluation_page(evaluation, folder / name[:200], command)}")


def _one_or_more(text: str | None) -> list[str]:
    return [text] if text and Path(text).expanduser().is_file() else as_list(text)


def _check(options: dict[str, Any], paths: list[str], columns: list[str]) -> None:
    if not paths and not columns:
        raise SurvlabError("load needs a value: add load=..., or a column of risks as risk=...")
    if bool(options["recalibrate"]) != bool(options["save"]):
        raise SurvlabError("recalibrate and save go together: recalibrate=slope save=new.survlab")
    if options["save"] and len(paths) != 1:
        raise SurvlabError("recalibrate needs one saved model in load.")
