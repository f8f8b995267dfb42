"""What a sweep has to run: its distinct jobs, each with the record that it is stored under."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache

from survlab.data.cohort import Source
from survlab.errors import SurvlabError
from survlab.jobs.build import build_job, job_settings
from survlab.jobs.configs import JobConfig
from survlab.jobs.worker import Failure, PlannedJob
from survlab.results.store import Record, setting_text
from survlab.training.job import load_cohort


def plan(
    configs: Sequence[JobConfig], swept: Sequence[str]
) -> tuple[list[PlannedJob], list[Failure]]:
    """The jobs, and the failures of those whose data cannot be read.

    Configs that differ only in what their model ignores, such as a Cox model's `anchors`, are
    one job. A bad setting in any config is an error.
    """
    jobs = [build_job(config) for config in configs]

    @cache
    def inspect(source: Source) -> tuple[str, int] | SurvlabError:
        try:
            cohort = load_cohort(source)
        except SurvlabError as error:
            return error
        return cohort.fingerprint, len(cohort)

    planned, failures = {}, {}
    for config, job in zip(configs, jobs, strict=True):
        data = inspect(job.source)
        fingerprint, rows = ("", 0) if isinstance(data, SurvlabError) else data
        settings = job_settings(config, job, fingerprint)
        record = Record(
            settings,
            max(job.splitter.replicas(job.seeds)) + 1,
            list(job.interpolators),
            list(job.metrics),
        )
        name = _name(record, job.seeds, swept)
        if isinstance(data, SurvlabError):
            failures[record.name] = Failure(name, str(data))
        else:
            planned[record.name] = PlannedJob(name, job, record, rows)
    return _neighbours_share_data(planned.values()), list(failures.values())


def _neighbours_share_data(jobs: Iterable[PlannedJob]) -> list[PlannedJob]:
    """Only the latest cohort and preprocessing are kept, so jobs that share them go together."""
    groups: dict[Source, dict[Hashable, list[PlannedJob]]] = defaultdict(lambda: defaultdict(list))
    for planned in jobs:
        job = planned.job
        groups[job.source][job.splitter, job.seeds, job.censored_share, job.screen].append(planned)
    return [planned for own in groups.values() for group in own.values() for planned in group]


def _name(record: Record, seeds: int, swept: Sequence[str]) -> str:
    values = {**record.settings, "seeds": seeds, "interp": ",".join(record.interps)}
    values.pop("dataset"), values.pop("model")
    shown = dict.fromkeys(key for key in ["anchors", "censored_share", *swept] if key in values)
    words = [record.settings["dataset"], record.settings["model"]]
    return " ".join([*map(str, words), *(f"{key}={setting_text(values[key])}" for key in shown)])
