"""Gene expression cohorts from Bioconductor's curatedOvarianData (Ganzfried et al., 2013)."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rdata

from survlab.data.cohort import Cohort
from survlab.data.datasets.download import GITHUB, RemoteFile

_FOLDER = f"{GITHUB}/waldronlab/curatedOvarianData/1ef83184773948a02a5f5da214229e281f174f8c/data"


@dataclass(frozen=True)
class CuratedOvarian:
    name: str
    file: str
    checksum: str

    def load(self) -> Cohort:
        return read_expression_set(RemoteFile(f"{_FOLDER}/{self.file}", self.checksum).fetch())


def read_expression_set(path: Path) -> Cohort:
    """Overall survival against the genes, for the samples with an outcome.

    The clinical columns are left out: several of them, such as recurrence, are outcomes too.
    """
    with warnings.catch_warnings(action="ignore"):  # one for each R class that it leaves as it is
        (study,) = rdata.read_rda(path, default_encoding="utf-8").values()
    expression, samples = study.assayData["exprs"], study.phenoData.data
    genes = np.asarray(expression[expression.dims[0]], str)
    frame = pd.DataFrame(np.asarray(expression, float).T, columns=genes)
    outcomes = pd.DataFrame(
        {
            "days_to_death": samples["days_to_death"].to_numpy(float, na_value=np.nan),
            "deceased": samples["vital_status"].map({"living": 0, "deceased": 1}).to_numpy(float),
        }
    )
    frame = pd.concat([frame, outcomes], axis=1).dropna(subset=outcomes.columns)
    return Cohort.from_frame(frame, time="days_to_death", event="deceased", is_public=True)
