"""Show that reading survival at each test subject's own time scores pure noise as excellent.

    python scripts/studies/mtlr_leak.py

Fits MTLR by 5-fold cross-validation, 20 times, on Veteran and on Veteran's outcomes with random
features. Prints Harrell's C of a proper risk score and of the leaking one, from the same fits.
"""

import numpy as np
import pandas as pd

from survlab.curves.interpolators import linear
from survlab.data.cohort import Cohort
from survlab.data.splits import draw_splits
from survlab.data.stack import Stack
from survlab.jobs.build import build_job
from survlab.jobs.configs import compose_job
from survlab.metrics.concordance import curve_risk, harrell_c


def concordances(job, cohort):
    splits = [
        split.without_early_stopping for split in draw_splits(cohort, job.splitter, job.seeds)
    ]
    stack = Stack(cohort, splits)
    curves = job.model.learn(stack, job.training).predict(stack.test)
    truth = stack.observed["test"]
    # Every curve falls, so the earlier a subject's time, the higher its survival there.
    at_own_time = curves.at(truth.time, linear).diagonal(axis1=1, axis2=2).copy()
    risks = {"proper risk": curve_risk(curves.at(truth.grid, linear)), "at own time": at_own_time}
    return {name: harrell_c(risk, truth).mean() for name, risk in risks.items()}


def compare(repeats=20):
    job = build_job(compose_job(["data=veteran", "model=mtlr", "split=kfold", f"seeds={repeats}"]))
    veteran = job.source.load()
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(veteran), 8)))
    noisy = Cohort.from_frame(noise.assign(time=veteran.time, event=veteran.event))
    return pd.DataFrame(
        {"veteran": concordances(job, veteran), "noise": concordances(job, noisy)}
    ).T


if __name__ == "__main__":
    print(compare().round(3))
