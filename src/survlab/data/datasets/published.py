"""Published cohorts that have to be downloaded. docs/datasets.md gives their credits."""

from dataclasses import dataclass

import h5py
import numpy as np
import pandas as pd

from survlab.data.cohort import Cohort
from survlab.data.datasets.download import GITHUB, RemoteFile

_DEEPSURV = f"{GITHUB}/jaredleekatzman/DeepSurv/41eed003e5b892c81e7855e400861fa7a2d9da4f"
_FLAMBY = f"{GITHUB}/owkin/FLamby/edacf54d5211520583b0133d55ac39b6fda8324b"

METABRIC = RemoteFile(
    f"{_DEEPSURV}/experiments/data/metabric/metabric_IHC4_clinical_train_test.h5",
    "sha256:e959131973c906c7e8b1e662c81160914768156a6da145a9bfed9b9ee8bf3e72",
)
BRCA = RemoteFile(
    f"{_FLAMBY}/flamby/datasets/fed_tcga_brca/brca.csv",
    "sha256:07cb53423f7d579d33cfdbf2cba57b2aee75318b85866c68ce39a75b1f1ba020",
    terms="Using TCGA data means accepting the GDC's terms, which forbid re-identifying anyone: "
    "https://gdc.cancer.gov/access-data/data-access-processes-and-tools",
)
BRCA_PATIENTS = RemoteFile(
    f"{_FLAMBY}/flamby/datasets/fed_tcga_brca/dataset_creation_scripts/train_test_split.csv",
    "sha256:1249c6543a4060ff0fdaf8510fc37017755836db6c9fc5e6af96057c36510990",
)


@dataclass(frozen=True)
class Metabric:
    """METABRIC as DeepSurv prepared it. Its columns have no names; x4 to x7 are binary."""

    name: str = "metabric"

    def load(self) -> Cohort:
        with h5py.File(METABRIC.fetch()) as file:
            x, time, event = (
                np.concatenate([file["train"][key], file["test"][key]]) for key in "xte"
            )
        frame = pd.DataFrame(x).add_prefix("x").assign(time=time, event=event)
        frame = frame.astype({f"x{i}": "category" for i in range(4, 8)})
        return Cohort.from_frame(frame, is_public=True)


@dataclass(frozen=True)
class TcgaBrca:
    """The 1,088 TCGA-BRCA patients that FLamby uses. All columns but age are indicators."""

    name: str = "tcga_brca"

    def load(self) -> Cohort:
        frame = pd.read_csv(BRCA.fetch())
        frame = frame[frame["pid"].isin(pd.read_csv(BRCA_PATIENTS.fetch())["pid"])]
        indicators = frame.columns.difference(["pid", "age_at_index", "T", "E"])
        frame = frame.astype(dict.fromkeys(indicators, "category"))
        return Cohort.from_frame(frame, time="T", event="E", patient="pid", is_public=True)
