"""Time 50 seeds of DeepSurv with the `resnet` encoder on a GPU, in survlab and in plain Lightning.

    python scripts/benchmarks/gpu.py 1000 20000

Each number is the rows of a simulated cohort of 20 columns. Both sides have the same network,
splits, batches, optimiser and early stopping, and give Harrell's C. Each runs in a new process with
one thread, and its start-up is counted. The peer fits only `--peer-seeds`: those after its first,
which warms the GPU up, are scaled to the other 49.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from multiprocessing import get_context

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from sksurv.metrics import concordance_index_censored
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import survlab
from survlab.data.splits import Holdout, draw_splits
from survlab.data.synthetic import Synthetic
from survlab.models.neural import Inputs
from survlab.models.neural.encoders.resnet import ResNet

SEEDS, COLUMNS = 50, 20
BATCH, WIDTH, RATE, EPOCHS, PATIENCE = 128, 32, 0.01, 300, 10


class PlainDeepSurv(LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Sequential(ResNet(Inputs(COLUMNS), WIDTH), nn.Linear(WIDTH, 1))
        self.best_loss, self.best_weights = np.inf, None

    def loss(self, features, times, events):
        """The partial likelihood. The simulated times have no ties."""
        order = times.argsort(descending=True)
        log_risks, events = self.network(features)[order, 0], events[order]
        return ((log_risks.logcumsumexp(0) - log_risks) * events).sum() / events.sum().clamp_min(1)

    def training_step(self, batch):
        return self.loss(*batch)

    def validation_step(self, batch):
        loss = self.loss(*batch)
        self.log("loss", loss)
        if loss < self.best_loss:
            self.best_loss, self.best_weights = loss, deepcopy(self.state_dict())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), RATE, fused=True)


def fit_plainly(frame, split, accelerator):
    """One split's C."""
    table = torch.tensor(frame.to_numpy(np.float32))
    features, times, events = table[:, :COLUMNS], table[:, -2], table[:, -1]
    features = (features - features[split.train].mean(0)) / features[split.train].std(0)
    train, val = (TensorDataset(features[r], times[r], events[r]) for r in (split.train, split.val))
    torch.manual_seed(split.replica)
    module = PlainDeepSurv()
    Trainer(
        accelerator=accelerator,
        devices=1,
        max_epochs=EPOCHS,
        callbacks=[EarlyStopping("loss", patience=PATIENCE)],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        num_sanity_val_steps=0,
    ).fit(module, DataLoader(train, BATCH, shuffle=True), DataLoader(val, len(val)))
    module.load_state_dict(module.best_weights)
    with torch.no_grad():
        risks = module.network.eval()(features[split.test])[:, 0]
    test = frame.iloc[split.test]
    return concordance_index_censored(test["event"], test["time"], risks.numpy())[0]


def peer_fits(rows, seeds, accelerator):
    """Each fit's seconds and C."""
    source, fits = Synthetic(rows, COLUMNS, nonlinear=True), []
    frame = source.frame()
    for split in draw_splits(source.load(), Holdout(), seeds):
        start = time.perf_counter()
        concordance = fit_plainly(frame, split, accelerator)
        fits.append((time.perf_counter() - start, concordance))
    return fits


def time_peer(rows, seeds, accelerator):
    """Seconds for all `SEEDS`, and the mean C of the first `seeds`."""
    start = time.perf_counter()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        fits = pool.submit(peer_fits, rows, seeds, accelerator).result()
    seconds, concordances = np.transpose(fits)
    return time.perf_counter() - start + (SEEDS - seeds) * seconds[1:].mean(), concordances.mean()


def time_survlab(rows, seeds, accelerator):
    """The same."""
    with tempfile.TemporaryDirectory() as out:
        overrides = (
            f"data=synthetic data.rows={rows} data.columns={COLUMNS} data.nonlinear=true "
            f"model=deepsurv encoder=resnet encoder.width={WIDTH} batch_size={BATCH} lr={RATE} "
            f"patience={PATIENCE} trainer.max_epochs={EPOCHS} trainer.accelerator={accelerator} "
            f"seeds={SEEDS} interp=step metrics=c_harrell explain=false logger=none"
        )
        command = [sys.executable, "-m", "survlab", "train", *overrides.split(), f"out={out}"]
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds, results = time.perf_counter() - start, survlab.load_results(out)
    is_shared = (results["subset"] == "test") & (results["replica"] < seeds)
    return seconds, results.loc[is_shared, "c_harrell"].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--peer-seeds", type=int, default=5, choices=range(2, SEEDS + 1))
    parser.add_argument("--accelerator", default="gpu")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    found = {}
    for rows in arguments.rows:
        work = rows, arguments.peer_seeds, arguments.accelerator
        found[rows] = *time_survlab(*work), *time_peer(*work)
    table = pd.DataFrame(found, ["survlab_s", "survlab_c", "peer_s", "peer_c"]).T
    print(table.assign(ratio=table["peer_s"] / table["survlab_s"]).round(3).to_string())


if __name__ == "__main__":
    main()
