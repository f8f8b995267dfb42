"""Time 50-seed jobs in survlab and in the pycox + scikit-survival pipeline, on one thread.

    python scripts/benchmark.py --data whas500 support_full

Both split, preprocess, fit, and score five interpolators on four metrics, under the interpolation
study's settings. survlab also scores the validation rows, stores the result and logs to W&B
offline. The peer runs fewer seeds and is scaled to 50. Imports and each side's first fit of a
model, which compiles, are left out.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", WANDB_MODE="offline")

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import peer

from survlab.jobs.configs import compose_job
from survlab.jobs.plan import plan
from survlab.jobs.worker import Worker
from survlab.results.tracking.runs import WandbTracker

SEEDS = 50
STUDY = ["placement=equal", "partial_intervals=drop", f"metrics=[{','.join(peer.METRICS)}]"]


def time_survlab(worker, dataset, model, anchors):
    # The warm-up's other data and seeds also evict what survlab keeps between similar jobs.
    for overrides in (["data=veteran", "seeds=2"], [f"data={dataset}", f"seeds={SEEDS}"]):
        config = compose_job([*overrides, *STUDY, f"model={model}", f"anchors={anchors}"])
        jobs, failures = plan([config], [])
        start = time.perf_counter()
        if failures := failures + worker.run(jobs):
            raise SystemExit(failures[0].cause)
    return time.perf_counter() - start


def time_peer(dataset, model, anchors, seeds):
    frame = peer.load(dataset)
    peer.run_seed(frame, model, anchors, seed=seeds)
    start = time.perf_counter()
    for seed in range(seeds):
        peer.run_seed(frame, model, anchors, seed)
    return (time.perf_counter() - start) * SEEDS / seeds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", default=["whas500", "support_full"])
    parser.add_argument("--model", nargs="+", default=peer.MODELS)
    parser.add_argument("--anchors", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=10)
    arguments = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as out:
        worker = Worker(Path(out), Path(out), "benchmark", WandbTracker())
        for dataset in arguments.data:
            for model in arguments.model:
                ours = time_survlab(worker, dataset, model, arguments.anchors)
                theirs = time_peer(dataset, model, arguments.anchors, arguments.peer_seeds)
                rows.append((dataset, model, ours, theirs, theirs / ours))
    table = pd.DataFrame(rows, columns=["dataset", "model", "survlab_s", "peer_s", "ratio"])
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
