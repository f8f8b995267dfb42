"""The log of each failed job: its name, its cause, and then the traceback."""

import traceback
from contextlib import suppress
from pathlib import Path

import pandas as pd

from survlab.results.store import Record, Store

FOLDER = "failed"


def write_failure(
    sweep_folder: Path, record: Record, name: str, cause: str, error: Exception
) -> None:
    with suppress(OSError):  # a full disk may be the cause
        (sweep_folder / FOLDER).mkdir(parents=True, exist_ok=True)
        text = "\n".join([name, cause, "".join(traceback.format_exception(error))])
        (sweep_folder / FOLDER / f"{record.name}.log").write_text(text, "utf-8")


def failed_jobs(store: Store) -> pd.DataFrame:
    """The `job` and latest `cause` of each that failed and still has no results."""
    stored = {path.name.partition("-")[0] for path in store.files()}
    logs = {
        path.name.partition("-")[0]: path
        for path in sorted(store.folder.parent.glob(f"sweeps/*/{FOLDER}/*.log"))
    }
    unresolved = [
        path.read_text("utf-8", "replace").split("\n")
        for job, path in logs.items()
        if job not in stored
    ]
    return pd.DataFrame(
        [lines[:2] for lines in unresolved if len(lines) > 1], columns=["job", "cause"]
    )
