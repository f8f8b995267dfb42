"""scripts/studies/claims.py on made-up scores whose verdicts are known."""

import runpy
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

claims = runpy.run_path(str(ROOT / "scripts/studies/claims.py"))


def made_up(ibs):
    random = np.random.default_rng(0)
    names = ["dataset", "anchors", "replica", "interp"]
    rows = product(["gbsg2", "aids"], range(2, 11), range(20), claims["INTERPOLATORS"])
    table = pd.DataFrame(rows, columns=names)
    split_luck = random.normal(0, 0.02, 20)[table["replica"]]  # only pairing can see past this
    return table.assign(
        model="nmtlr",
        cause=np.nan,
        censored_share=np.nan,
        train_rows=64,
        scored_rows=20,
        ibs=0.2 + ibs(table) + split_luck + random.normal(0, 0.0002, len(table)),
    )


@pytest.mark.parametrize(
    ("claim", "ibs", "expected"),
    [
        (4, lambda t: 0.01 * (t.interp == "pwe"), ["holds"]),
        (4, lambda t: 0.001 * (t.interp == "pwe"), ["does not"]),
        (4, lambda t: 0.01 * ((t.interp == "pwe") & (t.anchors == 2)), ["partly"]),
        (5, lambda t: -0.01 * (t.interp == "km"), ["holds"]),
        (5, lambda t: -0.01 * t.interp.isin(["km", "pwe"]), ["does not"]),
        (3, lambda t: 0.1 * (t.interp == "step"), ["holds", "holds"]),
        (3, lambda t: 0.01 * (10 - t.anchors), ["holds", "does not"]),
        (8, lambda t: 0, ["not run"]),
    ],
)
def test_verdicts(claim, ibs, expected):
    parts = [part for part in claims["PARTS"] if part.claim == claim]
    assert [claims["verdict"](claims["cells"](made_up(ibs), part)) for part in parts] == expected


def test_each_cause_is_a_comparison_of_its_own():
    worse, alike = made_up(lambda t: 0.01 * (t.interp == "pwe")), made_up(lambda t: 0)
    results = pd.concat([worse.assign(cause="relapse"), alike.assign(cause="death")])
    (part,) = (part for part in claims["INCIDENCE_PARTS"] if part.claim == 4)
    supports = claims["cells"](results, part).groupby("cause")["supports"].mean()
    assert supports.to_dict() == {"death": 0, "relapse": 1}


def test_a_wide_interval_neither_supports_nor_contradicts():
    for expected in ("same", "worse", "better", "no worse"):
        outcome = claims["judge"](pd.Series([0.003]), pd.Series([0.02]), 0.002, expected)
        assert not any(side.item() for side in outcome)
