"""Score a saved model on another cohort, with 95% intervals; or test two against each other.

    survlab evaluate load=model.survlab input=external.csv
    survlab evaluate 'load=[auto.survlab,cox.survlab]' input=external.xlsx data.time=fu_days

load    one saved model, or two
input   a table with the model's columns and an outcome, in the unit of the training data
out     the folder for the page and its tables (runs)

The outcome columns are those of training, unless you give data.time (or data.start and data.end),
data.event, data.event_value, data.censor_value, data.causes (in training's order), data.strata,
data.entry or data.weights (none for no column). For columns coded in another way: data.recode,
data.allow. For a patient's several rows: data.id, data.repeated, data.where. For an unusual file:
data.join, data.sheet, data.encoding, data.decimal, data.dates, data.missing.
For a model class of your own: import=my_models.
"""

import shlex
from collections.abc import Sequence
from pathlib import Path

from survlab.cli.options import READING, as_list, data_settings, import_own_modules, read_options
from survlab.disk import check_writable

_OPTIONS = {"load": ..., "input": ..., "out": "runs", "import": None} | READING
_OPTIONS |= dict.fromkeys(f"data.{name}" for name in ("time", "start", "end", "dates", "entry"))
_OPTIONS |= dict.fromkeys(f"data.{n}" for n in ("event", "event_value", "censor_value", "repeated"))
_OPTIONS |= dict.fromkeys(f"data.{name}" for name in ("causes", "weights", "strata", "until"))


def run(arguments: Sequence[str]) -> None:
    options = read_options(arguments, __doc__, _OPTIONS)
    from survlab.cli.table import evaluation_table
    from survlab.data.description import cause_warnings, outcome_summary
    from survlab.predictor.evaluation import Evaluation
    from survlab.predictor.loading import load
    from survlab.report.pages.evaluation import write_evaluation_page

    folder = Path(options["out"]).expanduser() / "report"
    check_writable(folder, f"out={options['out']}")
    import_own_modules(options["import"])
    is_one = Path(options["load"]).expanduser().is_file()
    paths = [options["load"]] if is_one else as_list(options["load"])
    evaluation = Evaluation.of(
        [load(path) for path in paths], options["input"], data_settings(options)
    )
    cohort = evaluation.cohort
    print(
        outcome_summary(cohort),
        *cause_warnings(cohort.origin.cause),
        sep="\n",
        end="\n\n",
        flush=True,
    )
    print(evaluation_table(evaluation.table), end="\n\n", flush=True)
    name = "_".join(["evaluate", *(Path(path).stem for path in [*paths, options["input"]])])
    command = shlex.join(["survlab", "evaluate", *arguments])
    print(f"The page is {write_evaluation_page(evaluation, folder / name[:200], command)}")
