"""Models ranked across the datasets of several leaderboards."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from survlab.report.leaderboard import ADDED, Leaderboard
from survlab.report.shown_metrics import shown_metrics
from survlab.results.comparisons import Ranking

_SPLIT_SETTINGS = "^(?:split|censored_share|revision|horizon)"
_OWN_TO_DATASET = ["split.hash", "split.by", "split.at"]


def ranking(boards: list[Leaderboard]) -> Ranking | None:
    """Across datasets, for the largest set that was split and scored alike.

    A dataset counts once, since its variants and subsamples are not independent of it; nor are its
    causes, whose scores are averaged. A model counts only if it has a score on all of them, with
    the same settings.
    """
    alike: dict[tuple[str, str], dict[str, list[Leaderboard]]] = defaultdict(dict)
    labels: dict[str, str] = {}
    for board in (board for board in boards if len(board.scored) > 1):
        first = board.jobs.iloc[0]
        protocol = first.filter(regex=_SPLIT_SETTINGS).drop(_OWN_TO_DATASET, errors="ignore")
        labels = _by_settings(board)["label"].to_dict() | labels
        share = first["censored_share"]
        scope = shown_metrics([board.metric])[board.metric].title  # the same for any cause
        if pd.notna(share):
            scope += f" at censored_share={share:g}"
        if board.horizon:
            scope += f" with horizon={board.horizon:g}"
        causes = alike[scope, f"{board.interp} {[*protocol]}"].setdefault(first["dataset"], [])
        if not causes or (board.cause is not None and causes[0].dataset == board.dataset):
            causes.append(board)
    tables = (
        (
            _with_causes(scope, datasets),
            pd.DataFrame({name: _mean_loss(causes) for name, causes in datasets.items()}),
        )
        for (scope, _), datasets in alike.items()
    )
    usable = [(scope, table) for scope, table in tables if min(table.dropna().shape) > 1]
    if not usable:
        return None
    scope, largest = max(usable, key=lambda pair: pair[1].dropna().size)
    largest = largest.rename(index=labels)
    left_out = largest.index[largest.isna().any(axis=1)].unique()
    return replace(Ranking.of(largest.dropna().T), left_out=[*left_out], scope=scope)


def _by_settings(board: Leaderboard) -> pd.DataFrame:
    """Its scored jobs, indexed by what makes a model the same on another dataset."""
    jobs = board.scored
    settings = jobs.drop(columns=ADDED).filter(regex=f"^(?!data|cause$|{_SPLIT_SETTINGS})")
    return jobs.set_axis([str([*values]) for values in settings.to_numpy(object)])


def _mean_loss(causes: list[Leaderboard]) -> pd.Series:
    return pd.concat([_by_settings(board)["loss"] for board in causes], axis=1).mean(
        axis=1, skipna=False
    )


def _with_causes(scope: str, datasets: Mapping[str, list[Leaderboard]]) -> str:
    has_several = any(len(causes) > 1 for causes in datasets.values())
    return f"{scope}, averaged over a dataset's causes" if has_several else scope
