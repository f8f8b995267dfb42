"""Fitting one model to all of a cohort's rows."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from survlab.curves.interpolators import BUILT_IN
from survlab.data.cohort import Cohort
from survlab.data.description import cautions, summary
from survlab.data.splits import all_rows
from survlab.data.stack import Stack
from survlab.errors import SurvlabError
from survlab.metrics import scoring_grid
from survlab.metrics.scoring import DIVERGED, has_diverged
from survlab.models.base import SurvivalModel
from survlab.predictor.predictor import Predictor
from survlab.predictor.schema import Schema
from survlab.training.fitting import fit_alone
from survlab.training.job import Job
from survlab.versions import versions


def fit_predictor(
    job: Job,
    cohort: Cohort,
    settings: Mapping[str, Any],
    showing: Callable[[SurvivalModel], AbstractContextManager],
) -> Predictor:
    """`job` gives the model, the screen, the trainer, and the interpolator if it has just one.

    The fit runs inside `showing(model)`, which can display its progress.
    """
    model, chosen = job.make_model(), list(job.interpolators)
    interp = chosen[0] if len(chosen) == 1 else model.interp
    if interp not in BUILT_IN or f"interp.{interp}" in settings:
        raise SurvlabError(f"A predictor's interp must be one of survlab's: {', '.join(BUILT_IN)}.")
    if job.censored_share is not None:
        raise SurvlabError("censored_share is for studies. A predictor is fitted to all rows.")
    stack = Stack(cohort, [all_rows(cohort, model.stops_early)], job.screen)
    with showing(model):
        fit_alone(model, stack, arguments=job.trainer)

    curves = model.predict(stack.train.features[:, :1])
    if has_diverged(curves).any():
        raise SurvlabError(f"model={settings['model']}: {model.notes.get(0, DIVERGED)}.")
    about = {
        "summary": summary(cohort),
        "cautions": cautions(cohort),
        "outcome_sums": cohort.outcome_sums,
        "note": model.notes.get(0),
        "chosen": model.chosen.get(0),
        "settings": dict(settings),
        "effects": job.effects(cohort),
        "versions": versions(),
    }
    return Predictor(
        settings["model"],
        model,
        Schema.of(cohort.design, stack.preprocessors[0], stack.splits[0].train),
        interp,
        scoring_grid(cohort.outcomes([np.arange(len(cohort))]))[0],
        float(curves.anchors[0, -1]),
        cohort.origin,
        about,
    )
