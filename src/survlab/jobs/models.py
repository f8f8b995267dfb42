"""From a job's config to its model: with its encoder, and bagged and tuned if that is asked for."""

import json
from collections.abc import Callable, Collection, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pydantic

from survlab.errors import reporting_bad_settings
from survlab.jobs.configs import SHARED_SETTINGS, JobConfig
from survlab.jobs.identity import state_hash
from survlab.jobs.targets import factory
from survlab.models.base import SurvivalModel
from survlab.models.meta.ensemble import Ensemble, Folds
from survlab.models.meta.estimators import as_model
from survlab.models.meta.tuning import SearchSpace, Tuned, import_optuna
from survlab.models.ranges import Count, Seed
from survlab.models.recipe import Recipe
from survlab.paths import CONF
from survlab.savable import plain_attributes

if TYPE_CHECKING:
    from survlab.models.neural import NeuralModel

OF_PERCEPTRON = ("hidden", "dropout", "activation")  # another encoder has no use for these


class _Options(pydantic.BaseModel):
    bag: Folds | None
    weight_seed: Seed | None


class _Tune(pydantic.BaseModel, extra="forbid"):
    trials: Annotated[Count, pydantic.Field(le=10_000)] | None
    folds: Folds
    metric: Literal["ibs", "c_harrell", "c_uno", "auc"]


class _Space(pydantic.BaseModel):
    search_space: SearchSpace


@dataclass(frozen=True)
class _Maker:
    """Makes the model, with any settings changed that tuning tries."""

    make: Callable[..., Any]
    network_settings: Mapping[str, Any]
    bag: int | None

    def __call__(self, **changes: Any) -> SurvivalModel:
        of_encoder = {
            name.removeprefix("encoder."): changes.pop(name)
            for name in [*changes]
            if name.startswith("encoder.")
        }
        settings = dict(self.network_settings)
        if of_encoder:
            settings["encoder"] = settings["encoder"].changed(**of_encoder)
        model = as_model(self.make(**changes)).with_network_settings(**settings)
        if self.bag and model.is_network:
            return Ensemble({"network": model}, folds=self.bag)
        return model


def build_model(config: JobConfig) -> tuple[SurvivalModel, dict[str, Any]]:
    """The model, and the settings that describe it: its `name`, and sections as in the config."""
    values, given = config.values, config.objects.get("model")
    with reporting_bad_settings(""):
        options = _Options(**values)
    with reporting_bad_settings("tune."):
        tune = _Tune(**values["tune"])
    recipes = {name: _recipe(config, name) for name in ("encoder", "scheduler")}
    network_settings = {
        k: v for k, v in {**recipes, "weight_seed": options.weight_seed}.items() if v
    }

    with reporting_bad_settings("model.", unprefixed=values):
        section = _without_search_spaces(values["model"])
        make = factory(section) if given is None else partial(copy, given)
        maker = _Maker(make, network_settings, options.bag)
        plain = _Maker(make, network_settings, None)()
        model, settings = maker(), _describe(config, plain, section)
        if plain.networks:
            settings |= _describe_networks(config, plain.networks[0])
        if options.bag and plain.is_network:
            settings["bag"] = options.bag
        if tune.trials and given is None and (space := _search_space(config, plain)):
            import_optuna()
            checked = _Space(search_space=space).search_space
            model = Tuned(maker, checked, tune.trials, tune.folds, tune.metric)
            settings["tune"] = values["tune"] | {"space": json.dumps(space)}
    return model, settings


def _recipe(config: JobConfig, name: str) -> Recipe | None:
    if name in config.objects:
        return Recipe.of(config.objects[name])
    section = _without_search_spaces(config.values[name])
    with reporting_bad_settings(f"{name}."):
        return Recipe.of(factory(section)) if "_target_" in section else None


def _describe(config: JobConfig, model: SurvivalModel, section: dict[str, Any]) -> dict[str, Any]:
    """A model that is given as an object goes by its class, its plain attributes and a hash."""
    name, given = config.choices["model"], config.objects.get("model")
    target = {}
    if described := model.describe():
        name, section = described
    elif given is not None:
        plain = {k: v for k, v in plain_attributes(vars(given)).items() if v is not None}
        name, section = type(given).__name__, plain | {"state": state_hash(given)}
    elif config.is_overridden("model._target_") or not (CONF / "model" / f"{name}.yaml").is_file():
        name = section["_target_"].rpartition(".")[2] if name == "estimator" else name
        target = {"model._target_": section["_target_"]}
        if not section["_target_"].startswith("survlab."):
            section = _exactly(section, but=SHARED_SETTINGS)
    if model.is_network and model.networks[0].encoder:
        section = {k: v for k, v in section.items() if k not in OF_PERCEPTRON}
    return {"name": name, "model": section, **target}


def _describe_networks(config: JobConfig, network: NeuralModel) -> dict[str, Any]:
    settings: dict[str, Any] = {"encoder": "mlp", "weight_seed": network.weight_seed or None}
    for kind, recipe in {"encoder": network.encoder, "scheduler": network.scheduler}.items():
        if not recipe:
            continue
        is_chosen = config.choices[kind] not in ("mlp", "none")
        is_chosen &= not config.is_overridden(f"{kind}._target_")
        settings[kind] = config.choices[kind] if is_chosen else recipe.name
        plain = plain_attributes(recipe.settings)
        values = plain if is_chosen else _exactly(plain)
        settings |= {f"{kind}.{name}": value for name, value in values.items()}
        if not recipe.has_own_name or plain.keys() != recipe.settings.keys():
            settings[f"{kind}.state"] = state_hash(recipe)
    return settings


def _exactly(settings: Mapping[str, Any], but: Collection[str] = ()) -> dict[str, Any]:
    """Results spell 1.0 as 1 and [8] as 8, and leave out null. Another's class may tell them apart.

    So such values become their JSON text, `but` for the settings named.
    """

    def exact(value: Any) -> Any:
        if isinstance(value, Mapping):
            return _exactly(value)
        is_whole = isinstance(value, float) and value.is_integer()
        return json.dumps(value) if is_whole or isinstance(value, list | tuple | None) else value

    return {name: value if name in but else exact(value) for name, value in settings.items()}


def _search_space(config: JobConfig, model: SurvivalModel) -> dict[str, Any]:
    """The model's and its encoder's, but for the settings that the user has fixed."""
    space = dict(config.values["model"].get("search_space") or {})
    if model.is_network and model.networks[0].encoder:
        space = {name: span for name, span in space.items() if name not in OF_PERCEPTRON}
        of_encoder = config.values["encoder"].get("search_space") or {}
        space |= {f"encoder.{name}": span for name, span in of_encoder.items()}
    return {
        name: span
        for name, span in space.items()
        if span and not (config.is_overridden(name) or config.is_overridden(f"model.{name}"))
    }


def _without_search_spaces(section: Any) -> Any:
    if not isinstance(section, Mapping):
        return section
    return {k: _without_search_spaces(v) for k, v in section.items() if k != "search_space"}
