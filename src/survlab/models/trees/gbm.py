"""Gradient-boosted trees on Cox's partial likelihood, grown by LightGBM."""

import sys
from typing import Annotated, Any

import numpy as np
from pydantic import Field, validate_call

from survlab.arrays import Floats
from survlab.data.training_rows import TrainingRows
from survlab.models.per_replica import RiskModel, ScoreModel
from survlab.models.ranges import Count, Positive
from survlab.models.scorers import Linear, Scorer
from survlab.models.trees.tree_sum import TreeSum

_MOST_COLUMNS_PER_TREE = 200
_FIXED = {
    "lambda_l2": 1.0,
    "bagging_fraction": 0.8,
    "bagging_freq": 1,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "enable_bundle": False,
    "verbosity": -1,
}


class BoostedTrees(ScoreModel):
    """Each tree sees 80% of the rows, and a random 200 of the columns if there are more.

    With `patience`, `trees` is the most: growth stops on the validation rows' likelihood. The sum
    of the trees is then a sound log risk as it stands, and is not calibrated on inner folds.
    """

    honours = ("entry", "weights", "strata")

    @validate_call
    def __init__(
        self,
        trees: Count = 100,
        rate: Positive = 0.05,
        depth: Annotated[Count, Field(le=16)] = 2,
        min_leaf: Count = 10,
        patience: Count | None = None,
    ) -> None:
        super().__init__()
        self.trees, self.patience, self.stops_early = trees, patience, patience is not None
        self.rate, self.depth, self.min_leaf = rate, depth, min_leaf

    def fit_replica(self, train: TrainingRows) -> tuple[Scorer, Floats]:
        family = RiskModel if self.stops_early else ScoreModel
        return family.fit_replica(self, train)

    def fit_scorer(self, train: TrainingRows) -> Scorer:
        # Here, so that a saved model loads two seconds sooner.
        import lightgbm
        import torch

        risk_sets = train.risk_sets()

        def derivatives(log_risk: Floats, _: object) -> tuple[Floats, Floats]:
            # The expected events bound the second derivative, so a step never overshoots.
            current = risk_sets.at(log_risk)
            return -current.residual, current.expected

        settings = {
            **_FIXED,
            "learning_rate": self.rate,
            "max_depth": self.depth,
            "num_leaves": 2**self.depth,
            "min_data_in_leaf": self.min_leaf,
            "feature_fraction": min(1, _MOST_COLUMNS_PER_TREE / train.x.shape[1]),
            # On macOS torch has its own copy of OpenMP, and threads of both crash the process.
            "num_threads": 1 if sys.platform == "darwin" else torch.get_num_threads(),
            "seed": train.seed,
        }
        data = lightgbm.Dataset(train.x, train.event, params=settings).construct()
        if not any(data.feature_num_bin(column) for column in range(data.num_feature())):
            return Linear(np.zeros(train.x.shape[1]))  # too few rows for any split
        stopping: dict[str, Any] = {}
        if self.patience and train.val is not None:
            val = train.cohort.risk_sets(train.val)
            stopping = {
                "valid_sets": [data.create_valid(train.encode(train.val), val.event)],
                "feval": lambda log_risk, _: ("likelihood", val.at(log_risk).value, True),
                "callbacks": [lightgbm.early_stopping(self.patience, verbose=False)],
            }
        booster = lightgbm.train(
            {**settings, "objective": derivatives}, data, self.trees, **stopping
        )
        return TreeSum.of(booster.dump_model())
