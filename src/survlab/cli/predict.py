"""Predict for each row of a table, with a model that `survlab fit` saved.

    survlab predict load=model.survlab input=new.csv 'times=[365,730]' output=predictions.csv
    survlab predict load=model.survlab input=new.xlsx plot=curves.png

load      the saved model
input     a CSV, TSV, Excel or Parquet file with the model's columns, in any order
output    a .csv, .tsv, .xlsx or .parquet file (predictions.csv)
times     when to give survival, in the unit of the training data
horizon   the end of the restricted mean (the 80th percentile of the training times)
plot      a .png, .pdf or .svg file, for the first rows' curves
data.id   the column to carry over (the one that training had)

For an unusual file: data.sheet, data.encoding, data.decimal, data.missing.
For a model class of your own: import=my_models.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from survlab.cli.options import READING, as_list, data_settings, import_own_modules, read_options
from survlab.disk import check_output
from survlab.errors import SurvlabError

_OPTIONS = {"load": ..., "input": ..., "output": "predictions.csv"} | READING
_OPTIONS |= dict.fromkeys(["times", "horizon", "plot", "import"])


def run(arguments: Sequence[str]) -> None:
    options = read_options(arguments, __doc__, _OPTIONS)
    from survlab.data.description import cause_warning
    from survlab.predictor.predictor import load
    from survlab.tables.write import check_suffix, write_table

    inputs, output = [options["load"], options["input"]], Path(options["output"]).expanduser()
    check_output("output", output, inputs)
    check_suffix("output", output)
    _check_holds_no_cohort(output)
    if plot := options["plot"] and Path(options["plot"]).expanduser():
        check_output("plot", plot, inputs)
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise SurvlabError(f"plot={plot} must end in .png, .pdf or .svg.")
    import_own_modules(options["import"])
    predictor, reading = load(options["load"]), data_settings(options)
    times = predictor.checked_times(as_list(options["times"]))
    features, ids = predictor.read(options["input"], reading)
    result = predictor.tabulate(features, ids, times, options["horizon"])

    write_table(result, output, {result.columns[-3]: "not reached"})
    print(f"{len(result):,} predictions are in {output}.")
    if plot:
        from survlab.report.predicted_curves import plot_curves

        plot_curves(predictor, features, ids, plot)
        print(f"The curves are in {plot}.")
    if predictor.cause:
        print(cause_warning(predictor.cause))


def _check_holds_no_cohort(output: Path) -> None:
    """Earlier predictions may be replaced, but a slip of the hand must not cost another table."""
    from survlab.tables.read import Reader

    if not output.exists() or not output.stat().st_size:
        return
    names: list[str] = []
    if output.suffix.lower() in (".csv", ".tsv"):  # no need to read a million rows
        with output.open(encoding="latin-1") as file:
            names = re.split(r'[",;\t\n]', file.readline(2**20))
    else:
        with suppress(SurvlabError):
            names = Reader().read(output, ["risk", "horizon"]).names
    if not {"risk", "horizon"} <= {*names}:
        raise SurvlabError(f"output={output} exists and is not predictions. Choose another name.")
