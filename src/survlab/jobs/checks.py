"""What is checked before the first job starts, beyond each setting's own range."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from survlab import limits
from survlab.data.cohort import Cohort
from survlab.data.scorable import check_horizon
from survlab.errors import SurvlabError, TooFewEventsError
from survlab.jobs.configs import SHARED_SETTINGS, JobConfig
from survlab.jobs.models import OF_PERCEPTRON
from survlab.training.job import Job
from survlab.training.predictions import most_kept_times
from survlab.training.settings import check_monitors

log = logging.getLogger(__name__)

_NOT_TAKEN = "no model here takes it"


def check_against_data(job: Job, cohort: Cohort) -> None:
    """Try the encoder on a few rows, and the like."""
    check_horizon(cohort, job.horizon)
    check_monitors(job.training.callbacks, job.interpolators, job.metrics, cohort.origin.causes)
    with suppress(TooFewEventsError):  # which is the job's own result, or its own failure
        if job.training.ckpt_path:
            from survlab.training.checkpoints import check_ckpt_path  # Lightning is slow to import

            check_ckpt_path(job.training, job.splitter.replicas(job.seeds))
        if job.split_by:
            job.splits(cohort)
        job.model.check(cohort, partial(job.splits, cohort), job.screen)
        job.model.check_reach(cohort, partial(job.splits, cohort), job.horizon)
        if "predictions" in job.keep:
            curves = len(job.interpolators) * sum(len(split.test) for split in job.splits(cohort))
            values = curves * cohort.causes * most_kept_times(cohort)
            limits.check("keep=predictions", values, limits.CELLS, "values in a job")


def check_all_are_used(built: Sequence[tuple[JobConfig, Job]]) -> None:
    """A setting goes to the jobs that it applies to. One that applies to none is refused.

    Those that most networks share get only a warning, so that one command serves for any model.
    """
    reasons: dict[str, list[str | None]] = defaultdict(list)
    for config, job in built:
        for key in {*config.given_keys, "data.arrays"}:
            reasons[key].append(_why_unused(key, config, job))
    unused = {key: why[0] for key, why in sorted(reasons.items()) if all(why)}
    if refused := [key for key, why in unused.items() if why != _NOT_TAKEN]:
        raise SurvlabError(f"{refused[0]} would have no effect: {unused[refused[0]]}.")
    if unused:
        log.warning("No effect, as %s: %s.", _NOT_TAKEN, ", ".join(unused))


def _why_unused(key: str, config: JobConfig, job: Job) -> str | None:
    """None if this job uses the setting, or if it is switched off."""
    section, networks, settings = key.partition(".")[0], job.model.networks, job.model_settings
    if key == "data.arrays":
        is_unread = getattr(job.source, "arrays", None) is not None and not networks
        return "only networks read arrays" if is_unread else None
    if section in ("encoder", "scheduler", "weight_seed"):
        is_on = section in config.objects or config.values[section]
        if is_on and not networks:
            return "it is for networks"
        is_left_out = "." in key and "_target_" not in config.values[section]
        return f"no {section} is named that could take it" if is_left_out else None
    if key == "seeds" and job.split_by and job.seeds > 1:
        return f"split={config.choices['split']} gives the same splits under every seed"
    if key == "bag" and config.values["bag"] and "bag" not in settings:
        return "only a single network can be bagged"
    if section == "tune" and config.values["tune"]["trials"] and "tune" not in settings:
        return "the model has no search_space"
    if (section == "tune" and key != "tune.trials") or "search_space" in key.split("."):
        return None if config.values["tune"]["trials"] else "it needs tune.trials"
    if section in ("trainer", "ckpt_path", "score_val_every"):
        return _why_not_for_trainer(key, config, job)
    is_shared = key.removeprefix("model.") in (*SHARED_SETTINGS, *OF_PERCEPTRON)
    if is_shared and networks and (why := _why_replaced(key, config, job)):
        return why
    if key in SHARED_SETTINGS:
        members = config.values["model"].get("members", {}).values()
        is_taken = any(key in (model or {}) for model in [config.values["model"], *members])
        return None if is_taken else _NOT_TAKEN
    return None


def _why_not_for_trainer(key: str, config: JobConfig, job: Job) -> str | None:
    training, is_one_network = job.training, job.model.is_network
    is_logged = config.choices["logger"] != "none"
    if key in ("trainer.limit_test_batches", "trainer.limit_predict_batches"):
        return "a job scores all its test rows"
    if (
        key == "score_val_every"
        and training.score_val_every
        and not (is_logged or training.callbacks)
    ):
        return "it needs a logger"
    of_one_network = {
        "ckpt_path": training.ckpt_path,
        "score_val_every": training.score_val_every,
        "trainer.enable_checkpointing": training.arguments.get("enable_checkpointing"),
    }
    if key in of_one_network:
        return "it is for a single network" if of_one_network[key] and not is_one_network else None
    if key.startswith("trainer.callbacks") and training.callbacks:
        from survlab.training.trainer import why_callbacks_are_idle  # Lightning is slow to import

        return why_callbacks_are_idle(training.callbacks, job.model, is_logged)
    return None if job.model.networks else _NOT_TAKEN


def _why_replaced(key: str, config: JobConfig, job: Job) -> str | None:
    """For a network's setting that an encoder or a callback takes the place of."""
    name, encoder = key.removeprefix("model."), job.model.networks[0].encoder
    if encoder and name in OF_PERCEPTRON and key not in config.values["encoder"]:
        return f"it is the default encoder's. Give {encoder.name} its own, as encoder.<name>"
    if name == "patience" and job.model.stops_early and job.training.callbacks:
        from survlab.training.callbacks.stopping import replaces_patience

        if replaces_patience(job.training.callbacks):
            return "one of trainer.callbacks decides when training ends"
    return None
