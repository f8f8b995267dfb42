"""From a config to one predictor, for `survlab fit` and `survlab.fit` alike."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from survlab.data.cohort import Cohort
from survlab.data.splits import AllRows
from survlab.errors import SurvlabError
from survlab.jobs.build import build_job
from survlab.jobs.checks import check_against_data, check_all_are_used
from survlab.jobs.configs import JobConfig
from survlab.jobs.progress import fit_progress
from survlab.jobs.recording import job_settings
from survlab.jobs.targets import build
from survlab.predictor.fit import fit_predictor
from survlab.predictor.predictor import Predictor
from survlab.results.tracking.tracker import Tracker
from survlab.training.job import Job

log = logging.getLogger(__name__)


def build_fit_job(config: JobConfig, *, is_checked: bool = True) -> Job:
    """`build_job`, refusing what has no meaning for one model of all the rows.

    If it `is_checked` on held-out rows afterwards, `split.by` can say on which.
    """
    job = build_job(config)
    if not config.is_overridden("logger"):
        config = replace(config, choices=config.choices | {"logger": "none"})
    check_all_are_used([(config, job)])
    if job.censored_share is not None:
        raise SurvlabError("censored_share is for studies. A predictor is fitted to all rows.")
    if job.keep or not job.model.predicts_any_row:
        setting = "keep" if job.keep else "model=predictions"
        raise SurvlabError(f"{setting} is for `train`. A predictor is fitted to all rows.")
    if job.training.callbacks and not job.model.networks:
        raise SurvlabError(
            "trainer.callbacks would have no effect: only a network needs a Trainer."
        )
    if job.split_by:
        if not (is_checked and job.explain):
            log.warning("split.by only leaves its column out, as no rows are held out here.")
    elif unused := [
        key for key in config.given_keys if key.partition(".")[0] in ("seeds", "split")
    ]:
        log.warning("No effect, as a predictor is fitted to all rows: %s.", ", ".join(unused))
    return job


def fit_to_all_rows(config: JobConfig, job: Job, cohort: Cohort) -> Predictor:
    """Its losses are logged only if a `logger` is named."""
    settings, out = job_settings(config, job, cohort), Path(str(config.values["out"])).expanduser()
    if job.split_by:
        job.splits(cohort)  # a split that cannot be made is refused before the fit
    job = replace(job.suited_to(cohort), splitter=AllRows(job.needs_validation), seeds=1)
    check_against_data(job, cohort)
    tracker = build("logger", config.values) if config.is_overridden("logger") else Tracker()
    name = f"{settings['dataset']} {settings['model']}"
    with (
        closing(tracker),
        tracker.run(out, name, "fit", {**settings, "job": "fit"}) as run,
        fit_progress() as progress,
    ):
        job = job.with_training(out=out, logger_of=run.logger, on_status=progress.show)
        return fit_predictor(job, cohort, settings)
