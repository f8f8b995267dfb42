"""scripts/studies/breast_cohorts.py on made-up rows."""

import runpy

import pandas as pd
import pytest
from helpers import ROOT

script = runpy.run_path(str(ROOT / "scripts/studies/breast_cohorts.py"))


def test_both_cohorts_are_coded_alike():
    shared = {"nodes": [0, 2, 16], "pgr": [0, 35, 36], "grade": [2, 3, 3]}
    outcome = {"recur": [0, 0, 1], "death": [0, 1, 1], "rtime": [5, 6, 7], "dtime": [8, 9, 10]}
    rotterdam = pd.DataFrame(shared | outcome | {"size": ["<=20", "20-50", ">50"]})
    gbsg = pd.DataFrame(shared | {"nodes": [0, 2, 40], "size": [20, 50, 51]})
    tables = script["prepared"](rotterdam, gbsg.assign(rfstime=[5, 9, 7], status=[0, 1, 1]))
    pd.testing.assert_frame_equal(tables["rotterdam"], tables["gbsg"])
    # By Hmisc's rcspline.eval.
    assert tables["gbsg"].nodes_bend.tolist() == pytest.approx([0, 0.084877, 4.222222])
