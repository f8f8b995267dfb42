"""`survlab.fit` and `survlab.train`: the commands, for a DataFrame.

A keyword is the override of that name: `anchors=10`, or `drop=["notes"]` for `data.drop`.
A dotted one is a dict: `trainer={"max_epochs": 50}`. The model's own, like `model.trees`, need
no prefix: `trees=100`.
"""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from survlab.data.cohort import Cohort, Source
from survlab.data.description import cause_warnings, cautions, listed
from survlab.data.user.source import FileSource, FrameSource, Selection
from survlab.disk import PathLike, check_writable
from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.jobs.build import build_job, job_settings
from survlab.jobs.configs import JobConfig, compose_job
from survlab.jobs.overrides import as_override
from survlab.jobs.progress import SweepProgress, fit_progress
from survlab.jobs.targets import build
from survlab.models.base import SurvivalModel
from survlab.predictor.fit import fit_predictor
from survlab.predictor.predictor import Predictor
from survlab.results.statistics import commonest_notes
from survlab.results.store import Store
from survlab.tables.read import Rows

log = logging.getLogger(__name__)

Model = str | SurvivalModel
_OF_DATA = {field.name for field in fields(Selection)}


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
    source = _source(frame, {"time": time, "event": event, **settings})
    config = _config(model, source, settings, config_dir)
    job, cohort = build_job(config), source.load()
    _warn_of(source, cohort)
    predictor = fit_predictor(job, cohort, job_settings(config, job, cohort), fit_progress)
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
    from survlab.jobs.plan import (  # these import Lightning, which `fit` can do without
        plan,
        still_to_run,
    )
    from survlab.jobs.worker import Worker

    source = _source(frame, {"time": time, "event": event, **settings})
    models = [model] if isinstance(model, Model) else model
    configs = [_config(own, source, {"logger": "none", **settings}, config_dir) for own in models]
    if not configs:
        raise SurvlabError("model lists no model.")
    jobs, failures = plan(configs, [], _warn_of)
    tracker = build("logger", configs[0].values)
    if not out:
        tracker.use_own_folder()
    with nullcontext(out) if out else tempfile.TemporaryDirectory() as name, closing(tracker):
        folder = Path(name).expanduser()
        check_writable(folder, f"out={folder}")
        store = Store(folder)
        worker = Worker(folder, folder / "sweeps" / "python", "python", tracker)
        pending = still_to_run(jobs, store, worker.sweep_folder)
        with SweepProgress(len(pending), lambda: worker.progress(pending)) as progress:
            failures += worker.run(pending, progress)
        if failures:
            name, cause = failures[0].name, failures[0].cause
            raise SurvlabError(cause if len(configs) == 1 else f"{name}: {cause}")
        results = store.read([planned.record for planned in jobs]).reset_index(drop=True)
    names = {planned.record.job: planned.name for planned in jobs}
    for job, note in commonest_notes(results).items():
        log.warning("%s: %s.", names[job], note)
    return results


def _warn_of(source: Source, cohort: Cohort) -> None:
    """What the shell's summary would draw attention to."""
    unasked = {name: why for name, why in cohort.origin.left_out.items() if "data." not in why}
    for why in dict.fromkeys(unasked.values()):
        names = [name for name, own in unasked.items() if own == why]
        if names != [cohort.origin.identifier]:
            log.warning("Left out as %s: %s.", why, listed(names))
    for sentence in [*cautions(cohort), *cause_warnings(cohort.origin.cause)]:
        log.warning("%s", sentence)


def _source(frame: Rows, settings: Mapping[str, Any]) -> Source:
    own = {name: value for name, value in settings.items() if name in _OF_DATA}
    with reporting_bad_settings("data."):
        if isinstance(frame, str | Path):
            return FileSource(path=Path(frame), name=settings.get("name"), **own)
        return FrameSource(frame, Selection(**own), settings.get("name") or "cohort")


def _config(
    model: Model, source: Source, settings: Mapping[str, Any], folder: PathLike | None
) -> JobConfig:
    is_named = isinstance(model, str)
    if not is_named and not isinstance(model, SurvivalModel):
        raise SurvlabError("model must be a name, or an instance of a SurvivalModel.")
    if not is_named and (unused := _of_named_models(settings)):
        raise SurvlabError(
            f"{unused[0]}= does not reach a model that is given as an object. Pass it to "
            f"{type(model).__name__}(...), or give the model by name."
        )
    chosen = [as_override("model", model if is_named else "kaplan_meier")]
    base = compose_job(chosen, folder).values
    of_model = base["model"].keys() - base.keys()
    rest = {
        f"model.{name}" if name in of_model else name: value
        for name, value in settings.items()
        if name not in _OF_DATA | {"name"}
    }
    config = compose_job([*chosen, *_overrides(rest)], folder)
    return config.with_objects(source, None if isinstance(model, str) else model)


def _of_named_models(settings: Mapping[str, Any]) -> list[str]:
    """The keywords that reach a model only through its YAML file, as `anchors` does."""
    values = compose_job(["model=deephit"]).values  # which takes every shared setting
    shared = values["model"].keys() & values.keys()
    return [name for name in settings if name.partition(".")[0] in {*shared, "tune", "model"}]


def _overrides(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _overrides(value, f"{prefix}{name}.")
        elif name == "name" and prefix:  # split={"name": "kfold", "folds": 3}
            yield as_override(prefix[:-1], value)
        else:
            yield as_override(prefix + name, value)
