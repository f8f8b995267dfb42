"""How often the 95% intervals of one split, and of pooled centres, cover the truth.

    python scripts/checks/places.py

Simulated centres are scored by `split=group`. The truth is the score on one very large test set,
or where centres differ, the mean over all of them. Pools are random sets of the centres.
"""

import numpy as np
import pandas as pd

import survlab
from survlab.metrics.scoring import bounds_of
from survlab.results.pooling import Scale, pool

METRICS = ["c_harrell", "ibs", "auc", "auc_at_horizon", "brier", "ipa", "observed_expected"]
METRICS += ["calibration_slope"]
CENTRES, POOLS = 100, 1000
random = np.random.default_rng(0)


def scores(sizes, spread, split):
    centre = np.repeat(np.arange(len(sizes)), sizes)
    level, slope = random.normal(0, spread, (2, len(sizes)))[:, centre]
    x = random.normal(size=len(centre))
    time = random.exponential(np.exp(-level - (0.8 + slope / 2) * x))
    end = random.uniform(0.2, 3, len(x))
    columns = {"x": x, "centre": centre, "time": np.minimum(time, end), "event": time < end}
    return survlab.train(
        pd.DataFrame(columns),
        **{"time": "time", "event": "event", "model": "cox", "interp": "km", "explain": False},
        split={**split, "by": "centre"},
        horizon=0.7,
        metrics=METRICS,
    )


def centres(spread):
    return scores(random.integers(80, 300, CENTRES), spread, {"name": "group"})


def pooled_coverage(values, errors, scale, truth, count):
    drawn = (random.choice(len(values), count, replace=False) for _ in range(POOLS))
    pools = [pool(values[some], errors[some], scale) for some in drawn]
    return np.mean([pooled.low <= truth <= pooled.high for pooled in pools])


def main():
    large = scores([20_000, 100_000], 0, {"name": "temporal", "at": 1}).iloc[0]
    alike, unlike = pd.concat([centres(0), centres(0)]), centres(0.4)
    coverage = {}
    for metric in METRICS:
        scale, truth, columns = (
            Scale.within(bounds_of(metric)),
            large[metric],
            [metric, f"error_{metric}"],
        )
        values, errors = alike[columns].to_numpy().T
        low, high = scale.intervals(values, errors)
        found = {
            "one split": np.mean(np.abs(values - truth) <= 1.96 * errors),
            "one centre": np.mean((low <= truth) & (truth <= high)),
        }
        others = unlike[columns].to_numpy().T
        mean = scale.back(scale.onto(others[0]).mean())
        for count in 4, 10:
            found[f"{count} alike"] = pooled_coverage(values, errors, scale, truth, count)
            found[f"{count} unlike"] = pooled_coverage(*others, scale, mean, count)
        coverage[metric] = found
    print(pd.DataFrame(coverage).T.round(3).to_string())


if __name__ == "__main__":
    main()
