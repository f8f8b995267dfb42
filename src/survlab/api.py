"""`fit`, `train`, `describe` and `extrapolate`: the commands, for a DataFrame.

A keyword is the override of that name: `anchors=10`, or `drop=["notes"]` for `data.drop`.
A dotted one is a dict: `trainer={"max_epochs": 50}`. The model's own, like `model.trees`, need
no prefix: `trees=100`.
"""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pandas as pd

from survlab.data.cohort import Cohort, Source
from survlab.data.description import cause_warnings, cautions, listed
from survlab.data.outside_splits import load_with_column
from survlab.descriptive.description import Description
from survlab.descriptive.extrapolation import Extrapolation
from survlab.descriptive.question import Question
from survlab.disk import PathLike, check_writable, report_folder
from survlab.errors import SurvlabError, reporting_bad_settings, unknown_name
from survlab.jobs.fitting import build_fit_job, fit_to_all_rows
from survlab.jobs.keywords import OF_DATA, config_from, configs_from, source_from
from survlab.jobs.progress import SweepProgress
from survlab.jobs.targets import build
from survlab.predictor.predictor import Predictor
from survlab.results.statistics import commonest_notes
from survlab.results.store import Store
from survlab.results.tracking.tracker import Tracker
from survlab.tables.read import Rows
from survlab.training.job import Job, forget_data

log = logging.getLogger(__name__)

Model = Any  # a name, a SurvivalModel, or a scikit-survival-style estimator


def fit(
    frame: Rows,
    *,
    event: str,
    time: str | Sequence[str] | None = None,
    model: Model = "auto",
    config_dir: PathLike | None = None,
    **settings: Any,
) -> Predictor:
    """One model from all rows. Without `time`, give the date columns `start` and `end`."""
    source = source_from(frame, {"time": time, "event": event, **settings})
    config = config_from(model, settings, config_dir, source)
    job = build_fit_job(config, is_checked=False)
    cohort = load_with_column(source, job.split_by)
    log_cohort_warnings(source, cohort)
    try:
        predictor = fit_to_all_rows(config, job, cohort)
    finally:
        forget_data()
    if note := predictor.about["note"]:
        log.warning("%s.", note)
    return predictor


def train(
    frame: Rows,
    *,
    event: str,
    time: str | Sequence[str] | None = None,
    model: Model | Sequence[Model] = "deephit",
    out: PathLike | None = None,
    config_dir: PathLike | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Measure each model on the same splits, and give the table of `load_results`.

    Results are stored, for `survlab report`, only if `out` is given; W&B needs `logger="wandb"`.
    """
    # These import Lightning, which `fit` can do without for most models.
    from survlab.jobs.plan import plan, still_to_run
    from survlab.jobs.worker import Worker

    source = source_from(frame, {"time": time, "event": event, **settings})
    models = model if isinstance(model, list | tuple) else [model]
    configs = configs_from(models, {"logger": "none", **settings}, config_dir, source)
    if not configs:
        raise SurvlabError("model lists no model.")
    with ExitStack() as closing_up:
        closing_up.callback(forget_data)
        jobs, failures = plan(configs, [], log_cohort_warnings)
        tracker = build("logger", configs[0].values)
        if not out:
            _check_nothing_is_lost([planned.job for planned in jobs], tracker)
            tracker.use_own_folder()
        folder = Path(out or closing_up.enter_context(tempfile.TemporaryDirectory())).expanduser()
        closing_up.enter_context(closing(tracker))
        check_writable(folder, f"out={folder}")
        worker = Worker(folder, folder / "sweeps" / "python", "python", tracker)
        pending = still_to_run(jobs, worker)
        with SweepProgress(len(pending), lambda: worker.progress(pending)) as progress:
            failures += worker.run(pending, progress)
        if failures:
            name, cause = failures[0].name, failures[0].cause
            raise SurvlabError(cause if len(configs) == 1 else f"{name}: {cause}")
        results = Store(folder).read([planned.record for planned in jobs]).reset_index(drop=True)
    names = {planned.record.job: planned.name for planned in jobs}
    for job, note in commonest_notes(results).items():
        log.warning("%s: %s.", names[job], note)
    return results


def describe(
    frame: Rows,
    *,
    event: str,
    time: str | Sequence[str] | None = None,
    by: str | None = None,
    times: float | Sequence[float] | None = None,
    horizon: float | None = None,
    given: float | None = None,
    out: PathLike | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Survival, medians and restricted means in each group of `by`, and tests between the groups.

    With `out`, the page, the baseline table and the figures are written to `<out>/report`.
    """
    asked = {"by": by, "times": times, "horizon": horizon, "given": given}
    description = Description(*_request(frame, {"time": time, "event": event, **settings}, asked))
    for note in description.notes:
        log.warning("%s", note)
    if out:
        from survlab.report.pages.description import write_description_page  # imports matplotlib

        write_description_page(description, report_folder(out))
    return description.table


def extrapolate(
    frame: Rows,
    *,
    event: str,
    time: str | Sequence[str] | None = None,
    by: str | None = None,
    times: float | Sequence[float] | None = None,
    horizon: float | None = None,
    given: float | None = None,
    out: PathLike | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Parametric curves for each group of `by`: their fit, and survival and its mean at any time.

    With `out`, the page, the table and the figures are written to `<out>/report`.
    """
    asked = {"by": by, "times": times, "horizon": horizon, "given": given}
    result = Extrapolation(*_request(frame, {"time": time, "event": event, **settings}, asked))
    for note in result.notes:
        log.warning("%s", note)
    if out:
        from survlab.report.pages.extrapolation import write_extrapolation_page

        write_extrapolation_page(result, report_folder(out))
    return result.table


def _request(
    frame: Rows, settings: dict[str, Any], asked: dict[str, Any]
) -> tuple[Source, Question]:
    if unknown := settings.keys() - {"time", "event", *OF_DATA}:
        raise unknown_name("setting", min(unknown), [*OF_DATA, *asked])
    source = source_from(frame, settings)
    with reporting_bad_settings(""):
        return source, Question(**asked)


def log_cohort_warnings(source: Source, cohort: Cohort) -> None:
    """What the shell's summary would draw attention to."""
    left_out = cohort.origin.left_out.items()
    unasked = {name: why for name, why in left_out if "data." not in why and "split." not in why}
    for why in dict.fromkeys(unasked.values()):
        names = [name for name, reason in unasked.items() if reason == why]
        if names != [cohort.origin.identifier]:
            log.warning("Left out as %s: %s.", why, listed(names))
    for sentence in [*cautions(cohort), *cause_warnings(cohort.origin.cause)]:
        log.warning("%s", sentence)


def _check_nothing_is_lost(jobs: Sequence[Job], tracker: Tracker) -> None:
    """Without `out`, a job's files are written to a temporary folder."""
    from survlab.training.checkpoints import needs_out

    for job in jobs:
        asked = {
            "keep": job.keep,
            f"logger={tracker.kind}": tracker.needs_out,
            "checkpointing": needs_out(job.training),
        }
        if lost := [name for name, is_asked in asked.items() if is_asked]:
            raise SurvlabError(f"{lost[0]} writes files, so it needs a folder: add out=...")
