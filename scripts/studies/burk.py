"""Score a model on the datasets and folds of Burk et al.'s benchmark, beside its 21 learners.

    python scripts/studies/burk.py FOLDER

FOLDER has <name>.csv (outcome in `time` and `status`), <name>.folds.csv.gz, and published.csv with
the columns dataset, learner, iteration and c_harrell. Results are stored in runs/burk, so a second
run goes on from the first.
"""

import argparse
from pathlib import Path

import pandas as pd

import survlab

# These partly restate the outcome. The published learners had them, so they stay.
LEAKS = {"grace": ["los", "revascdays"], "whas": ["lenstay"]}


def concordance(folder, name, model, out):
    results = survlab.train(
        folder / f"{name}.csv",
        time="time",
        event="status",
        allow=LEAKS.get(name, []),
        model=model,
        split={"name": "file", "path": folder / f"{name}.folds.csv.gz"},
        interp="km",
        metrics="c_harrell",
        explain=False,
        out=out,
    )
    return results["c_harrell"].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--out", default="runs/burk")
    arguments = parser.parse_args()
    published = pd.read_csv(arguments.folder / "published.csv")
    theirs = published.pivot_table("c_harrell", "dataset", "learner")
    ours = [
        concordance(arguments.folder, name, arguments.model, arguments.out) for name in theirs.index
    ]
    everyone = theirs.assign(survlab=ours)
    ranks = everyone.rank(axis=1, ascending=False, na_option="bottom")
    table = pd.DataFrame({"survlab": ours, "cox": theirs["CPH"], "best": theirs.max(axis=1)})
    print(table.assign(learner=theirs.idxmax(axis=1), rank=ranks["survlab"]).round(4), end="\n\n")
    for title, names in [("All", theirs.index), ("Without leaks", theirs.index.difference(LEAKS))]:
        means = pd.DataFrame({"rank": ranks.loc[names].mean(), "c": everyone.loc[names].mean()})
        print(f"{title} ({len(names)}); the best of each has {table['best'][names].mean():.4f}")
        print(
            means.sort_values("rank").iloc[:4].round(4), f"Cox: {means['c']['CPH']:.4f}\n", sep="\n"
        )


if __name__ == "__main__":
    main()
