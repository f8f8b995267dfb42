"""What a reader needs to know of a leaderboard's scores."""

from survlab.report.leaderboard import Extras, Leaderboard
from survlab.report.quantity import Quantity

_METHOD = (
    "Means over the test splits ± 95% intervals. Splits overlap, so intervals and paired tests "
    "have the Nadeau-Bengio correction; p is against the best model, with Holm's correction for "
    "all pairs. Lower is better for IBS, error and the calibration index."
)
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
    notes = [_METHOD, *(text for name, text in _OF_METRICS.items() if name in board.means)]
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
