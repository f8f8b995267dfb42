"""Test curves that `keep=predictions` wrote."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from survlab.disk import PathLike
from survlab.errors import SurvlabError
from survlab.paths import file_name

FORMAT_VERSION = 2  # format 1 has no `cause` or `incidence`
_COLUMNS = [
    "job",
    "interp",
    "replica",
    "row_id",
    "cause",
    "time",
    "survival",
    "incidence",
    "on_grid",
]
_KEY = b"survlab.format"


def predictions_folder(out: Path, job: str, interp: str) -> Path:
    """It has a file `<replica>.parquet` for each split."""
    return out / "predictions" / job / file_name(interp)


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    columns = pa.Table.from_pandas(table, preserve_index=False)
    pq.write_table(columns.replace_schema_metadata({_KEY: str(FORMAT_VERSION)}), path)


def load_predictions(
    out: PathLike = "runs", job: str | None = None, interp: str | None = None
) -> pd.DataFrame:
    """A row for each `job`, `interp`, `replica`, `row_id` and `time`, with the `survival` there.

    `row_id` counts the table's rows from 1, and `on_grid` marks the times that were scored.
    A job with competing risks has a row for each `cause` too, with its `incidence` instead.
    """
    folder = Path(out).expanduser() / "predictions"
    files = [
        file
        for file in folder.glob("*/*/[!.]*.parquet")
        if job in (None, file.parent.parent.name)
        and (interp is None or file_name(interp) == file.parent.name)
    ]
    if not files:
        raise SurvlabError(f"No such predictions in {out}. keep=predictions puts them there.")
    in_order = sorted(files, key=lambda file: (file.parent, len(file.stem), file.stem))
    table = pa.concat_tables(map(_read, in_order), promote_options="permissive")
    return table.select([name for name in _COLUMNS if name in table.column_names]).to_pandas()


def _read(file: Path) -> pa.Table:
    try:
        table = pq.ParquetFile(file).read()
        version = int((table.schema.metadata or {})[_KEY])
    except (pa.ArrowException, KeyError) as error:
        raise SurvlabError(f"{file} is damaged, or survlab did not write it.") from error
    if version > FORMAT_VERSION:
        raise SurvlabError(f"{file} was written by a newer survlab. Upgrade to read it.")
    return table
