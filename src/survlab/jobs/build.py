"""From a job's config to the objects that run it, checked before anything trains."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import pydantic

from survlab.curves import Interpolator
from survlab.curves.checking import check_interpolator
from survlab.curves.interpolators import BUILT_IN
from survlab.curves.placement import Placement
from survlab.data.outcome import Moment
from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.jobs.configs import JobConfig
from survlab.jobs.identity import code_hash
from survlab.jobs.models import build_model
from survlab.jobs.sources import build_source
from survlab.jobs.targets import build, factory, instantiated
from survlab.metrics.custom import chosen_metrics, name_with_arguments
from survlab.models.base import SurvivalModel
from survlab.models.ranges import AnchorCount, Count, PartialIntervals, Positive
from survlab.training.job import Job
from survlab.training.settings import TrainerSettings, check_monitors


def _as_list(value: Any) -> list[Any]:
    return [*value] if isinstance(value, list | tuple) else [] if value is None else [value]


class _Options(pydantic.BaseModel):
    """The top-level settings. A model checks those that it takes for itself."""

    anchors: AnchorCount
    placement: Placement
    partial_intervals: PartialIntervals
    seeds: Annotated[Count, pydantic.Field(le=10_000)]
    censored_share: Annotated[float, pydantic.Field(ge=0, lt=1, strict=True)] | None
    landmark: Moment
    score_val_every: Count | None
    explain: pydantic.StrictBool
    overwrite: pydantic.StrictBool
    calibration_times: Annotated[list[Positive], pydantic.Field(max_length=6)]
    horizon: Positive | None
    ckpt_path: str | None
    keep: Annotated[
        list[Literal["predictions", "splits", "models"]], pydantic.BeforeValidator(_as_list)
    ]


class _TrainerOptions(pydantic.BaseModel):
    max_epochs: Count


def build_job(config: JobConfig) -> Job:
    values = config.values
    share = None if values["censored_share"] in ("none", "None") else values["censored_share"]
    with reporting_bad_settings(""):
        options = _Options(**{**values, "censored_share": share})
    model, model_settings = build_model(config)
    if "models" in options.keep:
        model.check_savable()
    training = TrainerSettings(
        _trainer_arguments(config),
        _interpolators(values.get("interp")),
        chosen_metrics(chosen_metric_items(config)),
        options.score_val_every,
        options.ckpt_path,
        code_hash([type(model), *network_code(model)]),
    )
    check_monitors(training.callbacks, training.interpolators, training.metrics)
    job = Job(
        source=config.objects.get("data") or build_source(config, options.landmark),
        model=model,
        model_settings=model_settings,
        splitter=build("split", values),
        seeds=options.seeds,
        training=training,
        censored_share=options.censored_share,
        screen=build("screen", values) if values.get("screen") else None,
        explain=options.explain,
        overwrite=options.overwrite,
        calibration_times=options.calibration_times,
        keep=options.keep,
        horizon=options.horizon,
    )
    if job.split_by and job.censored_share is not None:
        raise SurvlabError("censored_share draws random subsamples, so it needs random splits.")
    return replace(job, seeds=1) if job.split_by and not config.is_overridden("seeds") else job


def network_code(model: SurvivalModel) -> list[Any]:
    """The classes and functions of its networks' encoders and schedulers."""
    recipes = (recipe for net in model.networks for recipe in (net.encoder, net.scheduler))
    return [recipe.target for recipe in recipes if recipe]


def chosen_metric_items(config: JobConfig) -> list[Any]:
    """Names and functions. A function is given by its dotted name, or by a `_target_`."""
    items = _as_list(config.objects.get("metrics", config.values["metrics"]))
    sections = [{"_target_": i} if isinstance(i, str) and "." in i else i for i in items]
    with reporting_bad_settings("metrics."):
        return [factory(item) if isinstance(item, dict) else item for item in sections]


def _interpolators(sections: Mapping[str, Any] | None) -> dict[str, Interpolator]:
    if not sections:
        raise SurvlabError("interp needs at least one interpolator.")
    interpolators = {}
    for name, section in sections.items():
        with reporting_bad_settings("interp."):
            interpolator = factory(section)
        if interpolator.keywords or interpolator.func is not BUILT_IN.get(name):
            check_interpolator(name, interpolator)
        interpolators[name_with_arguments(name, interpolator.keywords)] = interpolator
    return interpolators


def _trainer_arguments(config: JobConfig) -> dict[str, Any]:
    with reporting_bad_settings("trainer."):
        arguments = dict(instantiated(json.dumps(config.values["trainer"])))
        _TrainerOptions(**arguments)
    for key, value in config.objects.items():
        if key.startswith("trainer."):
            arguments[key.removeprefix("trainer.")] = value
    if "callbacks" in arguments:  # a list, one alone, or a section of named ones
        given = arguments["callbacks"]
        arguments["callbacks"] = _as_list([*given.values()] if isinstance(given, dict) else given)
    if arguments != {"max_epochs": arguments["max_epochs"], "accelerator": "cpu"}:
        from survlab.training.trainer import check_arguments  # Lightning is slow to import

        check_arguments(arguments)
    return arguments
