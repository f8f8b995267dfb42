"""From a fitted model of one split to a `Predictor`."""

from collections.abc import Mapping
from typing import Any

from survlab.arrays import Ints
from survlab.curves.interpolators import BUILT_IN
from survlab.data.cohort import Cohort
from survlab.data.description import cautions, summary
from survlab.data.encoding import Preprocessor
from survlab.data.stack import Stack, Subset
from survlab.data.training_rows import TrainingRows
from survlab.errors import SurvlabError
from survlab.metrics.observed import time_grid
from survlab.metrics.scoring import DIVERGED
from survlab.models.base import Fitted
from survlab.models.linear.equation import equation_of
from survlab.models.linear.formula import TakesFormula
from survlab.predictor.confidence import Errors
from survlab.predictor.predictor import Predictor
from survlab.predictor.reach import Reach
from survlab.predictor.schema import Schema
from survlab.training.job import Job
from survlab.versions import versions


def fit_predictor(job: Job, cohort: Cohort, settings: Mapping[str, Any]) -> Predictor:
    """The model of the job's one split. `settings` are what its results would be stored under."""
    if len(job.interpolators) == 1 and not _named_interp(job, settings):
        raise SurvlabError(f"A predictor's interp must be one of survlab's: {', '.join(BUILT_IN)}.")
    (stack,) = job.stacks(cohort)
    return as_predictor(job, stack, job.model.learn_causes(stack, job.training), settings)


def as_predictor(job: Job, stack: Stack, fitted: Fitted, settings: Mapping[str, Any]) -> Predictor:
    """For a stack of one. Nothing in it comes from the test rows, but the cohort's summary."""
    cohort, (split,), (preprocessor,) = stack.cohort, stack.splits, stack.preprocessors
    curves = fitted.predict(Subset(cohort, [split.train[:1]], [preprocessor]))
    note = fitted.notes.get(split.replica)
    if curves.has_diverged().any():
        raise SurvlabError(f"model={settings['model']}: {note or DIVERGED}.")
    about = {
        "summary": summary(cohort),
        "cautions": cautions(cohort),
        "outcome_sums": cohort.outcome_sums(split.known),
        "note": note,
        "chosen": fitted.chosen.get(split.replica),
        "settings": dict(settings),
        "effects": effects_on(job, cohort, split.known, None if len(split.val) else fitted),
        "equation": equation_of(stack.training_rows(0), fitted, job.horizon)
        if isinstance(job.model, TakesFormula)
        else None,
        "versions": versions(),
    }
    reads_arrays = cohort.arrays and job.model.networks
    schema = Schema.of(cohort.design, preprocessor, split, cohort.arrays if reads_arrays else None)
    return Predictor(
        settings["model"],
        fitted,
        schema.with_strata(cohort.origin),
        _named_interp(job, settings) or fitted.interp,
        time_grid(cohort.outcomes([split.known]))[0],
        float(curves.anchors[0, -1]),
        cohort.origin,
        about,
        job.model.check_savable,
        Reach.of(cohort, split.train),
        horizon=job.horizon,
        errors=Errors.of(job.model, fitted, stack.training_rows(0)),
    )


def effects_on(
    job: Job, cohort: Cohort, rows: Ints, fitted: Fitted | None = None
) -> dict[str, Any] | None:
    """The model's hazard ratios on these rows, if it has any. No score uses them.

    What was `fitted` to just these rows spares finding the coefficients again.
    """
    if not hasattr(job.model, "effects"):
        return None
    preprocessor = Preprocessor.fit(cohort.design, rows)
    return job.model.effects(TrainingRows(cohort, rows, preprocessor, job.screen, 0), fitted)


def _named_interp(job: Job, settings: Mapping[str, Any]) -> str | None:
    """The job's interpolator, if it has just one and that is survlab's."""
    name, *others = job.interpolators
    return None if others or name not in BUILT_IN or f"interp.{name}" in settings else name
