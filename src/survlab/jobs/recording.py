"""What is recorded of a job: the settings that affect its scores, and its whole config."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from hydra.utils import get_object

from survlab.curves.interpolators import BUILT_IN
from survlab.data.cohort import Cohort
from survlab.jobs.build import chosen_metric_items, network_code
from survlab.jobs.configs import JobConfig
from survlab.jobs.identity import code_hash, state_hash
from survlab.jobs.targets import targets
from survlab.models.meta.composite import CompositeModel
from survlab.models.ranges import MOST_AUTO_BATCHES, SMALLEST_AUTO_BATCH
from survlab.results.store import RESULTS_REVISION, Setting
from survlab.savable import is_plain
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


def job_settings(config: JobConfig, job: Job, cohort: Cohort | None) -> dict[str, Setting]:
    """All that affects the job's scores, flat. A model's config holds only what it uses."""
    values, cause = config.values, cohort and cohort.origin.cause
    of_model = dict(job.model_settings)
    settings: dict[str, Any] = {
        "dataset": f"{job.source.name} (cause-specific: {cause})" if cause else job.source.name,
        "model": of_model.pop("name"),
        "split": config.choices["split"],
        "screen": config.choices["screen"],
        "censored_share": job.censored_share,
        "landmark": getattr(job.source, "landmark", values["landmark"]),
        "horizon": job.horizon,
    }
    is_small = cohort and len(cohort) <= SMALLEST_AUTO_BATCH * MOST_AUTO_BATCHES
    for name, value in _flatten(of_model.pop("model")):
        if is_small and value == "auto" and name.endswith("batch_size"):
            value = SMALLEST_AUTO_BATCH  # the same job as one that asks for that size
        if name in values:  # a shared setting, for which null is a choice, as in patience=null
            settings[name] = "none" if value is None else value
        else:
            settings[f"model.{name}"] = value
    settings |= _flatten(of_model)
    settings |= _flatten(getattr(job.splitter, "settings", values["split"]), "split.")
    settings |= _flatten(values.get("screen", {}), "screen.")
    if settings.get("screen.method") == settings["screen"]:
        del settings["screen.method"]
    settings |= _flatten({**getattr(job.source, "recorded", values["data"]), "name": None}, "data.")
    settings["model.revision"] = job.model.revision
    settings |= _users_code(config, job)
    if job.model.networks or isinstance(job.model, CompositeModel):
        settings |= _flatten(_trainer_settings(config, job), "trainer.")
    settings |= {"data_hash": cohort and cohort.fingerprint, "revision": RESULTS_REVISION}
    # Unset is left out, so that a new setting whose default is null keeps earlier results valid.
    return {name: _canonical(value) for name, value in settings.items() if value not in (None, [])}


def resolved_config(config: JobConfig, job: Job) -> dict[str, Any]:
    """The config as JSON. An object from Python goes by its name, and data by its settings."""
    values = {**config.values, "trainer": dict(config.values["trainer"])}
    for key, given in config.objects.items():
        if key.startswith("trainer."):
            values["trainer"][key.removeprefix("trainer.")] = _named(given)
        else:
            values[key] = _named(given)
    if "data" in config.objects:
        values["data"] = {"name": job.source.name, **getattr(job.source, "recorded", {})}
        values["landmark"] = getattr(job.source, "landmark", None)
    return values


def _named(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_named, value)]
    if isinstance(value, partial):
        return {"_target_": _named(value.func)} | {k: _named(v) for k, v in value.keywords.items()}
    if is_plain(value):
        return value
    definition = value if hasattr(value, "__qualname__") else type(value)
    return f"{definition.__module__}.{definition.__qualname__}"


def _trainer_settings(config: JobConfig, job: Job) -> dict[str, Any]:
    """Callbacks go by their classes and a hash of their attributes, which may hold paths."""
    arguments = job.training.arguments
    as_written = config.values["trainer"]
    settings = {
        name: as_written[name] if name in as_written else str(value)
        for name, value in arguments.items()
        if name not in _NOT_AFFECTING_RESULTS
    }
    settings.pop("callbacks", None)
    if callbacks := [callback for callback in job.training.callbacks if not _only_saves(callback)]:
        settings["callbacks"] = [type(callback).__name__ for callback in callbacks]
        settings["state"] = [state_hash(callback)[:6] for callback in callbacks]
    return settings


def _only_saves(callback: Any) -> bool:
    """Lightning's own ModelCheckpoint changes no score, unless it monitors one."""
    return type(callback).__name__ == "ModelCheckpoint" and not callback.monitor


def _users_code(config: JobConfig, job: Job) -> dict[str, str | None]:
    """The settings that tell the user's own classes and functions from their earlier versions."""
    sections = ("model", "interp", "split", "screen")
    used = [get_object(name) for name in targets([config.values.get(key) for key in sections])]
    if "model" in config.objects:
        used.append(type(config.objects["model"]))
    used += map(type, job.training.callbacks)
    used += network_code(job.model)
    used += [getattr(item, "func", item) for item in chosen_metric_items(config) if callable(item)]
    settings = {"code": code_hash(used)}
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
    if isinstance(value, list | tuple):
        items = [_canonical(item) for item in value]
        return items[0] if len(items) == 1 else f"[{','.join(map(str, items))}]"
    return int(value) if isinstance(value, float) and value.is_integer() else value
