"""Whole commands on a small file, from a cold start, beside scripts that use lifelines.

    python scripts/benchmarks/cold.py [rows]

Each is a new process on one thread. The two sides take turns, and the least of five runs counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from survlab.data.synthetic import Synthetic

RUNS = 5
DATA = "data=file data.path=rows.csv data.time=time data.event=event"
PEER_FIT = """
import pickle, lifelines, pandas
model = lifelines.CoxPHFitter().fit(pandas.read_csv("rows.csv"), "time", "event")
print(model.summary)
pickle.dump(model, open("cox.pickle", "wb"))
"""
PEER_PREDICT = """
import pickle, pandas
model, rows = pickle.load(open("cox.pickle", "rb")), pandas.read_csv("rows.csv")
table = model.predict_survival_function(rows, times=[100, 365]).T
table.assign(risk=model.predict_partial_hazard(rows), median=model.predict_median(rows)).to_csv("p")
"""
COMMANDS = [
    (f"fit {DATA} model=cox explain=false save=cox.survlab", PEER_FIT),
    ("predict load=cox.survlab input=rows.csv times=[100,365]", PEER_PREDICT),
    (f"fit {DATA} model=cox horizon=365 save=cox.survlab", None),
    (f"fit {DATA} horizon=365 save=auto.survlab", None),
    ("predict load=auto.survlab input=rows.csv", None),
    ("evaluate load=cox.survlab input=rows.csv", None),
    (f"describe {DATA} by=arm", None),
    (f"extrapolate {DATA} by=arm horizon=7300", None),
    (f"train {DATA} model=cox seeds=5 logger=none overwrite=true", None),
    ("report", None),
]


def seconds(folder, *arguments):
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def main(rows=500):
    with tempfile.TemporaryDirectory() as folder:
        table = Synthetic(rows).frame().round(3).astype({"event": int})
        table.assign(arm=table.index % 2).to_csv(Path(folder, "rows.csv"), index=False)
        for command, peer in COMMANDS:
            sides = [["-m", "survlab", *command.split()], *([["-c", peer]] if peer else [])]
            runs = [[seconds(folder, *side) for side in sides] for _ in range(RUNS)]
            ours, *theirs = map(min, zip(*runs, strict=True))
            beside = "".join(f"; lifelines {s:.2f} s, {s / ours:.2f} times as long" for s in theirs)
            print(f"{command.replace(f' {DATA}', '')}: {ours:.2f} s{beside}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
