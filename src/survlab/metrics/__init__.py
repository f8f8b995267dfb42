"""Scores of predicted curves against observed outcomes, one per replica."""

from survlab.metrics.logrank import logrank_test
from survlab.metrics.observed import Observed, scoring_grid
from survlab.metrics.scoring import METRICS, score

__all__ = ["METRICS", "Observed", "logrank_test", "score", "scoring_grid"]
