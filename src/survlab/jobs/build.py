"""From a job's config to the objects that run it, checked before anything trains."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Annotated, Any

import pydantic
from hydra.utils import get_object

from survlab.curves.interpolators import BUILT_IN
from survlab.curves.placement import Placement
from survlab.data.cohort import Cohort
from survlab.errors import SurvlabError, reporting_bad_settings, unknown_name
from survlab.jobs.configs import JobConfig
from survlab.jobs.identity import code_hash
from survlab.jobs.models import build_model
from survlab.jobs.targets import build, factory, instantiated, targets
from survlab.metrics import METRICS
from survlab.models.discrete import PartialIntervals
from survlab.models.intervals import AnchorCount
from survlab.models.meta.composite import CompositeModel
from survlab.models.neural import NeuralModel
from survlab.models.ranges import Count, Positive
from survlab.paths import CONF
from survlab.results.store import RESULTS_REVISION, Setting
from survlab.training.job import Job

# Lightning's arguments that say where and how visibly a job runs, not what it computes.
_NOT_AFFECTING_RESULTS = {
    "accelerator",
    "default_root_dir",
    "devices",
    "enable_checkpointing",
    "enable_model_summary",
    "enable_progress_bar",
    "log_every_n_steps",
    "profiler",
}


class _Options(pydantic.BaseModel):
    """The top-level settings. A model checks those that it takes for itself."""

    anchors: AnchorCount
    placement: Placement
    partial_intervals: PartialIntervals
    seeds: Annotated[Count, pydantic.Field(le=10_000)]
    censored_share: Annotated[float, pydantic.Field(ge=0, lt=1, strict=True)] | None
    score_val_every: Count | None
    metrics: list[str] | str
    explain: pydantic.StrictBool
    overwrite: pydantic.StrictBool
    calibration_times: Annotated[list[Positive], pydantic.Field(max_length=6)]


class _TrainerOptions(pydantic.BaseModel):
    max_epochs: Count


def build_job(config: JobConfig) -> Job:
    values = config.values
    share = None if values["censored_share"] in ("none", "None") else values["censored_share"]
    with reporting_bad_settings(""):
        options = _Options(**{**values, "censored_share": share})
    make_model, model_settings = build_model(config)
    if not values.get("interp"):
        raise SurvlabError("interp needs at least one interpolator.")
    with reporting_bad_settings("interp."):
        interpolators = {
            _interp_label(*item): factory(item[1]) for item in values["interp"].items()
        }
    data = config.choices["data"]
    is_catalogued = (CONF / "data" / f"{data}.yaml").is_file() and data not in ("file", "survset")
    if is_catalogued and config.is_overridden("data.name"):
        raise SurvlabError(
            f"data.name would only rename {data}. For a SurvSet table, add data=survset."
        )
    return Job(
        source=config.source or build("data", values),
        make_model=make_model,
        model_settings=model_settings,
        explain=options.explain,
        overwrite=options.overwrite,
        calibration_times=options.calibration_times,
        splitter=build("split", values),
        seeds=options.seeds,
        interpolators=interpolators,
        metrics=_metric_names(options.metrics),
        censored_share=options.censored_share,
        screen=build("screen", values) if values.get("screen") else None,
        score_val_every=options.score_val_every,
        trainer=_trainer_arguments(json.dumps(values["trainer"])),
    )


def job_settings(config: JobConfig, job: Job, cohort: Cohort | None) -> dict[str, Setting]:
    """All that affects the job's scores, flat. A model's config holds only what it uses."""
    values, cause = config.values, cohort and cohort.origin.cause
    settings: dict[str, Any] = {
        "dataset": job.source.name + f" (cause-specific: {cause})" * bool(cause),
        "model": config.choices["model"],
        "split": config.choices["split"],
        "screen": config.choices["screen"],
        "censored_share": job.censored_share,
    }
    for name, value in _flatten(job.model_settings["model"]):
        is_shared = name in values  # there null is a choice, as in patience=null
        settings[name if is_shared else f"model.{name}"] = (
            "none" if is_shared and value is None else value
        )
    settings |= _flatten({**job.model_settings, "model": settings["model"]})
    is_packaged = (CONF / "model" / f"{config.choices['model']}.yaml").is_file()
    if config.is_overridden("model._target_") or not (is_packaged or config.model):
        settings["model._target_"] = values["model"]["_target_"]
    settings |= _flatten(getattr(job.splitter, "settings", values["split"]), "split.")
    settings |= _flatten({**values.get("screen", {}), "method": None}, "screen.")
    settings |= _flatten({**getattr(job.source, "recorded", values["data"]), "name": None}, "data.")
    model = job.make_model()
    settings["model.revision"] = model.revision
    settings |= _own_code(config)
    if isinstance(model, NeuralModel | CompositeModel):
        arguments = {k: v for k, v in values["trainer"].items() if k not in _NOT_AFFECTING_RESULTS}
        settings |= _flatten(arguments, "trainer.")
    settings |= {"data_hash": cohort and cohort.fingerprint, "revision": RESULTS_REVISION}
    # Unset is left out, so that a new setting whose default is null keeps earlier results valid.
    return {name: _canonical(value) for name, value in settings.items() if value not in (None, [])}


def _own_code(config: JobConfig) -> dict[str, str | None]:
    """The settings that tell the user's own classes and functions from their earlier versions."""
    sections = ("model", "interp", "split", "screen", "trainer")
    named = [get_object(name) for name in targets([config.values.get(own) for own in sections])]
    settings = {"code": code_hash([*named, *filter(None, [config.model and type(config.model)])])}
    for name, section in config.values["interp"].items():
        if get_object(section["_target_"]) is not BUILT_IN.get(name):
            settings[f"interp.{name}"] = section["_target_"]
    return settings


def _flatten(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif not (name == "_target_" and value.startswith("survlab.")):  # ours may move
            yield prefix + name, value
        elif prefix.startswith("members."):  # nothing else says which model a member is
            yield f"{prefix}class", value.rpartition(".")[2]


def _canonical(value: Any) -> Setting:
    """One spelling per value: 1.0 is 1, [32] is 32, and a longer list is text."""
    if isinstance(value, list):
        items = [_canonical(item) for item in value]
        return items[0] if len(items) == 1 else f"[{','.join(map(str, items))}]"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _interp_label(name: str, section: Mapping[str, Any]) -> str:
    """An interpolator with arguments carries them in its name, to keep its results apart."""
    arguments = ",".join(f"{k}={v}" for k, v in section.items() if k != "_target_")
    return f"{name}({arguments})" if arguments else name


def _metric_names(chosen: list[str] | str) -> list[str]:
    names = list(METRICS) if chosen == "all" else [chosen] if isinstance(chosen, str) else chosen
    for name in names or [""]:
        if name not in METRICS:
            raise unknown_name("metric", name, METRICS)
    return [name for name in METRICS if name in names]


@cache
def _trainer_arguments(section: str) -> dict[str, Any]:
    with reporting_bad_settings("trainer."):
        arguments = instantiated(section)
        _TrainerOptions(**arguments)
    if arguments != {"max_epochs": arguments["max_epochs"], "accelerator": "cpu"}:
        from survlab.training.trainer import check_arguments  # Lightning is slow to import

        check_arguments(arguments)
    return arguments
