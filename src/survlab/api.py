"""`survlab.fit` and `survlab.train`: the commands, for a DataFrame.

A keyword is the override of that name: `anchors=10`, or `drop=["notes"]` for `data.drop`.
A dotted one is a dict: `trainer={"max_epochs": 50}`. The model's own, like `model.trees`, need
no prefix: `trees=100`.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from survlab.data.cohort import Source
from survlab.data.user_table import FileSource, FrameSource, Selection
from survlab.disk import PathLike, check_writable
from survlab.errors import SurvlabError, blaming
from survlab.jobs.build import build_job, job_settings
from survlab.jobs.configs import JobConfig, compose_job
from survlab.jobs.overrides import as_override
from survlab.jobs.progress import SweepProgress, fit_progress
from survlab.jobs.targets import build
from survlab.models.base import SurvivalModel
from survlab.predictor.fit import fit_predictor
from survlab.predictor.predictor import Predictor
from survlab.results.store import Store
from survlab.tables.read import Rows

Model = str | SurvivalModel
_OF_DATA = {field.name for field in fields(Selection)}


def fit(
    frame: Rows,
    *,
    event: str,
    time: str | None = None,
    model: Model = "auto",
    config_dir: PathLike | None = None,
    **settings: Any,
) -> Predictor:
    """One model from all rows. Without `time`, give the date columns `start` and `end`."""
    source = _source(frame, {"time": time, "event": event, **settings})
    config = _config(model, source, settings, config_dir)
    job, cohort = build_job(config), source.load()
    return fit_predictor(job, cohort, job_settings(config, job, cohort), fit_progress)


def train(
    frame: Rows,
    *,
    event: str,
    time: str | None = None,
    model: Model | Sequence[Model] = "deephit",
    out: PathLike | None = None,
    config_dir: PathLike | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Measure each model on the same splits, and give the table of `load_results`.

    Results are stored, for `survlab report`, only if `out` is given; W&B needs `logger="wandb"`.
    """
    from survlab.jobs.plan import plan  # these import Lightning, which `fit` can do without
    from survlab.jobs.worker import Worker

    source = _source(frame, {"time": time, "event": event, **settings})
    models = [model] if isinstance(model, Model) else model
    configs = [_config(own, source, {"logger": "none", **settings}, config_dir) for own in models]
    if not configs:
        raise SurvlabError("model lists no model.")
    jobs, failures = plan(configs, [])
    tracker = build("logger", configs[0].values)
    if not out:
        tracker.use_own_folder()
    with nullcontext(out) if out else tempfile.TemporaryDirectory() as name, closing(tracker):
        folder = Path(name).expanduser()
        check_writable(folder, f"out={folder}")
        store = Store(folder)
        worker = Worker(folder, folder / "sweeps" / "python", "python", tracker)
        with SweepProgress(len(jobs), lambda: worker.progress(jobs)) as progress:
            failures += worker.run(jobs, progress)
        for failure in failures:
            raise SurvlabError(
                failure.cause if len(configs) == 1 else f"{failure.name}: {failure.cause}"
            )
        return store.read([planned.record for planned in jobs]).reset_index(drop=True)


def _source(frame: Rows, settings: Mapping[str, Any]) -> Source:
    own = {name: value for name, value in settings.items() if name in _OF_DATA}
    with blaming("data."):
        if isinstance(frame, str | Path):
            return FileSource(path=Path(frame), name=settings.get("name"), **own)
        return FrameSource(frame, Selection(**own), settings.get("name") or "cohort")


def _config(
    model: Model, source: Source, settings: Mapping[str, Any], folder: PathLike | None
) -> JobConfig:
    is_named = isinstance(model, str)
    if not is_named and not isinstance(model, SurvivalModel):
        raise SurvlabError("model must be a name, or an instance of a SurvivalModel.")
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


def _overrides(settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _overrides(value, f"{prefix}{name}.")
        elif name == "name" and prefix:  # split={"name": "kfold", "folds": 3}
            yield as_override(prefix[:-1], value)
        else:
            yield as_override(prefix + name, value)
