"""Predict for each row of a table, with a model that `survlab fit` saved.

    survlab predict load=model.survlab input=new.csv 'times=[365,730]' output=predictions.csv
    survlab predict load=model.survlab input=new.xlsx plot=curves.png
    survlab predict load=model.survlab input=visits.csv times=730 history=true
    survlab predict load=model.survlab input=one.csv interval=true contributions=true plot=one.png

load           the saved model
input          a table with the model's columns, in any order
output         a .csv, .tsv, .xlsx or .parquet file (predictions.csv)
times          when to give survival and incidences, in the unit of training (the model's horizon)
horizon        where the restricted mean ends (the model's own, or the 80th percentile of its times)
given          the time already survived: a number or a column. times and horizon still count from 0
history        true follows each patient's start-stop rows (data.id, data.entry, data.time)
interval       true adds _low and _high: a 95% interval for cox, aft, flexible and kaplan_meier,
               or the range of the fits in auto or a bag
contributions  true adds what each column contributes to the risk at the horizon
extrapolate    true lets aft and flexible go past follow-up, and adds intervals and lifetime means
plot           a .png, .pdf or .svg file for the first rows' curves; contributions go beside it
data.id        the column to carry over (the one that training had)
data.strata    the column of strata (the one that training had)
data.arrays    a .npy file with an array for each row, if training had them

For columns coded in another way: data.recode, data.allow. For other rows or columns: data.where,
data.join. For an unusual file: data.sheet, data.encoding, data.decimal, data.missing.
For a model class of your own: import=my_models. docs/predictors.md has the rest.
"""

from collections.abc import Sequence
from pathlib import Path

from survlab.cli.options import (
    READING,
    as_flag,
    as_list,
    data_settings,
    import_own_modules,
    read_options,
)
from survlab.disk import check_output, check_replaceable, publishing
from survlab.errors import SurvlabError

_OPTIONS = {"load": ..., "input": ..., "output": "predictions.csv"} | READING
_OPTIONS |= dict.fromkeys(["times", "horizon", "given", "plot", "import"])
_OPTIONS |= dict.fromkeys(["history", "interval", "contributions", "extrapolate"], "false")
_OPTIONS |= dict.fromkeys(f"data.{n}" for n in ("strata", "entry", "time", "start", "end", "dates"))


def run(arguments: Sequence[str]) -> None:
    options = read_options(arguments, __doc__, _OPTIONS)
    from survlab.data.description import cause_warnings
    from survlab.predictor.contributions import Contributions
    from survlab.predictor.loading import load
    from survlab.tables.write import check_suffix, write_table

    inputs, output = [options["load"], options["input"]], Path(options["output"]).expanduser()
    check_output("output", output, inputs)
    check_suffix("output", output)
    if plot := options["plot"] and Path(options["plot"]).expanduser():
        check_output("plot", plot, inputs)
        if plot.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise SurvlabError(f"plot={plot} must end in .png, .pdf or .svg.")
    history, has_interval, explains = (
        as_flag(name, options[name]) for name in ("history", "interval", "contributions")
    )
    waterfall = plot.with_stem(f"{plot.stem}_contributions") if plot and explains else None
    if waterfall:
        check_output("plot", waterfall, inputs)
    check_replaceable(filter(None, [output, plot, waterfall]))
    import_own_modules(options["import"])
    extrapolates = as_flag("extrapolate", options["extrapolate"])
    predictor = load(options["load"]).reaching(extrapolates, history)
    has_interval |= extrapolates
    times, horizon, given = as_list(options["times"]), options["horizon"], options["given"]
    question = predictor.question(times, horizon, given, history, needs_time=has_interval)
    interval = predictor.interval(history) if has_interval else None
    new = predictor.read(options["input"], data_settings(options), given, history)
    contributions = Contributions.of(predictor, new, question.horizon) if explains else None
    result = predictor.tabulate(new, question, interval, contributions)
    median = "cause_specific_median" if predictor.cause else "median"

    with publishing(output.parent) as folder:
        write_table(result, folder / output.name, {median: "not reached"})
    print(f"{len(result):,} predictions are in {output}.")
    if interval:
        print(interval.meaning)
    if extrapolates:
        print(
            f"Nothing was observed past time {predictor.observed_until:g}. Values there rest on "
            "the model's form alone: compare several, as `survlab extrapolate` does."
        )
    if plot:
        from survlab.report.figures.predicted_curves import plot_curves

        with publishing(plot.parent) as folder:
            plot_curves(predictor, new, folder / plot.name, interval, question)
        print(f"The curves are in {plot}.")
    if waterfall and contributions:
        from survlab.report.figures.waterfall import plot_contributions

        with publishing(waterfall.parent) as folder:
            path = folder / waterfall.name
            plot_contributions(predictor, new, contributions, question.horizon, path)
        print(f"The contributions are drawn in {waterfall}.")
    for warning in cause_warnings(predictor.cause):
        print(warning)
