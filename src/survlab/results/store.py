"""The results store: one Parquet file per job under `<out>/results/`.

A file is named `<settings hash>-<selection hash>.parquet`, and is written whole before it takes
that name, so any number of sweeps can share a folder. It is replaced only when its job runs again
for an output that it lacked.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from survlab.disk import PathLike, replacing
from survlab.errors import SurvlabError

FORMAT_VERSION = 3  # format 2 has no `cause`; format 1 also lacks `chosen`, `explained`, `times`
# Raised by any release that changes a result. It is one of a job's settings, so earlier results
# still open but are neither taken for finished jobs nor pooled with new ones.
RESULTS_REVISION = 2

JOB_COLUMNS = ["dataset", "model", "anchors", "censored_share"]
ROW_COLUMNS = ["replica", "subset", "cause", "interp"]  # `cause` only where causes compete
DETAIL_COLUMNS = ["note", "train_rows", "scored_rows", "chosen"]
# Only where splits are no random repeats: the test rows' name, and `error_<metric>`.
GROUP, ERROR = "group", "error_"
KEPT = ("predictions", "splits", "models")  # folders, whose entries are named by job
_ASKED = ".asked"
# What jobs had before these settings existed. It is not hashed, so that those stay the same jobs.
_IMPLIED = [("encoder", "mlp")]
# To tell jobs apart, these settings say the most to a reader, and hashes the least.
_NAMING, _HASHES = ("encoder", "scheduler"), ("state", "hash", "code")
_PROVENANCE = ["commit", "config", "command", "versions"]
_ROW_ORDER = [("replica", "ascending"), ("subset", "descending")]
Setting = str | float | bool | None


@dataclass(frozen=True)
class Record:
    """What identifies a job's file.

    `settings` is all that affects a row's values. The rest only selects rows and columns.
    """

    settings: Mapping[str, Setting]
    seeds: int  # replicas from 0 up to this; under k-fold, repeats times folds
    interps: list[str]
    metrics: list[str]
    explained: bool = False
    times: list[float] = field(default_factory=list)  # asked for, of the calibration plots

    @cached_property
    def job(self) -> str:
        return _digest({k: v for k, v in self.settings.items() if (k, v) not in _IMPLIED}, 16)

    @cached_property
    def name(self) -> str:
        selection = [
            self.seeds,
            sorted(self.interps),
            sorted(self.metrics),
            self.explained,
            self.times,
        ]
        return f"{self.job}-{_digest(selection, 8)}"

    def covers(self, other: Record) -> bool:
        """Whether this job's file has every row and column of `other`'s."""
        return (
            self.job == other.job
            and self.seeds >= other.seeds
            and set(self.interps) >= set(other.interps)
            and set(self.metrics) >= set(other.metrics)
            and (not other.explained or (self.explained and other.times in ([], self.times)))
        )


class Store:
    def __init__(self, out: PathLike) -> None:
        self.folder = Path(out).expanduser() / "results"

    def path(self, record: Record) -> Path:
        return self.folder / f"{record.name}.parquet"

    def files(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.parquet"))

    def find(self, records: Iterable[Record]) -> dict[str, Path]:
        """By record name, a stored file that covers it; records with none are left out."""
        return {name: paths[-1] for name, paths in self.covering(records).items() if paths}

    def covering(self, records: Iterable[Record]) -> dict[str, list[Path]]:
        """By record name, all the stored files that cover it."""
        by_job = _by_job(self.files())
        return {
            record.name: [path for path in by_job[record.job] if _open(path)[1].covers(record)]
            for record in records
        }

    def outputs(self, files: Iterable[Path]) -> dict[str, list[str]]:
        """What the runs that stored these files also wrote, and is still there: by kind, paths."""
        found = {}
        for file in files:
            # Before outputs were recorded, every run had gone to W&B by default.
            for kind, paths in _extras(_open(file)[0]).get("outputs", {"wandb": []}).items():
                if all((self.folder.parent / path).exists() for path in paths):
                    found[kind] = paths
        return found

    def read(self, records: Sequence[Record]) -> pd.DataFrame:
        """`load_results`, cut to the rows and columns that these stored records ask for."""
        return _read(dict.fromkeys(self.find(records).values()), records)

    def note_asked(self, records: Iterable[Record]) -> None:
        """Remember that these jobs are now the latest, whether they run or are stored already."""
        with suppress(OSError):  # stored results can be shown from a read-only folder
            self.folder.mkdir(parents=True, exist_ok=True)
            with (self.folder / _ASKED).open("a") as log:
                log.write(f"\n{' '.join(record.job for record in records)}")

    def recency(self) -> dict[str, tuple[int, float]]:
        """By stored job, its last line in `note_asked`'s log; failing that, its files' time."""
        lines = []
        with suppress(FileNotFoundError):
            lines = (self.folder / _ASKED).read_text(errors="replace").splitlines()
        asked = {job: number for number, line in enumerate(lines, 1) for job in line.split()}
        return {
            job: (asked[job], 0) if job in asked else (0, max(p.stat().st_mtime for p in paths))
            for job, paths in self._files_by_job.items()
        }

    def set_aside(self, records: Iterable[Record], folder: Path) -> None:
        """Move every file of these jobs into `folder`, kept ones too, so that they run again."""
        by_job, out = _by_job(self.files()), self.folder.parent
        for job in {record.job for record in records}:
            moves = {path: folder / path.name for path in by_job[job]}
            for kind in KEPT:
                moves |= {path: folder / kind / path.name for path in out.glob(f"{kind}/{job}*")}
            for path, target in moves.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                path.move(target)

    def read_extras(self, job: str, cause: str | None = None) -> dict[str, Any]:
        """What was stored beside a job's scores, with the explanation and example of that `cause`.

        Of several files, that with the most splits counts, and the others add calibration times.
        """
        extras: dict[str, Any] = {}
        plots: dict[float, Any] = {}
        for file, _ in sorted(
            map(_open, self._files_by_job[job]), key=lambda opened: opened[1].seeds
        ):
            stored = _extras(file)
            stored |= stored.pop("by_cause", {}).get(cause, {})
            stored = {name: value for name, value in stored.items() if value}
            extras |= stored | {"metrics": extras.get("metrics", {}) | stored.get("metrics", {})}
            plots |= {p["time"]: p for p in stored.get("explanation", {}).get("calibration", ())}
        if plots:
            extras["explanation"]["calibration"] = [plots[time] for time in sorted(plots)]
        return extras

    @cached_property
    def _files_by_job(self) -> dict[str, list[Path]]:
        """As the folder was when first asked."""
        return _by_job(self.files())

    def write(
        self, record: Record, scores: pd.DataFrame, extras: Mapping[str, Any] | None = None
    ) -> None:
        """Store a job. `extras` is JSON for the report, which `read_extras` gives back."""
        metadata = {
            "survlab": json.dumps({"format": FORMAT_VERSION, **asdict(record)}),
            "survlab.extras": json.dumps(extras or {}),
        }
        types = dict.fromkeys(["cause", "note", "chosen", GROUP], pa.string())
        table = pa.table(
            {name: pa.array(col, types.get(name), from_pandas=True) for name, col in scores.items()}
        )
        with (
            replacing(self.path(record)) as file,
            pq.ParquetWriter(
                file, table.schema, store_schema=False, write_page_checksum=True
            ) as writer,
        ):
            writer.write_table(table)
            writer.add_key_value_metadata(metadata)


def load_results(out: PathLike = "runs") -> pd.DataFrame:
    """All results under `out`: one row per job, split, subset, cause and interpolator.

    The columns are `dataset`, `model`, `anchors`, `censored_share`, `replica`, `subset`, `interp`,
    the metrics, `note` (why a metric is missing), `train_rows`, `scored_rows`, `chosen` (tuned
    values and weights, as JSON), and then `job` and every other setting that affects a result.
    If any job has competing risks, `cause` comes before `interp`, and is empty for the others.
    Jobs with `split.by` add `group`; they and jobs of one split add `error_<metric>`.
    """
    return _read(_some_files(out))


def load_provenance(out: PathLike = "runs") -> pd.DataFrame:
    """By `job`, where its numbers came from: `commit`, the resolved `config`, and more."""
    store = Store(out)
    extras = {job: store.read_extras(job) for job in _by_job(_some_files(out))}
    table = pd.DataFrame([[e.get(name) for name in _PROVENANCE] for e in extras.values()])
    return table.set_axis(_PROVENANCE, axis=1).set_axis(pd.Index(extras, name="job"))


def _some_files(out: PathLike) -> list[Path]:
    if not (files := Store(out).files()):
        raise SurvlabError(f"No results in {out}. `survlab train out={out}` puts them there.")
    return files


def _extras(file: pq.ParquetFile) -> dict[str, Any]:
    return json.loads(file.metadata.metadata.get(b"survlab.extras", b"{}"))


def _by_job(files: Iterable[Path]) -> dict[str, list[Path]]:
    by_job = defaultdict(list)
    for path in files:
        by_job[path.name.partition("-")[0]].append(path)
    return by_job


def _read(files: Iterable[Path], asked: Sequence[Record] = ()) -> pd.DataFrame:
    """In Arrow until the end: pandas takes longer over these few rows than a small job does."""
    tables, settings, metrics = [], {}, {}
    for path in files:
        file, record = _open(path)
        with _reading(path):
            table = file.read(use_threads=False)
            table.validate(full=True)
        tables.append(table.append_column("job", pa.repeat(record.job, len(table))))
        settings[record.job] = record.settings
        metrics.update(dict.fromkeys(record.metrics))
    scores = pa.concat_tables(tables, promote_options="permissive")
    row_columns = [name for name in ROW_COLUMNS if name in scores.column_names]
    if len(tables) > len(settings):  # a job was run again with more seeds, interpolators or metrics
        merged = scores.to_pandas().groupby(
            ["job", *row_columns], as_index=False, sort=False, dropna=False
        )
        scores = pa.Table.from_pandas(merged.first(), scores.schema).replace_schema_metadata()
    if asked:
        scores = scores.filter(_is_asked(scores, asked))
        metrics = {name: None for name in metrics if any(name in r.metrics for r in asked)}

    jobs = _settings_table(settings)
    scores = scores.append_column("position", pc.index_in(scores["job"], jobs["job"]))
    scores = scores.sort_by([("position", "ascending"), *_ROW_ORDER])
    jobs = jobs.take(scores["position"])
    found = {name: table[name] for table in (scores, jobs) for name in table.column_names}
    optional = [name for name in (GROUP, *(ERROR + metric for metric in metrics)) if name in found]
    names = dict.fromkeys(
        [*JOB_COLUMNS, *row_columns, *metrics, *DETAIL_COLUMNS, *optional, *jobs.column_names]
    )
    nothing = pa.nulls(len(scores), pa.string())  # for `chosen` in format 1
    results = pa.table({name: found.get(name, nothing) for name in names}).to_pandas(
        use_threads=False
    )
    results["chosen"] = results["chosen"].astype("string")
    return results


def _is_asked(scores: pa.Table, asked: Sequence[Record]) -> list[bool]:
    seeds: dict[tuple[str, str], int] = defaultdict(int)
    for record in sorted(asked, key=lambda record: record.seeds):
        seeds |= {(record.job, interp): record.seeds for interp in record.interps}
    rows = zip(*(scores[name].to_pylist() for name in ("job", "interp", "replica")), strict=True)
    return [replica < seeds[job, interp] for job, interp, replica in rows]


def job_table(results: pd.DataFrame) -> pd.DataFrame:
    """The settings in `load_results`, a row per job, indexed by `job`."""
    settings = [*JOB_COLUMNS, *results.columns[results.columns.get_loc("job") + 1 :]]
    return results.drop_duplicates("job").set_index("job")[settings]


def telling_columns(jobs: pd.DataFrame, known: Sequence[str]) -> list[str]:
    """The columns that, beside those `known`, are needed to tell the rows of `jobs` apart."""
    names = sorted(jobs, key=lambda name: (name not in _NAMING) + name.endswith(_HASHES))
    codes = {name: pd.factorize(jobs[name])[0] for name in names} if len(jobs) > 1 else {}

    def distinct(names: Iterable[str]) -> int:
        return len(set(zip(*(codes[name] for name in names), strict=True))) or 1

    telling: list[str] = []
    for name in codes:
        if distinct([*known, *telling, name]) > distinct([*known, *telling]):
            telling.append(name)
    for name in [name for name in telling if name not in _NAMING]:  # later ones may suffice
        others = [other for other in telling if other != name]
        if distinct([*known, *others]) == distinct([*known, *telling]):
            telling = others
    return telling


def setting_text(value: object) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def metric_columns(results: pd.DataFrame) -> list[str]:
    """The columns of `load_results` that are metrics."""
    names = results.columns.tolist()
    return names[names.index("interp") + 1 : names.index("note")]


def _settings_table(settings: Mapping[str, Mapping[str, Setting]]) -> pa.Table:
    """A row per job, in a fixed order."""
    names = dict.fromkeys(chain(*settings.values(), JOB_COLUMNS))
    columns = {"job": pa.array(settings.keys())}
    for name in names:
        values = [of_job.get(name) for of_job in settings.values()]
        values = [str(v) if isinstance(v, dict) else v for v in values]  # a callback
        is_float = name in ("anchors", "censored_share")
        kinds = {float if _is_number(value) else type(value) for value in values} - {type(None)}
        if len(kinds) > 1 or kinds == {int}:  # hidden=8 and [8,8]; or too large for Arrow
            values = [None if value is None else str(value) for value in values]
        columns[name] = pa.array(values, pa.float64() if is_float else None)
    order = [*JOB_COLUMNS, *sorted(names.keys() - JOB_COLUMNS)]
    return pa.table(columns).sort_by([(name, "ascending") for name in order])


def _is_number(value: Setting) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**53)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError) as error:
        if isinstance(error, PermissionError | FileNotFoundError):
            raise
        raise SurvlabError(
            f"{path} is damaged or is not a survlab result. Move it away, and its job runs again."
        ) from error


def _open(path: Path) -> tuple[pq.ParquetFile, Record]:
    with _reading(path):
        file = pq.ParquetFile(path, page_checksum_verification=True)
        header = json.loads(file.metadata.metadata[b"survlab"])
    if header.pop("format") > FORMAT_VERSION:
        raise SurvlabError(f"{path} was written by a newer survlab. Upgrade to read it.")
    return file, Record(**header)


def _digest(value: Any, length: int) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]
