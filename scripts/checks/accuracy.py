"""Compare survlab's mean test scores with the pycox pipeline's, cell by cell.

    python scripts/benchmarks/peer.py --out peer.csv
    python scripts/checks/accuracy.py peer.csv

The two draw their own splits, so means are compared, in units of their combined standard error.
Exits with 1 if survlab is more than three of them worse in any cell.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import survlab

CELL = ["dataset", "model", "anchors", "interp"]
BETTER = {"c_harrell": 1, "ibs": -1, "auc": 1}
LIMIT = 3


def train(reference: pd.DataFrame, out: Path) -> pd.DataFrame:
    def listed(column: str) -> str:
        return ",".join(
            str(value).removesuffix(".0") for value in reference[column].dropna().unique()
        )

    overrides = [f"data={listed('dataset')}", f"model={listed('model')}"]
    overrides += [f"anchors={listed('anchors')}", f"interp=[{listed('interp')}]"]
    overrides += [f"metrics=[{','.join(BETTER)}]", "placement=equal", "partial_intervals=drop"]
    command = [sys.executable, "-m", "survlab", "train", *overrides, "logger=none", f"out={out}"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return survlab.load_results(out)


def compare(results: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """A row per cell and metric; `z` is above zero where survlab is better."""
    cells = results[results["subset"] == "test"].groupby(CELL, dropna=False)
    tables = []
    for metric, sign in BETTER.items():
        ours = cells[metric].agg(survlab="mean", error="sem").reset_index()
        table = reference.merge(ours, on=CELL).rename(columns={metric: "pycox"})
        error = np.hypot(table["error"], table[f"{metric}_se"])
        table["z"] = sign * (table["survlab"] - table["pycox"]) / error
        tables.append(table.assign(metric=metric)[[*CELL, "metric", "survlab", "pycox", "z"]])
    return pd.concat(tables).sort_values("z")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path, help="means and standard errors from peer.py")
    parser.add_argument("--out", type=Path, default=Path("runs/accuracy"))
    arguments = parser.parse_args()
    reference = pd.read_csv(arguments.reference)
    table = compare(train(reference, arguments.out), reference)
    worse, better = table["z"] < -LIMIT, table["z"] > LIMIT
    print(table[worse | better | (table["z"].rank() <= 5)].round(4).to_string(index=False))
    print(f"\n{len(table)} cells: {worse.sum()} worse and {better.sum()} better by over {LIMIT} SE")
    sys.exit(int(worse.any()))
