"""Judge the interpolation study's eight claims from stored results, as Markdown tables.

    python scripts/studies/claims.py runs

docs/reproduction.md gives the commands that fill the folder, and the rules in words. There is a
column of verdicts for each pair of `placement` and `partial_intervals` that was run. Jobs with
competing risks are judged apart, on the six claims about anchors.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import survlab
from survlab.results.statistics import corrected_means

NO_DIFFERENCE = {"c_harrell": 0.005, "auc": 0.005, "ibs": 0.002}
HIGHER_IS_BETTER = {"c_harrell": 1, "auc": 1, "ibs": -1}
CELL = ["dataset", "cause", "model", "anchors", "censored_share"]
SPLIT = ["replica", "train_rows", "scored_rows"]
INTERPOLATORS = ["step", "linear", "pwe", "spline", "km"]

COX = "model in ['coxph', 'deepsurv'] and censored_share.isna()"
ANCHORS = "anchors.notna() and censored_share.isna()"
CENSORING = "anchors.notna() and censored_share.notna()"
LARGE = "dataset in ['aids', 'support_full']"
SMALLEST = "dataset in ['whas500', 'gbsg2']"
STEP_WINS = "(dataset in ['whas500', 'gbsg2', 'tcga_brca'] and censored_share < 0.5)"


def against(reference, *interps):
    """Each of `interps` less `reference`."""
    return lambda scores: scores[list(interps)].sub(scores[reference], axis=0)


def against_best_of(rivals, interp):
    """`interp` less whichever of `rivals` has the best mean in that cell."""

    def differences(scores):
        means = scores[rivals].groupby(CELL, dropna=False).transform("mean")
        best = means.fillna(-np.inf).to_numpy().argmax(axis=1)
        rival = scores[rivals].to_numpy()[np.arange(len(scores)), best]
        return scores[[interp]].sub(rival, axis=0)

    return differences


def against_all_others(interp):
    return against_best_of([other for other in INTERPOLATORS if other != interp], interp)


def beyond(anchors, differences):
    """`differences` less their value on the same split at another anchor count."""

    def changes(scores):
        values = differences(scores)
        is_base = values.index.get_level_values("anchors") == anchors
        others, base = values[~is_base], values[is_base].droplevel("anchors")
        return others - base.reindex(others.index.droplevel("anchors")).to_numpy()

    return changes


@dataclass(frozen=True)
class Part:
    claim: int
    statement: str
    metrics: list[str]
    rows: str
    differences: Callable[[pd.DataFrame], pd.DataFrame]
    expected: str  # better, worse, same or no worse


SMOOTH = against("linear", "pwe", "spline", "km")
STEP = against("linear", "step")
# fmt: off
PARTS = [
    Part(1, "Cox models: all alike on C, IBS and AUC", [*NO_DIFFERENCE], COX,
         against("linear", "step", "pwe", "spline", "km"), "same"),
    Part(2, "Step has worse C at B <= 5", ["c_harrell"], f"{ANCHORS} and anchors <= 5",
         STEP, "worse"),
    Part(2, "Its gap is smaller at B = 10 than at 2", ["c_harrell"],
         f"{ANCHORS} and anchors in [2, 10]", beyond(2, STEP), "better"),
    Part(2, "The other four are alike on C", ["c_harrell"], ANCHORS, SMOOTH, "same"),
    Part(3, "From B = 4, those four are alike on IBS", ["ibs"], f"{ANCHORS} and anchors >= 4",
         SMOOTH, "same"),
    Part(3, "From B = 4, their IBS is no worse than at 10", ["ibs"], f"{ANCHORS} and anchors >= 4",
         beyond(10, lambda scores: scores.drop(columns="step")), "no worse"),
    Part(4, "PWE has worse IBS at B <= 3, four smaller sets", ["ibs"],
         f"{ANCHORS} and anchors <= 3 and not {LARGE}", against("linear", "pwe"), "worse"),
    Part(5, "KM has the best IBS at B <= 4, AIDS and SUPPORT", ["ibs"],
         f"{ANCHORS} and anchors <= 4 and {LARGE}", against_all_others("km"), "better"),
    Part(6, "Step has worse AUC at B <= 5, WHAS500 and GBSG2", ["auc"],
         f"{ANCHORS} and anchors <= 5 and {SMALLEST}", STEP, "worse"),
    Part(6, "It is no worse there from B = 7", ["auc"],
         f"{ANCHORS} and anchors >= 7 and {SMALLEST}", STEP, "no worse"),
    Part(6, "It is worse at every B on the other four", ["auc"], f"{ANCHORS} and not {SMALLEST}",
         STEP, "worse"),
    Part(7, "Step has the best IBS below 50% censored, three smallest sets", ["ibs"],
         f"{CENSORING} and {STEP_WINS}", against_all_others("step"), "better"),
    Part(7, "Elsewhere it is worse", ["ibs"], f"{CENSORING} and not {STEP_WINS}", STEP, "worse"),
    Part(8, "KM has better IBS than Linear and Spline, AIDS and SUPPORT", ["ibs"],
         f"{CENSORING} and {LARGE}", against_best_of(["linear", "spline"], "km"), "better"),
]
# The same without the paper's datasets, for the incidences of `experiment=competing`.
INCIDENCE_PARTS = [
    *PARTS[:6],
    replace(PARTS[6], statement="PWE has worse IBS at B <= 3"),
    replace(PARTS[7], statement="KM has the best IBS at B <= 4",
            rows=f"{ANCHORS} and anchors <= 4"),
    Part(6, "Step has worse AUC at B <= 5", ["auc"], f"{ANCHORS} and anchors <= 5", STEP, "worse"),
    Part(6, "It is still worse from B = 7", ["auc"], f"{ANCHORS} and anchors >= 7", STEP, "worse"),
]
# fmt: on


def judge(mean, margin, tolerance, expected):
    """Whether each difference supports `expected`, and whether it contradicts it."""
    if expected == "better":
        return judge(-mean, margin, tolerance, "worse")
    differs = mean.abs() > np.maximum(tolerance, margin)
    if expected == "same":
        return mean.abs() + margin <= tolerance, differs
    worse, no_worse = differs & (mean < 0), mean - margin >= -tolerance
    return (worse, no_worse) if expected == "worse" else (no_worse, worse)


def cells(results, part):
    """A row per comparison: its mean paired difference (above zero is better) and the outcome."""
    rows, tables = results.query(part.rows), []
    for metric in part.metrics if len(rows) else []:
        scores = rows.pivot(index=CELL + SPLIT, columns="interp", values=metric)
        differences = part.differences(scores * HIGHER_IS_BETTER[metric])
        table = corrected_means(differences.reset_index(), CELL, list(differences.columns))
        table = table.dropna(subset="margin").rename(columns={"metric": "interp"})
        outcome = judge(table["mean"], table["margin"], NO_DIFFERENCE[metric], part.expected)
        tables.append(table.assign(metric=metric, supports=outcome[0], contradicts=outcome[1]))
    return pd.concat(tables) if tables else pd.DataFrame()


def verdict(table):
    if table.empty:
        return "not run"
    supports, contradicts = table["supports"].mean(), table["contradicts"].mean()
    if supports >= 3 / 4:
        return "holds"
    return "does not" if supports < 1 / 4 and contradicts > 1 / 2 else "partly"


def counts(table):
    if table.empty:
        return "not run"
    supports, contradicts = table["supports"].sum(), table["contradicts"].sum()
    return f"{verdict(table)} ({supports}, {len(table) - supports - contradicts}, {contradicts})"


def by_protocol(results):
    """The test rows of each protocol, with the Cox models', to which neither setting applies."""
    test = results[results["subset"] == "test"]
    settings = ["placement", "partial_intervals"]
    for values, rows in test.groupby(settings):
        rows = pd.concat([rows, test[test["anchors"].isna()]])
        if rows.duplicated([*CELL, "replica", "interp"]).any():
            sys.exit("The folder holds one of the study's jobs under two sets of settings.")
        yield ", ".join(f"`{value}`" for value in values), rows


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def report(results, parts):
    """Print the verdicts on these `parts`, and give every single comparison."""
    tables = {
        protocol: [cells(rows, part) for part in parts] for protocol, rows in by_protocol(results)
    }

    def overall(claim, protocol):
        judged = zip(parts, tables[protocol], strict=True)
        verdicts = {verdict(table) for part, table in judged if part.claim == claim}
        return verdicts.pop() if len(verdicts) == 1 else "partly"

    numbers = sorted({part.claim for part in parts})
    by_claim = [[claim, *(overall(claim, name) for name in tables)] for claim in numbers]
    by_part = [
        [part.claim, part.statement, *(counts(judged[i]) for judged in tables.values())]
        for i, part in enumerate(parts)
    ]
    print(
        markdown(["Claim", *tables], by_claim),
        markdown(["Claim", "Part", *tables], by_part),
        sep="\n\n",
    )
    return [
        table.assign(protocol=protocol, claim=part.claim, part=part.statement)
        for protocol, judged in tables.items()
        for part, table in zip(parts, judged, strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out")
    parser.add_argument("--cells", help="a CSV file to write every single comparison to")
    arguments = parser.parse_args()
    results, comparisons = survlab.load_results(arguments.out), []
    results["cause"] = results.get("cause", np.nan)
    competes = results["cause"].notna()
    if not competes.all():
        comparisons += report(results[~competes], PARTS)
    if competes.any():
        print("\nWith competing risks:\n")
        comparisons += report(results[competes], INCIDENCE_PARTS)
    if arguments.cells:
        pd.concat(comparisons).to_csv(arguments.cells, index=False)


if __name__ == "__main__":
    main()
