"""The page of `survlab report`: the answer, the leaderboards, and all that stands behind them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from survlab.data.description import cause_warnings
from survlab.regression.ratios import measure_of
from survlab.report.figures import panels
from survlab.report.leaderboard import Extras, Leaderboard
from survlab.report.pages.effects import effects_section
from survlab.report.pages.explanations import explanation_sections
from survlab.report.pages.groups import groups_section
from survlab.report.pages.method import method_notes
from survlab.report.pages.page import Picture, Section
from survlab.report.ratio_tables import ratio_table
from survlab.report.tables import NO_VALUE, p_value
from survlab.results.comparisons import LEVEL, Ranking
from survlab.results.designs import SplitDesign
from survlab.results.store import setting_text

_MOST_BOARDS_DRAWN = 8
_MOST_NAMED = 6
_MOST_ROWS_DRAWN = 25
_OPTIMISM = (
    "The best of many scores is optimistic: some of its lead is luck on these rows, so expect a "
    "little less on new patients. 'Cannot be told apart' does not mean equal."
)


def answer(boards: Sequence[Leaderboard], ranking: Ranking | None, extras: Extras) -> list[str]:
    """The opening paragraphs, in plain words."""
    lines = [_ranking_verdict(ranking)] if ranking else []
    if ranking and ranking.left_out:
        lines[0] += (
            f" That leaves out {_listed(ranking.left_out)}, not scored alike on all of them."
        )
    if len(boards) <= _MOST_NAMED:
        lines += [f"On {board.dataset}{board.for_cause}, {verdict(board)}" for board in boards]
    else:
        wins = pd.Series(
            [b.scored["label"].iloc[0] for b in boards if len(b.scored)]
        ).value_counts()
        counts = _listed([f"{label} in {count}" for label, count in wins.items()])
        and_cause = " and cause" if any(board.cause for board in boards) else ""
        clear = sum(len(board.scored) > 1 and not board.rivals for board in boards)
        lines.append(
            f"There are {len(boards)} leaderboards, one for each set of rows{and_cause}. The best "
            f"score belongs to {counts or 'no model'}. In {clear} the leader is clearly ahead of "
            "the rest."
        )
    if any(len(board.jobs) > 1 for board in boards):
        lines.append(_OPTIMISM)
    for board in boards:
        stored = (extras[job].get("dataset", {}).get("cautions", []) for job in board.jobs.index)
        name = f"{board.jobs['dataset'].iloc[0]}: " if len({b.dataset for b in boards}) > 1 else ""
        lines += [name + caution for cautions in stored for caution in cautions]
    lines += [warning for board in boards for warning in cause_warnings(_cause(board, extras))]
    return list(dict.fromkeys(lines))


def verdict(board: Leaderboard) -> str:
    unscored = [*board.jobs["label"].drop(board.scored.index)]
    if not unscored or board.scored.empty:
        return _verdict_on_scored(board)
    return f"{_verdict_on_scored(board)} No such score is stored for {_listed(unscored)}."


def _verdict_on_scored(board: Leaderboard) -> str:
    if board.scored.empty:
        reason = next(iter(board.jobs["note"].dropna()), None) if board.horizon else None
        return f"no model has a score: {reason}." if reason else "no model has a score."
    job, best = board.scored.index[0], board.scored["label"].iloc[0]
    scored = f"{board.ranked_by.title} {board.cell(job, board.metric)}"
    if len(board.scored) == 1:
        return f"{best} is the only model scored ({scored})."
    if board.scored["p_holm"].isna().all():
        return f"{best} scores best ({scored}), but one split cannot tell that from noise."
    if not board.rivals:
        return f"{best} is the best model ({scored}), clearly ahead of the rest."
    worse = len(board.scored) - 1 - len(board.rivals)
    subject = "one is" if worse == 1 else f"{worse} are"
    rest = f" The other {subject} clearly worse." if worse else ""
    return (
        f"{best} scores best ({scored}), but {_listed(board.rivals)} cannot be told from it.{rest}"
    )


def board_sections(boards: Sequence[Leaderboard], extras: Extras) -> list[Section]:
    """One board is laid open. Several are folded, and only the first few get figures."""
    if len(boards) == 1:
        return [*describe_board(boards[0], extras)]
    folded = []
    for position, board in enumerate(boards):
        first, *rest = describe_board(
            board,
            extras if position < _MOST_BOARDS_DRAWN else {},
            is_drawn=position < _MOST_BOARDS_DRAWN,
        )
        leader = f": {board.scored['label'].iloc[0]}" if len(board.scored) else ""
        text = [verdict(board), *first.text]
        folded.append(
            replace(
                first,
                title=board.title + leader,
                text=text,
                sections=[*first.sections, *rest],
                is_folded=len(boards) > 2,
            )
        )
    if len(boards) > 2 * _MOST_BOARDS_DRAWN:
        datasets = pd.Series(folded, dtype=object).groupby(
            [b.jobs["dataset"].iloc[0] for b in boards], sort=False
        )
        folded = [
            Section(f"{name} ({len(sections)})", sections=[*sections], is_folded=True)
            for name, sections in datasets
        ]
    cause = ", cause" if any(board.cause for board in boards) else ""
    return [
        Section(
            "Leaderboards",
            [f"One for each dataset{cause} and way of splitting it, with its leader."],
            sections=folded,
        )
    ]


def describe_board(
    board: Leaderboard, extras: Extras, *, is_drawn: bool = True
) -> Iterator[Section]:
    labels, is_contest = board.jobs["label"], len(board.scored) > 1
    table = pd.DataFrame({"Model": labels, "Splits": board.jobs["splits"].astype(str)})
    if is_contest:
        table["p"] = ["best", *board.jobs["p_holm"].iloc[1:].map(p_value)]
    for metric in board.metric_order:
        cells = [board.cell(job, metric) for job in board.jobs.index]
        # A user's metric may be called "p".
        table.insert(table.shape[1], board.metrics[metric].title, cells, allow_duplicates=True)
    notes = method_notes(board, extras) if is_drawn else []
    notes += [f"{labels[job]}: {note}." for job, note in board.jobs["note"].dropna().items()]
    if board.scored["splits"].nunique() > 1:
        notes.append(
            "The order is by the splits that all have; each test uses those that both have."
        )
    pictures = [_differences(board)] if is_drawn and board.scored["p_holm"].notna().any() else []
    text = f"Ranked by {board.ranked_by.title}, with every model read by interp={board.interp}."
    if board.horizon:
        text = f"For the risk by time {board.horizon:g}. {text}"
    yield Section(
        "Leaderboard" if is_contest else "Scores",
        [text],
        table,
        notes,
        pictures=pictures,
        sections=[*_interpolators(board)],
    )
    if board.design is SplitDesign.GROUPS and len(board.scored):
        yield groups_section(board, is_drawn=is_drawn)

    is_cause_specific = bool(_cause(board, extras))
    by_label = {labels[job]: extras.get(job, {}) for job in board.scored.index}
    explained = [
        (label, stored["explanation"])
        for label, stored in by_label.items()
        if stored.get("explanation")
    ]
    yield from explanation_sections(
        dict(explained[: len(panels.COLOURS)]), board.overlap, is_cause_specific, board.cause
    )
    by_kind: dict[str | None, Any] = {}  # the best model's of each
    for effects in filter(None, (stored.get("effects") for stored in by_label.values())):
        if len(ratio_table(effects, board.cause)):
            by_kind.setdefault(effects.get("kind") if board.cause else measure_of(effects), effects)
    for effects in by_kind.values():
        yield effects_section(effects, is_cause_specific, board.cause)


def ranking_section(ranking: Ranking) -> Section:
    caption = (
        f"Mean ranks over {ranking.datasets} datasets. Models joined by a black bar, or within the "
        "shade, are closer than Nemenyi's critical difference of "
        f"{ranking.critical_difference:.2f}."
    )
    return Section(
        "Across datasets", pictures=[Picture.of(panels.critical_difference(ranking), caption)]
    )


def failures_section(failures: pd.DataFrame) -> Section:
    if failures.empty:
        return Section("Failed jobs", ["None."])
    jobs = failures.groupby("cause", sort=False)["job"].agg(lambda names: _listed([*names]))
    table = pd.DataFrame({"Jobs": jobs.to_numpy(), "Cause": jobs.index})
    return Section(
        "Failed jobs", ["These have no results. The same command tries them again."], table
    )


def reproduction_section(jobs: pd.DataFrame, extras: Extras) -> Section:
    values = {
        name: _listed(column.dropna().map(setting_text).unique().tolist(), "or")
        for name, column in jobs.items()
    }
    table = pd.DataFrame(
        [(name, text) for name, text in values.items() if text], columns=["Setting", "Value"]
    )
    text = _distinct(extras, "versions")
    text += [f"Git commit {commit}" for commit in _distinct(extras, "commit")]
    settings = Section("Settings", table=table, is_folded=True)
    return Section("To reproduce", text, code=_distinct(extras, "command"), sections=[settings])


def _distinct(extras: Extras, key: str) -> list[str]:
    """The values that jobs have stored under `key`, each once."""
    return list(dict.fromkeys(stored[key] for stored in extras.values() if stored.get(key)))


def _ranking_verdict(ranking: Ranking) -> str:
    ranks = ranking.mean_ranks
    lead = (
        f"Over {ranking.datasets} datasets, {ranks.index[0]} ranks best, at {ranks.iloc[0]:.1f} of "
        f"{len(ranks)} on average by {ranking.scope}"
    )
    test = f"(Friedman's p: {p_value(ranking.p)})"
    if ranking.p >= LEVEL:
        return f"{lead}, but the ranks could all be chance {test}."
    close = [*ranks.index[1:][ranks.iloc[1:] - ranks.iloc[0] <= ranking.critical_difference]]
    return f"{lead} {test}. " + (
        f"It cannot be told from {_listed(close)}." if close else "It is clearly ahead of the rest."
    )


def _differences(board: Leaderboard) -> Picture:
    against_best = board.models[board.models["first"] == board.jobs.index[0]]
    pairs = against_best.dropna(subset="margin")[:_MOST_ROWS_DRAWN]
    gap, best = -pairs["difference"], board.jobs["label"].iloc[0]
    names = [*pairs["second"].map(board.jobs["label"])]
    label = f"{board.metric}, less the best model's"
    panel = panels.intervals(names, gap, gap - pairs["margin"], gap + pairs["margin"], label)
    panel.axvline(0, color="0.3", linewidth=1)
    return Picture.of(
        panel, f"Paired differences from {best}, with 95% intervals before Holm's correction."
    )


def _interpolators(board: Leaderboard) -> Iterator[Section]:
    """Each model's interpolators against the one that the board uses."""
    pairs = board.interpolators.dropna(subset="difference")
    cells: dict[str, dict[str, str]] = {}
    has_boards_interp = (pairs["first"] == board.interp) | (pairs["second"] == board.interp)
    for pair in pairs[has_boards_interp].itertuples():
        other, sign = (pair.second, -1) if pair.first == board.interp else (pair.first, 1)
        difference = sign * pair.difference + 0  # adding zero turns -0.0 into 0.0
        text = f"{difference:+.4f} (p: {p_value(pair.p_holm)})"
        cells.setdefault(board.jobs.at[pair.job, "label"], {})[other] = text
    if cells:
        table = pd.DataFrame.from_dict(cells, "index").fillna(NO_VALUE).reset_index(names="Model")
        text = (
            f"{board.ranked_by.title} less that under {board.interp}, paired by split; "
            "Holm's correction is within each model."
        )
        yield Section("Does the interpolator matter?", [text], table, is_folded=True)


def _cause(board: Leaderboard, extras: Extras) -> str | None:
    """The kind of event that the board is about, if other kinds count as censored."""
    for job in board.jobs.index:
        description = extras.get(job, {}).get("dataset", {})
        if "cause" in description:
            return description["cause"]
    return cause_in_dataset_name(board.jobs["dataset"].iloc[0])


def cause_in_dataset_name(name: str) -> str | None:
    """For results of releases that kept the cause only there: "pbc (cause-specific: death)"."""
    return name.partition(" (cause-specific: ")[2].removesuffix(")") or None


def _listed(names: Sequence[str], joint: str = "and") -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
