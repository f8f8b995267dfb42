"""Count the public tables that survlab refuses, to see how often its checks cry wolf.

    python scripts/checks/alarms.py [FOLDER] [--seeds 10]

SurvSet's tables are loaded as `data=survset` does, again as a user's table with no id, and
once more in halves, one to fit and one to evaluate.
FOLDER has the cohorts of Burk et al., as for burk.py. Each refusal's first line is
printed, so that real leaks can be told from false alarms. Simulated cohorts follow. They have no
leak, so each of their refusals is a false alarm.
"""

import argparse
import logging
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from SurvSet.data import SurvLoader

import survlab
from survlab.data.datasets.survset import SurvSetTable
from survlab.data.spells import Spells
from survlab.data.user.leaks import refuse_leaks
from survlab.data.user.source import Selection
from survlab.errors import SurvlabError


def count_refusals(title, loaders):
    refused = 0
    for name, load in loaders.items():
        try:
            load()
        except SurvlabError as error:
            refused += 1
            print(f"  {name}: {str(error).splitlines()[0]}")
    print(f"{title}: {refused} of {len(loaders)} refused\n", flush=True)


def as_users_table(name):
    return Selection(time="time", event="event").cohort(survset_frame(name))


def survset_frame(name):
    """Without its ids, so that a patient's several rows must be found by what they share."""
    return SurvLoader().load_dataset(name)["df"].drop(columns="pid")


def as_new_rows(name):
    """Fit to a random half, and evaluate on the rest, which is rightly of the same kind."""
    frame = survset_frame(name).iloc[:, :2000].sample(frac=1, random_state=0)
    half, outcome = len(frame) // 2, {"time": "time", "event": "event", "repeated": "separate"}
    try:
        model = survlab.fit(frame[:half], **outcome, model="kaplan_meier")
    except SurvlabError:  # counted above
        return
    survlab.evaluate(model, frame[half:], repeated="separate")


ROWS = (30, 60, 120, 400, 3000)
CENSORING = ("none", "one day", "one early day", "staggered", "heavy", "dropout")
# The log hazard ratio per standard deviation, and the hazard ratio between two groups.
EFFECTS = {"ordinary": (0.7, 2), "strong": (1.5, 6), "extreme": (3, 20)}


def honest_cohort(effect, predictor, rows, censoring, seed, genes=0):
    """Check a cohort with one real predictor, in several forms, among usual baseline columns."""
    random = np.random.default_rng([seed, rows, CENSORING.index(censoring)])
    x, entered = random.normal(size=rows), random.random(rows)
    group = random.random(rows) < random.choice([0.25, 0.5])
    slope, ratio = EFFECTS[effect]
    log_hazard = slope * x if predictor == "number" else np.log(ratio) * (group - 0.5)
    death = random.exponential(np.exp(-log_hazard)) ** (1 / random.choice([1, 1.5]))
    end = {
        "none": np.inf,
        "one day": 2,
        "one early day": 0.3,
        "staggered": 3.2 - 3 * entered,
        "heavy": 0.22 - 0.2 * entered,
        "dropout": random.exponential(2, rows),
    }[censoring]
    age = (62 + 10 * x).round()
    columns = {
        "age": age,
        "born": (2000 + 10 * entered - age) // 1,
        "year": (2000 + 10 * entered) // 1,
        "marker": np.exp(-x).round(2),
        "nodes": random.poisson(np.exp(1 + 0.7 * x)),
        "score": (5 - 2 * x).round().clip(0, 10),
        "stage": np.digitize(x, [-0.7, 0, 0.7]),
        "group": group,
        "size in group": np.where(group, random.gamma(3, 10, rows).round(), np.nan),
    }
    for gene in range(genes):
        values = random.binomial(2, 0.2, rows) if gene % 2 else random.normal(8 + x * (gene < 99))
        columns[f"gene {gene}"] = np.where(random.random(rows) < 0.03, np.nan, values)
    time = np.ceil(np.minimum(death, end) * random.choice([12, 365]))
    spells = Spells(time, death < end, np.arange(rows))
    refuse_leaks({name: 1.0 * values for name, values in columns.items()}, [spells], {}, [])


def count_simulated(seeds):
    for effect in EFFECTS:
        cases = product([effect], ("number", "group"), ROWS, CENSORING, range(seeds))
        count_refusals(f"Simulated, {effect}", {c: partial(honest_cohort, *c) for c in cases})
    cases = product(["ordinary"], ["number"], ROWS[:3], CENSORING, range(seeds))
    count_refusals("With 5,000 genes", {c: partial(honest_cohort, *c, genes=5000) for c in cases})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=10, help="for each kind of simulated cohort")
    arguments = parser.parse_args()
    folder = arguments.folder
    logging.getLogger("survlab").setLevel(logging.ERROR)
    names = SurvLoader().df_ds.query("not is_td")["ds"]
    count_refusals("SurvSet", {name: SurvSetTable(name).load for name in names})
    count_refusals("SurvSet as a user's", {name: partial(as_users_table, name) for name in names})
    count_refusals("SurvSet's other half", {name: partial(as_new_rows, name) for name in names})
    if folder:
        read = Selection(time="time", event="status").cohort
        paths = [path for path in sorted(folder.glob("*.csv")) if path.stem != "published"]
        count_refusals("Burk et al.", {path.stem: partial(read, path) for path in paths})
    count_simulated(arguments.seeds)


if __name__ == "__main__":
    main()
