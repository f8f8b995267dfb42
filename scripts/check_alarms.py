"""Count the public tables that survlab refuses, to see how often its checks cry wolf.

    python scripts/check_alarms.py [FOLDER]

SurvSet's tables are loaded as `data=survset` does, and again as a user's table with all their
columns. FOLDER has the cohorts of Burk et al., as for burk.py. Each refusal's first line is printed,
so that real leaks can be told from false alarms.
"""

import argparse
from functools import partial
from pathlib import Path

from SurvSet.data import SurvLoader

from survlab.data.survset import SurvSetTable
from survlab.data.user_table import Selection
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
    frame = SurvLoader().load_dataset(name)["df"]
    return Selection(time="time", event="event", id="pid").cohort(frame)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    names = SurvLoader().df_ds.query("not is_td")["ds"]
    count_refusals("SurvSet", {name: SurvSetTable(name).load for name in names})
    count_refusals("SurvSet as a user's", {name: partial(as_users_table, name) for name in names})
    if folder:
        read = Selection(time="time", event="status").cohort
        paths = [path for path in sorted(folder.glob("*.csv")) if path.stem != "published"]
        count_refusals("Burk et al.", {path.stem: partial(read, path) for path in paths})


if __name__ == "__main__":
    main()
