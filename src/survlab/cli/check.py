"""What `survlab fit` does once the model is saved: measure its settings on held-out rows."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

from survlab.data.cohort import Cohort
from survlab.data.splits import Holdout, KFold
from survlab.jobs.progress import fit_progress
from survlab.jobs.worker import PlannedJob, Worker
from survlab.predictor.predictor import Predictor
from survlab.report.pages.model import write_fit_page
from survlab.results.store import Record
from survlab.results.tracking.tracker import Tracker
from survlab.terminal import wrapped
from survlab.training.job import Job

log = logging.getLogger(__name__)

_MOST_ROWS_CROSS_VALIDATED = 20_000  # with more, one split is precise enough


def check_and_report(
    job: Job, predictor: Predictor, cohort: Cohort, stem: Path, command: str
) -> None:
    """A cohort too small for it gets no page, which is no failure: the model is saved."""
    interpolators = {predictor.interp: predictor.interpolator}
    job = replace(job.suited_to(cohort), seeds=1).with_training(ckpt_path=None)
    settings = predictor.about["settings"]
    if not job.split_by:
        is_small = len(cohort) <= _MOST_ROWS_CROSS_VALIDATED
        job = replace(job, splitter=KFold() if is_small else Holdout(val=0.05))
        settings = {k: v for k, v in settings.items() if not k.startswith("split")}
        settings["split"] = f"{KFold().folds} folds" if is_small else "holdout"
    if not job.training.callbacks:  # one may monitor another interpolator's score
        job = job.with_training(interpolators=interpolators)
    splits = len(job.splitter.replicas(1))
    planned = PlannedJob(
        "", job, Record(settings, splits, [*job.interpolators], [*job.metrics]), len(cohort)
    )
    planned = replace(planned, effects=predictor.about["effects"])
    with tempfile.TemporaryDirectory() as name:
        with fit_progress() as progress:
            failures = Worker(Path(name), Path(name), "", Tracker(), command).run(
                [planned], progress
            )
        if failures:
            log.warning("It could not be cross-validated: %s", failures[0].cause)
        else:
            print(wrapped(write_fit_page(predictor, Path(name), stem)))
            print(f"The page is {stem}.html")
