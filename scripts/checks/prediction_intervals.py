"""How often the 95% intervals of `predict` hold the simulator's true survival or incidence.

    python scripts/checks/prediction_intervals.py [cohorts per case] [case ...]

Each cohort has 300 subjects. It predicts for 20 new ones at three times, and the coverage is over
all of them, by time.
"""

import logging
import sys

import numpy as np

import survlab
from survlab.data.synthetic import Synthetic

TIMES, GIVEN = [150, 300, 500], 80
# By name, the simulator's settings and those of the fit.
CASES = {
    "cox": ({}, {}),
    "strata_entry": ({"strata": 3, "entry": 0.7}, {"strata": "stratum", "entry": "entry"}),
    "weights": ({"weights": True}, {"weights": "weight"}),
    "recurrent": ({"events": 3}, {"id": "id", "entry": "entry"}),
    "causes": ({"causes": 2}, {"causes": [1, 2]}),
    "causes_weights_entry": (
        {"causes": 2, "weights": True, "entry": 0.7},
        {"causes": [1, 2], "weights": "weight", "entry": "entry"},
    ),
    "splines": ({}, {"splines": {"x0": 4}, "interactions": [["x1", "x2"]]}),
    "kaplan_meier": ({"effect": 0}, {"model": "kaplan_meier"}),
    "aalen_johansen_weights": (
        {"effect": 0, "causes": 2, "weights": True},
        {"model": "kaplan_meier", "causes": [1, 2], "weights": "weight"},
    ),
}


def covered(simulation, settings, seed):
    """By time, the share of intervals that hold the truth. An empty one does not."""
    simulator = Synthetic(300, 3, seed=seed, **simulation)
    features = ["x0", "x1", "x2"]
    settings = {"model": "cox", "features": features, "allow": features} | settings
    model = survlab.fit(simulator.frame(), time="time", event="event", **settings)
    new = Synthetic(20, 3, seed=10**6 + seed, strata=simulator.strata).frame()
    given = GIVEN if "entry" in settings else 0
    table = model.predict(new, TIMES, 500, given=given or None, interval=True)

    survival = simulator.survival(new, [given, *TIMES])[:, None]
    truth = [survival[:, :, 1:]]
    if model.causes:
        incidence = simulator.incidence(new, [given, *TIMES])
        truth.append(incidence[:, :, 1:] - incidence[:, :, :1])
    truth = np.hstack(truth) / survival[:, :, :1]
    low, high = (
        table.filter(like=end).to_numpy().reshape(truth.shape) for end in ("_low", "_high")
    )
    return ((low <= truth) & (truth <= high)).mean(axis=0)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    cohorts, *names = sys.argv[1:] or [200]
    for name in names or CASES:
        shares = np.array([covered(*CASES[name], seed) for seed in range(int(cohorts))])
        error = shares.std(axis=0).max() / np.sqrt(len(shares))
        coverage = shares.mean(axis=0).round(3).tolist()
        print(f"{name}: survival, then any incidences {coverage} ± {error:.3f}", flush=True)
