"""How often the 95% intervals of a regression's effects cover the truth.

    python scripts/checks/regression.py [repeats] [scenario ...]

Gaps are missing at random: their chance depends on a complete column and on the event.
The scenario `fine_gray` adds a second cause, and its truth is the first one's subdistribution.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from survlab.data.cohort import Cohort
from survlab.data.training_rows import TrainingRows
from survlab.models.linear.cox import Cox
from survlab.models.linear.fine_gray import FineGray
from survlab.regression.ratios import hazard_ratios

ROWS = 400
MAIN = {"x": 0.5, "z": 0.3, "arm=b": -0.5, "stage=II": 0.3, "stage=III": 0.7}
INTERACTION = {"interactions": [["arm", "x"]]}
SPLINE = {"splines": {"x": [-1.3, 0, 1.3]}}
# The model, the true product's and bend's coefficients, and whether there are gaps.
SCENARIOS = {
    "whole": (Cox(**INTERACTION | SPLINE), 0.4, 0.0, False),
    "impute": (Cox(), 0.0, 0.0, True),
    "fill": (Cox(gaps="fill"), 0.0, 0.0, True),
    "interaction": (Cox(**INTERACTION), 0.4, 0.0, True),
    "spline": (Cox(**SPLINE), 0.0, 1.0, True),
    "fine_gray": (FineGray(), 0.0, 0.0, True),
}
FIRST_CAUSE = 0.5  # its final incidence, at a log risk of zero


def bent(x):
    """A natural cubic spline on the knots of `SPLINE`."""
    cubes = np.maximum(np.subtract.outer(x, [-1.3, 0, 1.3]), 0) ** 3
    return cubes @ [1, -2, 1] / 2.6**2


def competing(random, hazard):
    """Times and causes, for each row's subdistribution `hazard` at its event, over its risk."""
    share = -np.expm1(-hazard) / FIRST_CAUSE
    is_first = share < 1
    share = np.where(is_first, share, random.random(ROWS))
    return -np.log1p(-share), np.where(is_first, 1, 2)


def simulate(random, product, bend, has_gaps, has_causes):
    z, arm = random.normal(size=ROWS), random.integers(2, size=ROWS)
    x = 0.5 * z + 0.87 * random.normal(size=ROWS)
    stage = np.digitize(0.5 * z + random.logistic(size=ROWS), [-0.7, 0.7])
    log_risk = np.array([x, z, arm, stage == 1, stage == 2]).T @ [*MAIN.values()]
    log_risk += product * arm * x + bend * bent(x)
    time, end = random.exponential(np.exp(-log_risk)), random.uniform(0, 2, ROWS)
    time, cause = competing(random, time) if has_causes else (time, 1)
    frame = pd.DataFrame({"x": x, "z": z, "time": np.minimum(time, end)})
    frame["event"] = cause * (time < end)
    frame["arm"] = pd.Categorical.from_codes(arm, ["a", "b"])
    frame["stage"] = pd.Categorical.from_codes(stage, ["I", "II", "III"])
    for name in ("x", "stage") if has_gaps else ():  # about 30% of each
        frame[name] = frame[name].mask(
            random.random(ROWS) < expit(-1.3 + 0.7 * z + 0.6 * (frame.event == 1))
        )
    return frame


def covered(effects, product, bend):
    """Whether each kind of interval holds the truth; for a band, the share of its points."""
    terms = hazard_ratios(effects).dropna(subset="per").drop_duplicates("term").set_index("term")
    truths = MAIN | {"arm=b \N{MULTIPLICATION SIGN} x": product}
    for name in terms.index.intersection([*truths]):
        row = terms.loc[name]
        yield name, row.low <= np.exp(truths[name] * row.per) <= row.high
    for curve in pd.DataFrame(effects["curves"]).itertuples():
        x = np.array(curve.values)
        if curve.title.startswith("arm"):
            truth = MAIN["arm=b"] + product * x
        else:
            usual = float(curve.title.partition("against x=")[2])
            slope = MAIN["x"] + product * (curve.label == "arm=b")
            truth = slope * (x - usual) + bend * (bent(x) - bent(usual))
        is_inside = np.abs(curve.log_ratio - truth) <= curve.margin
        yield f"band of {curve.title.partition(',')[0]}", is_inside[truth != 0].mean()
    for term in pd.DataFrame(effects["schoenfeld"]).itertuples():
        if pd.notna(term.per) and not effects["gaps"]:  # a multiple has no fixed truth
            apart = np.abs(np.array(term.values) - MAIN[term.term] * term.per)
            yield "Schoenfeld band", np.mean(apart <= term.margin)


def main(repeats="300", *names):
    for name in names or SCENARIOS:
        model, product, bend, has_gaps = SCENARIOS[name]
        rows, causes = [], (1, 2) if isinstance(model, FineGray) else ()
        for repeat in range(int(repeats)):
            frame = simulate(np.random.default_rng(repeat), product, bend, has_gaps, bool(causes))
            train = TrainingRows.of_all(Cohort.from_frame(frame, causes=causes))
            rows += covered(model.effects(train), product, bend)
        shares = pd.DataFrame(rows, columns=["what", "share"]).astype({"share": float})
        means = shares.groupby("what", sort=False)["share"].mean()
        print(f"{name}: {', '.join(f'{k} {v:.1%}' for k, v in means.items())}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
