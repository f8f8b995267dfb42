"""From a job's config to its model: bagged and tuned if that is asked for."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, Literal

import pydantic

from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.jobs.configs import JobConfig
from survlab.jobs.targets import factory
from survlab.models.base import SurvivalModel
from survlab.models.meta.ensemble import Ensemble, Folds
from survlab.models.meta.tuning import SearchSpace, Tuned, import_optuna
from survlab.models.neural import NeuralModel
from survlab.models.ranges import Count

MakeModel = Callable[..., SurvivalModel]


class _Bag(pydantic.BaseModel):
    bag: Folds | None


class _Tune(pydantic.BaseModel):
    trials: Annotated[Count, pydantic.Field(le=10_000)] | None
    folds: Folds
    metric: Literal["ibs", "c_harrell", "c_uno", "auc"]


class _Space(pydantic.BaseModel):
    search_space: SearchSpace


def build_model(config: JobConfig) -> tuple[MakeModel, dict[str, Any]]:
    """What makes the model, and the settings that describe it, nested as in the config."""
    values, section = config.values, _without_search_spaces(config.values["model"])
    with reporting_bad_settings(""):
        bag = _Bag(**values).bag
    with reporting_bad_settings("tune."):
        tune = _Tune(**values["tune"])
    with reporting_bad_settings("model.", unprefixed=values):
        make: MakeModel = partial(deepcopy, config.model) if config.model else factory(section)
        if not isinstance(model := make(), SurvivalModel):
            raise SurvlabError("model._target_ must name a subclass of SurvivalModel.")
        settings: dict[str, Any] = {"model": section}
        if bag and isinstance(model, NeuralModel):
            make, settings["bag"] = partial(_bagged, make, bag), bag
        if tune.trials and (space := _search_space(config)):
            import_optuna()
            make = partial(
                Tuned,
                make,
                _Space(search_space=space).search_space,
                tune.trials,
                tune.folds,
                tune.metric,
            )
            make()
            settings["tune"] = values["tune"] | {"space": json.dumps(space)}
    return make, settings


def _bagged(make: MakeModel, members: int, **changes: Any) -> Ensemble:
    return Ensemble({"network": make(**changes)}, folds=members)


def _search_space(config: JobConfig) -> dict[str, Any]:
    """The model's, but for the settings that the user has fixed."""
    return {
        name: span
        for name, span in (config.values["model"].get("search_space") or {}).items()
        if span and not (config.is_overridden(name) or config.is_overridden(f"model.{name}"))
    }


def _without_search_spaces(section: Any) -> Any:
    if not isinstance(section, Mapping):
        return section
    return {k: _without_search_spaces(v) for k, v in section.items() if k != "search_space"}
