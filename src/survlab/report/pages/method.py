"""What a reader needs to know of a leaderboard's scores."""

from survlab.report.leaderboard import Extras, Leaderboard
from survlab.report.quantity import Quantity
from survlab.results.designs import SplitDesign

_OF_DESIGNS = {
    SplitDesign.REPEATS: (
        "Means over the test splits ± 95% intervals. Splits overlap, so intervals and paired tests "
        "have the Nadeau-Bengio correction; p is against the best model, with Holm's correction "
        "for all pairs."
    ),
    SplitDesign.SINGLE: (
        "Scores of one split. Their 95% intervals are from a bootstrap over its test patients, or "
        "at a horizon mostly by formula. They take the fitted model as it is."
    ),
    SplitDesign.GROUPS: (
        "Each group was left out in turn. Their scores are pooled by precision, with random "
        "effects and a 95% Hartung-Knapp interval; one with ± is a plain mean with a t interval. "
        "p is of a paired t test over the groups against the best model, with Holm's correction."
    ),
}
_DIRECTIONS = "Lower is better for IBS, error and the calibration index."
_OWN_TIMES = (
    "Each group's IBS, AUC, error and calibration index are over its own follow-up. With horizon= "
    "they all end at one time."
)
_NOT_CUT = ("d_calibration", "c_entry")
_OF_TRAITS = {
    "entry": (
        "Under delayed entry each row is scored from its own entry, by its curve given that it had "
        "no event until then. Times are since entry. A row's entry is itself a predictor, so even "
        "a model without features can have a C above 0.5."
    ),
    "weights": "Every score and curve counts each row by its weight.",
}
_OF_METRICS = {
    "d_calibration": "A small D-calibration p means poor calibration.",
    "c_entry": (
        "C among those at risk together is on the table's own time scale, such as age: a row with "
        "an event is compared only with those under observation at that time. Unlike the other "
        "scores, it gives no credit for knowing when a row entered."
    ),
}


def method_notes(board: Leaderboard, extras: Extras) -> list[str]:
    notes = [f"{_OF_DESIGNS[board.design]} {_DIRECTIONS}"]
    if board.design is SplitDesign.SINGLE and len(board.groups):
        notes.append(
            f"It was fitted to the earlier rows, and tested on: {board.groups['group'][0]}."
        )
    if board.horizon:
        notes.append(_of_horizon(board))
    elif board.design is SplitDesign.GROUPS:
        notes.append(_OWN_TIMES)
    notes += [text for name, text in _OF_METRICS.items() if name in board.means]
    if board.cause is not None:
        notes.append(
            f"The scores are of the {Quantity(board.cause).name}: the chance that it is the first "
            "event. A row with another cause counts as never having this one, not as censored."
        )
    traits = {trait for job in board.jobs.index for trait in extras.get(job, {}).get("traits", ())}
    notes += [text for trait, text in _OF_TRAITS.items() if trait in traits]
    return notes + [
        f"{'Lower' if metric.lower_is_better else 'Higher'} is better for {metric.title}."
        for metric in (board.metrics[name] for name in board.metric_order)
        if metric.has_best and not metric.is_built_in
    ]


def _of_horizon(board: Leaderboard) -> str:
    uncut = [board.metrics[name].title for name in _NOT_CUT if name in board.means]
    exception = f" Not cut: {' and '.join(uncut)}." if uncut else ""
    return (
        f"The horizon is time {board.horizon:g}. Scores at the horizon, the index of prediction "
        "accuracy, observed / expected and the calibration slope and index judge the predicted "
        "risk of an event by then. Lower is better for the Brier score; observed / expected and "
        "the slope are best at 1. The other scores are cut there, so that a later event counts as "
        f"none.{exception}"
    )
