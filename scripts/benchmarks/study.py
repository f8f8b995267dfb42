"""Time a whole study in survlab and in the pycox + scikit-survival pipeline, on one thread.

    python scripts/benchmarks/study.py anchors runs/anchors

survlab's time is the whole command, with W&B offline; its results stay in the folder given, which
must be new. The peer runs every one of the same jobs on a few seeds and is scaled to 50, without
its imports and its first fit of each model, which compiles.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", WANDB_MODE="offline")

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import peer
import psutil
from tqdm import tqdm

import survlab

SEEDS = 50


def run_survlab(study, out):
    """The command's seconds and peak memory in GB, and its jobs with the seconds of each."""
    started, peak = time.time(), 0
    command = [sys.executable, "-m", "survlab", "train", f"experiment={study}", f"out={out}"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    seconds = time.time() - started
    # A job runs from the end of the one before; the first, from when its W&B run was opened.
    ends = pd.Series({p.name[:16]: p.stat().st_mtime for p in (out / "results").iterdir()})
    first_start = min(path.stat().st_mtime for path in (out / "wandb").glob("*/tmp"))
    ends = ends.sort_values()
    jobs = survlab.load_results(out).drop_duplicates("job").set_index("job")
    return seconds, peak / 1e9, jobs.assign(survlab_s=ends - ends.shift(fill_value=first_start))


def time_peer(job, frame, seeds):
    """The job's seconds at 50 seeds. A seed on which the peer raises counts up to the error."""
    anchors = None if pd.isna(job["anchors"]) else int(job["anchors"])
    share = None if pd.isna(job["censored_share"]) else job["censored_share"]
    hidden = 1 if pd.isna(job["hidden"]) else int(job["hidden"])
    start = time.perf_counter()
    for seed in seeds:
        with suppress(ValueError):
            peer.run_seed(
                frame, job["model"], anchors, seed, share, hidden, job["trainer.max_epochs"]
            )
    return (time.perf_counter() - start) * SEEDS / len(seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["anchors", "censoring"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--peer-seeds", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists, and stored jobs would be skipped")

    seconds, memory, jobs = run_survlab(arguments.study, arguments.out)
    frames = {name: peer.load(name) for name in peer.DATASETS}
    for model in peer.MODELS:
        peer.run_seed(frames["gbsg2"], model, 2, seed=0)
    count = arguments.peer_seeds
    jobs["peer_s"] = [
        time_peer(job, frames[job["dataset"]], [(i * count + k) % SEEDS for k in range(count)])
        for i, job in enumerate(tqdm(jobs.to_dict("records"), "peer", disable=None))
    ]
    sums = jobs.groupby(["dataset", "model"])[["survlab_s", "peer_s"]].sum()
    ratios = (sums["peer_s"] / sums["survlab_s"]).unstack().loc[peer.DATASETS, peer.MODELS]
    totals = sums.groupby("dataset").sum()
    print(ratios.join(totals).round(1).to_string())
    theirs = jobs["peer_s"].sum()
    print(f"\nsurvlab: {seconds:.0f} s, {memory:.2f} GB")
    print(f"peer: {theirs:.0f} s, which is {theirs / seconds:.1f} times as long")


if __name__ == "__main__":
    main()
