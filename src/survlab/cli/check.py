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
from survlab.training.job import Job

log = logging.getLogger(__name__)

_MOST_ROWS_CROSS_VALIDATED = 20_000  # with more, one split is precise enough


def check_and_report(
    job: Job, predictor: Predictor, cohort: Cohort, stem: Path, command: str
) -> None:
    """A cohort too small for it gets no page, which is no failure: the model is saved."""
    splitter = KFold() if len(cohort) <= _MOST_ROWS_CROSS_VALIDATED else Holdout(val=0.05)
    interpolators = {predictor.interp: predictor.interpolator}
    job = replace(job.suited_to(cohort), splitter=splitter, seeds=1).with_training(ckpt_path=None)
    if not job.training.callbacks:  # one may monitor another interpolator's score
        job = job.with_training(interpolators=interpolators)
    settings = {k: v for k, v in predictor.about["settings"].items() if not k.startswith("split")}
    splits = len(splitter.replicas(1))
    settings["split"] = f"{splits} folds" if splits > 1 else "holdout"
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
            print(f"{write_fit_page(predictor, Path(name), stem)}\nThe page is {stem}.html")
