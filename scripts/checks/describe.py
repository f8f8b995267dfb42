"""Check how often the 95% limits of `survlab describe` hold the truth, and its tests' size.

    python scripts/checks/describe.py [cohorts per design, 1000]

Two arms of 150 have the same constant hazards of two causes. A test "covers" where p > 0.05. With
weights, rows with an event are sampled twice as often as the others. Pairs share half their times.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survlab.data.cohort import Cohort
from survlab.descriptive.description import QUANTILES, Description
from survlab.descriptive.question import Question

ROWS, HORIZON, LOSS, SHARES = 300, 1.0, 0.4, {"1": 0.6, "2": 0.4}
DESIGNS = "plain", "entry", "weights", "pairs"


@dataclass(frozen=True)
class Simulated:
    design: str
    seed: int
    name: str = "simulated"

    def load(self) -> Cohort:
        random = np.random.default_rng(self.seed)
        size = 4 * ROWS
        event_time, loss = random.exponential([1, 1 / LOSS], (size, 2)).T
        if self.design == "pairs":
            is_shared = random.random(size // 2) < 0.5
            event_time[1::2] = np.where(is_shared, event_time[::2], event_time[1::2])
        entry = random.random(size) * (random.random(size) < 0.5) * (self.design == "entry")
        cause = random.choice([1, 2], size, p=[*SHARES.values()]) * (event_time < entry + loss)
        time, arm = np.minimum(event_time, entry + loss), np.arange(size) % 2
        frame = pd.DataFrame({"time": time, "event": cause, "arm": arm})
        is_kept, columns = time > entry, {}
        if self.design == "entry":
            frame["entry"], columns = entry, {"entry": "entry"}
        if self.design == "weights":
            frame["weight"], columns = np.where(cause, 1, 2), {"weights": "weight"}
            is_kept = random.random(size) < 1 / frame["weight"]
        if self.design == "pairs":
            frame["pair"], columns = np.arange(size) // 2, {"patient": "pair"}
        return Cohort.from_frame(frame[is_kept][:ROWS], causes=[1, 2], **columns)


def truths() -> dict[tuple[str, str], float]:
    """By cause and quantity."""
    risk = 1 - np.exp(-HORIZON)
    known = {("", name): -np.log(1 - level) for name, level in QUANTILES.items()}
    known |= {("", "survival"): 1 - risk, ("", "rmst"): risk}
    known |= {("", "rmst_difference"): 0, ("", "rmst_ratio"): 1}
    known["", "median_follow_up"] = np.log(2) / LOSS
    for cause, share in SHARES.items():
        known[cause, "incidence"], known[cause, "time_lost"] = (
            share * risk,
            share * (HORIZON - risk),
        )
        known[cause, "time_lost_difference"], known[cause, "time_lost_ratio"] = 0, 1
        known[cause, "lower_quartile"] = -np.log(1 - 0.25 / share)
    return known


def coverage(design: str, cohorts: int) -> dict[tuple[str, str], float]:
    known, covered = truths(), defaultdict(list)
    for seed in range(cohorts):
        table = Description(Simulated(design, seed), Question(by="arm", horizon=HORIZON)).table
        for row in table.fillna({"cause": ""}).itertuples():
            key = row.cause, row.quantity
            if row.quantity in ("logrank", "gray"):
                covered[key].append(row.p > 0.05)
            elif key in known and row.group != "all" and not np.isnan(row.low):
                covered[key].append(row.low <= known[key] and not row.high < known[key])
    return {key: 100 * np.mean(hits) for key, hits in covered.items()}


if __name__ == "__main__":
    cohorts = int(sys.argv[1]) if sys.argv[1:] else 1000
    print(pd.DataFrame({design: coverage(design, cohorts) for design in DESIGNS}).round(1))
