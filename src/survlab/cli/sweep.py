"""A sweep from start to end: plan the jobs, run those not yet stored, and sum up."""

import logging
import shlex
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from hydra_plugins.survlab_sweeper import WholeSweep
from survlab.cli.launch import launch
from survlab.cli.table import MOST_LINES, results_table
from survlab.data.cohort import Cohort, Source
from survlab.data.description import terminal_summary
from survlab.data.user.source import FileSource
from survlab.disk import check_writable
from survlab.errors import SurvlabError
from survlab.jobs.configs import compose_jobs
from survlab.jobs.plan import plan, still_to_run
from survlab.jobs.progress import SweepProgress
from survlab.jobs.targets import build
from survlab.jobs.worker import Failure, PlannedJob, Worker
from survlab.report.ratio_tables import terminal_ratios
from survlab.results.failures import FOLDER
from survlab.results.store import Store

log = logging.getLogger(__name__)

_MOST_CAUSES_LISTED = 10


def run_sweep(sweep: WholeSweep, command: str) -> None:
    configs = compose_jobs(sweep)
    tracker = build("logger", configs[0].values)
    jobs, failures = plan(
        configs, [o.key_or_group for o in sweep.overrides if o.is_sweep_override()], _show_summary
    )
    total = len(jobs) + len(failures)
    out = Path(str(configs[0].values["out"])).expanduser()
    store, folder = Store(out), Path(sweep.config.hydra.sweep.dir).expanduser().absolute()

    worker = Worker(out.absolute(), folder, _group_name(sweep), tracker, command)
    pending = still_to_run(jobs, worker)
    if stored := len(jobs) - len(pending):
        log.info("%d of %d jobs are already in %s, and are not run again.", stored, total, out)
    if pending:
        check_writable(store.folder, f"out={out}")
        with (
            closing(tracker),
            SweepProgress(len(pending), lambda: worker.progress(pending)) as progress,
        ):
            failures += launch(sweep, worker, pending, configs[0].overrides, progress)

    _show_results(store, jobs, out)
    if pending and len(failures) < total and (advice := tracker.closing_advice(out)):
        print(advice)
    if failures:
        raise SurvlabError(_failure_summary(failures, total, worker.sweep_folder / FOLDER))


def _show_summary(source: Source, cohort: Cohort) -> None:
    if isinstance(source, FileSource):
        print(f"{source.path}: {terminal_summary(cohort)}\n")


def _group_name(sweep: WholeSweep) -> str:
    """W&B's group: the same for the same overrides, so that a resumed sweep stays together."""
    overrides = [o.input_line for o in sweep.overrides if not o.key_or_group.startswith("logger")]
    experiment = sweep.config.hydra.runtime.choices.get("experiment") or "sweep"
    return f"{experiment}-{zlib.crc32(str(sorted(map(str, overrides))).encode()):08x}"


def _show_results(store: Store, jobs: Sequence[PlannedJob], out: Path) -> None:
    stored = store.find([planned.record for planned in jobs])
    done = [planned for planned in jobs if planned.record.name in stored]
    if not done:
        return
    if sum(len(planned.record.interps) * planned.causes for planned in done) <= MOST_LINES:
        print(results_table(store.read([planned.record for planned in done])), end="\n\n")
    if len(done) == 1 and (effects := store.read_extras(done[0].record.job).get("effects")):
        print(terminal_ratios(effects), end="\n\n")
    print(f"Results are stored. For the report: survlab report {shlex.quote(f'out={out}')}")


def _failure_summary(failures: Sequence[Failure], total: int, logs: Path) -> str:
    names = defaultdict(list)
    for failure in failures:
        names[failure.cause].append(failure.name)
    if len(failures) == total and len(names) == 1:
        return failures[0].cause
    lines = [f"{len(failures)} of {total} jobs failed. The same command tries them again."]
    for cause, (first, *others) in list(names.items())[:_MOST_CAUSES_LISTED]:
        more = f" and {len(others)} more" if others else ""
        lines.append(f"  {first}{more}: {cause}")
    if logs.is_dir():
        lines.append(f"Each one's log is in {logs}")
    return "\n".join(lines)
