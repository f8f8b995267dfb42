"""What a sweep has to run: its distinct jobs, each with the record that it is stored under."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from survlab.data.cohort import Cohort, Source
from survlab.errors import SurvlabError
from survlab.jobs.build import build_job, job_settings
from survlab.jobs.configs import JobConfig
from survlab.jobs.worker import Failure, PlannedJob
from survlab.results.store import Record, Store, setting_text
from survlab.training.job import load_cohort


def plan(
    configs: Sequence[JobConfig],
    swept: Sequence[str],
    show: Callable[[Source, Cohort], None] | None = None,
) -> tuple[list[PlannedJob], list[Failure]]:
    """The jobs, and the failures of those whose data cannot be read.

    Configs that differ only in what their model ignores, such as a Cox model's `anchors`, are
    one job. A bad setting in any config is an error. `show` gets each cohort that is read.
    """
    by_source = defaultdict(list)
    for config in configs:
        job = build_job(config)
        by_source[job.source].append((config, job))

    planned, failures = {}, {}
    load_cohort.cache_clear()  # a file may have changed since an earlier plan
    for source, own in by_source.items():
        cohort, cause = None, ""
        try:
            cohort = load_cohort(source)
        except SurvlabError as error:
            cause = str(error)
        if cohort and show:
            show(source, cohort)
        for config, job in own:
            record = Record(
                job_settings(config, job, cohort),
                max(job.splitter.replicas(job.seeds)) + 1,
                list(job.interpolators),
                list(job.metrics),
                job.explain,
                list(job.calibration_times),
            )
            name = _name(record, job.seeds, swept)
            if cohort:
                planned[record.name] = PlannedJob(name, job, record, len(cohort))
            else:
                failures[record.name] = Failure(name, cause)
    return _neighbours_share_data(planned.values()), list(failures.values())


def still_to_run(jobs: Sequence[PlannedJob], store: Store, sweep_folder: Path) -> list[PlannedJob]:
    """Those that are not stored. Under `overwrite`, stored files move to the sweep's folder."""
    records = [planned.record for planned in jobs]
    store.set_aside([p.record for p in jobs if p.job.overwrite], sweep_folder / "overwritten")
    if records:
        store.note_asked(records)
    stored = store.find(records)
    return [planned for planned in jobs if planned.record.name not in stored]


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
