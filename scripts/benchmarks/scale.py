"""Time and memory of whole commands at 100,000 and 1,000,000 simulated rows of 20 columns.

    python scripts/benchmarks/scale.py deephit cox

For each model: `train` with one seed, every interpolator and every metric; `fit`; and `predict`
and `evaluate` on a CSV file. Start-up is included, and each has one thread. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from survlab.data.synthetic import Synthetic

SIZES = [100_000, 1_000_000]


def measured(folder, *arguments):
    """Seconds, and the peak memory in GB."""
    start, environment = time.perf_counter(), {**os.environ, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "survlab", *arguments]
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def main(models):
    found = {}
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            # In another process, or each command's peak memory would start from this one's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_rows, rows, f"{folder}/new.csv").result()
            data = ["data=synthetic", f"data.rows={rows}", "data.columns=20"]
            for model in models:
                commands = {
                    "train": [*data, f"model={model}", "seeds=1", "logger=none"],
                    "fit": [*data, f"model={model}", "save=model", "explain=false"],
                    "predict": ["load=model", "input=new.csv", "times=[365,730]"],
                    "evaluate": ["load=model", "input=new.csv"],
                }
                for command, arguments in commands.items():
                    found[model, command, rows] = measured(folder, command, *arguments)
    table = pd.DataFrame(found, ["seconds", "GB"]).T.unstack()
    table["growth", "of time"] = table["seconds", SIZES[1]] / table["seconds", SIZES[0]]
    print(table.round(2).to_string())


def write_rows(rows, path):
    pyarrow.csv.write_csv(pa.table(Synthetic(rows, 20, seed=1).frame()), path)


if __name__ == "__main__":
    main(sys.argv[1:] or ["deephit", "cox"])
