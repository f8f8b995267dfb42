"""From the keywords of a Python call, which `api.py` describes, to a job's config."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from survlab.advice import flow_text
from survlab.data.cohort import Source
from survlab.data.user.source import FileSource, FrameSource, Selection
from survlab.disk import PathLike
from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.jobs.configs import SHARED_SETTINGS, JobConfig, compose_job, model_keys
from survlab.jobs.overrides import TERMS, as_override
from survlab.models.meta.estimators import as_model
from survlab.savable import is_plain
from survlab.tables.read import Rows

OF_DATA = {field.name for field in fields(Selection)} | {"name"}
_MAY_BE_OBJECTS = ("encoder", "scheduler", "metrics", "trainer")
_DEFAULT_CHOICES = {"encoder": "mlp", "scheduler": "none", "logger": "none"}  # what None means


def source_from(frame: Rows, keywords: Mapping[str, Any]) -> Source:
    settings = {name: value for name, value in keywords.items() if name in OF_DATA}
    name = settings.pop("name", None)
    with reporting_bad_settings("data.", unprefixed=["landmark"]):
        if isinstance(frame, str | Path):
            return FileSource(path=Path(frame), name=name, **settings)
        return FrameSource(frame, Selection(**settings), name or "cohort")


def config_from(
    model: Any, keywords: Mapping[str, Any], folder: PathLike | None, source: Source | None = None
) -> JobConfig:
    """`model` is a name, a `SurvivalModel` or an estimator."""
    objects = {"data": source} if source else {}
    if not isinstance(model, str):
        _check_object(model, keywords)
        objects["model"] = model
    chosen = [as_override("model", model if isinstance(model, str) else "kaplan_meier")]
    of_model = model_keys(chosen[0], folder)
    settings = {
        f"model.{name}" if name in of_model else name: value
        for name, value in keywords.items()
        if name not in OF_DATA
    }
    overrides = []
    for key, value in _flattened(settings):
        if key.partition(".")[0] in _MAY_BE_OBJECTS and not _can_be_written(value):
            objects[key] = value
        elif key in _DEFAULT_CHOICES:
            overrides.append(as_override(key, str(value or _DEFAULT_CHOICES[key])))
        else:
            overrides.append(as_override(key, value))
    if inner := [key for key in objects if key.startswith(("encoder.", "scheduler."))]:
        raise SurvlabError(f"{inner[0]} is an object. Give functools.partial(...) as a whole.")
    return replace(compose_job([*chosen, *overrides], folder), objects=objects)


def configs_from(
    models: Sequence[Any], keywords: Mapping[str, Any], folder: PathLike | None, source: Source
) -> list[JobConfig]:
    """As in a sweep, a model's own setting goes to those of the named models that have it."""
    taken = [_keywords_of(model, folder) for model in models]
    configs = []
    for model, keys in zip(models, taken, strict=True):
        for_others = set().union(*taken) - keys
        settings = {name: value for name, value in keywords.items() if name not in for_others}
        configs.append(config_from(model, settings, folder, source))
    return configs


def _keywords_of(model: Any, folder: PathLike | None) -> set[str]:
    """A network that is given as an object claims the shared ones, so that they are refused."""
    if isinstance(model, str):
        return {*model_keys(as_override("model", model), folder), *SHARED_SETTINGS} - OF_DATA
    return {*SHARED_SETTINGS} if as_model(model).networks else set()


def _check_object(model: Any, keywords: Mapping[str, Any]) -> None:
    as_model(model)
    by_yaml = {*SHARED_SETTINGS, "tune", "model"}  # these reach a model only through its file
    if unused := [name for name in keywords if name.partition(".")[0] in by_yaml]:
        raise SurvlabError(
            f"{unused[0]}= does not reach a model that is given as an object. Pass it to "
            f"{type(model).__name__}(...), or give the model by name."
        )


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if {prefix + name, f"model.{name}"} & {*TERMS} and not isinstance(value, str | None):
            yield prefix + name, flow_text(value)
        elif isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        elif name == "name" and prefix.count(".") == 1:  # split={"name": "kfold", "folds": 3}
            yield prefix[:-1], value
        else:
            yield prefix + name, value


def _can_be_written(value: Any) -> bool:
    """Whether it can be an override."""
    return is_plain(value) or isinstance(value, np.generic | np.ndarray | os.PathLike)
