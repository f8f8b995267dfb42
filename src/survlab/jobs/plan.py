"""What a sweep has to run: its distinct jobs, each with the record that it is stored under."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from survlab.data.cohort import Cohort, Source
from survlab.errors import SurvlabError
from survlab.jobs.build import build_job
from survlab.jobs.checks import check_against_data, check_all_are_used
from survlab.jobs.configs import JobConfig
from survlab.jobs.recording import job_settings, resolved_config
from survlab.jobs.worker import Failure, PlannedJob, Worker
from survlab.results.store import Record, Store, setting_text
from survlab.training.job import forget_data, load_cohort


def plan(
    configs: Sequence[JobConfig],
    swept: Sequence[str],
    show: Callable[[Source, Cohort], None] | None = None,
) -> tuple[list[PlannedJob], list[Failure]]:
    """The jobs, and the failures of those whose data cannot be read.

    Configs that differ only in what their model ignores, such as a Cox model's `anchors`, are
    one job. A bad setting in any config is an error. `show` gets each cohort that is read.
    """
    built = [(config, build_job(config)) for config in configs]
    check_all_are_used(built)
    by_source = defaultdict(list)
    for config, job in built:
        by_source[job.source, job.split_by].append((config, job))

    planned, failures = {}, {}
    forget_data()  # a file may have changed since an earlier plan
    for (source, split_by), of_source in by_source.items():
        cohort, cause = None, ""
        try:
            cohort = load_cohort(source, split_by)
        except SurvlabError as error:
            cause = str(error)
        if cohort and show:
            show(source, cohort)
        for config, asked in of_source:
            job = asked.suited_to(cohort) if cohort else asked
            record = Record(
                job_settings(config, job, cohort),
                max(job.splitter.replicas(job.seeds)) + 1,
                list(job.interpolators),
                list(job.metrics),
                job.explain,
                list(job.calibration_times),
            )
            name = _name(record, job.seeds, swept)
            if not cohort:
                failures[record.name] = Failure(name, cause)
                continue
            check_against_data(job, cohort)
            wants_log = config.is_overridden("logger") or bool(job.training.score_val_every)
            planned[record.name] = PlannedJob(
                name,
                job,
                record,
                len(cohort),
                resolved_config(config, job),
                wants_log,
                cohort.causes,
            )
    return _neighbours_share_data(planned.values()), list(failures.values())


def still_to_run(jobs: Sequence[PlannedJob], worker: Worker) -> list[PlannedJob]:
    """Those that are not done. Under `overwrite`, stored files move to the sweep's folder."""
    worker.tracker.check_job_count(len(jobs))
    store, replaced = Store(worker.out), [p.record for p in jobs if p.job.overwrite]
    store.set_aside(replaced, worker.sweep_folder / "overwritten")
    if jobs:
        store.note_asked(planned.record for planned in jobs)
    return worker.not_done(jobs)


def _neighbours_share_data(jobs: Iterable[PlannedJob]) -> list[PlannedJob]:
    """Only the latest cohort and preprocessing are kept, so jobs that share them go together."""
    groups: dict[Source, dict[Hashable, list[PlannedJob]]] = defaultdict(lambda: defaultdict(list))
    for planned in jobs:
        job = planned.job
        groups[job.source][job.splitter, job.seeds, job.censored_share, job.screen].append(planned)
    return [planned for source in groups for group in groups[source].values() for planned in group]


def _name(record: Record, seeds: int, swept: Sequence[str]) -> str:
    values = {**record.settings, "seeds": seeds, "interp": ",".join(record.interps)}
    values.pop("dataset"), values.pop("model")
    shown = dict.fromkeys(
        key for key in ["anchors", "censored_share", "landmark", "horizon", *swept] if key in values
    )
    words = [record.settings["dataset"], record.settings["model"]]
    return " ".join([*map(str, words), *(f"{key}={setting_text(values[key])}" for key in shown)])
