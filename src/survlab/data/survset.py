"""SurvSet's tables, under the short path that the tutorial uses."""

from survlab.data.datasets.survset import SurvSetTable

__all__ = ["SurvSetTable"]
