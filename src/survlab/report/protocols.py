"""Which stored jobs belong in one figure, and in which of its panels.

A folder may hold several studies. Jobs share a figure only if they agree on every shared setting
that both have, and no panel mixes jobs that differ in anything but the figure's axis. Each cause
is a job of its own here, as `causes_apart` makes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from survlab.results.designs import intervals_in_words
from survlab.results.store import job_table, setting_text

# The studies' own order. Other names follow alphabetically.
_ORDER = [
    *("whas500", "gbsg2", "tcga_brca", "metabric", "aids", "support", "support_full"),
    *("veteran", "lung", "ovarian1", "ovarian2"),
    *("kaplan_meier", "cox", "cox_lasso", "cox_ridge", "cox_elastic_net", "cox_oscar", "coxboost"),
    *("coxph", "deepsurv", "deephit", "logistic_hazard", "nmtlr"),
]


@dataclass(frozen=True)
class Protocol:
    """Jobs that can be drawn together."""

    settings: dict[str, str]
    jobs: pd.DataFrame  # a row per job, with its panel's `row` and `column` as ordered categories
    intervals: str  # how they are made, in words

    @property
    def caption(self) -> str:
        return " ".join(
            f"{name}={value}" for name, value in sorted(self.settings.items()) if value != "-"
        )


def protocols(results: pd.DataFrame, axis: str) -> list[Protocol]:
    """The sets of jobs to draw against `axis`, the largest first.

    A set is drawn if its jobs have two or more values of `axis`. If no set has, only the largest
    one with holdout splits of whole cohorts is drawn.
    """
    jobs = job_table(results)
    if axis == "censored_share":
        jobs = jobs[jobs[axis].notna()]
    others = [name for name in jobs if name not in ("dataset", "cause", "model", axis)]
    shared = [name for name in others if not name.startswith(("data", "model."))]
    # A model that lacks a setting fits any value of it. For these, none is a value of its own.
    is_known = jobs[shared].notna() | pd.Index(shared).isin(["censored_share", "horizon"])
    texts = jobs[shared].map(setting_text).where(is_known)
    variants = [row.dropna().to_dict() for _, row in texts.drop_duplicates().iterrows()]
    found = []
    for settings in variants:
        if not any(settings.items() < other.items() for other in variants):
            fits = (texts.isna() | texts.eq(pd.Series(settings).reindex(shared))).all(axis=1)
            intervals = intervals_in_words(results[results["job"].isin(jobs.index[fits])])
            found.append(Protocol(settings, _with_panels(jobs[fits], others), intervals))
    found.sort(key=lambda protocol: -len(protocol.jobs))
    varied = [protocol for protocol in found if protocol.jobs[axis].nunique() > 1]
    whole = [p for p in found if p.settings.get("censored_share", "-") == "-"]
    # Cross-validated learners have figures of their own.
    return (
        varied
        or [p for p in whole if "split.test" in p.settings and "split.by" not in p.settings][:1]
    )


def panel_labels(
    jobs: pd.DataFrame, name: str, settings: list[str], within: Sequence[str] = ()
) -> pd.Categorical:
    """Each job's `name` column, followed by the `settings` that vary among jobs of that name."""
    labels = jobs[name].astype(str)
    for setting in settings:
        varies = (
            jobs.groupby([name, *within], observed=True)[setting].transform("nunique", dropna=False)
            > 1
        )
        if setting == "cause":
            varies = jobs[setting].notna()
        labels = labels.mask(varies, labels + f"\n{setting}=" + jobs[setting].map(setting_text))

    def rank(label: str) -> tuple[int, str]:
        first = label.partition("\n")[0]
        return _ORDER.index(first) if first in _ORDER else len(_ORDER), label

    return pd.Categorical(labels, sorted(set(labels), key=rank), ordered=True)


def dataset_labels(jobs: pd.DataFrame, also: tuple[str, ...] = ()) -> pd.Categorical:
    """Each job's dataset, with any of its own settings that vary, and those starting as `also`."""
    settings = [name for name in jobs if name.startswith(("data.", "data_", *also))]
    if "split.by" in settings:  # which changes the hash, and says more than it
        hashes = jobs.groupby(["dataset", "split", "split.by"], dropna=False)["data_hash"].nunique()
        settings = [name for name in settings if name != "data_hash" or hashes.max() > 1]
    return panel_labels(jobs, "dataset", settings)


def _with_panels(jobs: pd.DataFrame, settings: list[str]) -> pd.DataFrame:
    model_settings = [name for name in settings if not name.startswith("data")]
    return jobs.assign(
        row=dataset_labels(jobs, also=("cause",)),
        column=panel_labels(jobs, "model", model_settings),
    )
