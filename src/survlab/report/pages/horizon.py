"""The page's section on the risks at the horizon: their calibration, and their use in deciding."""

from survlab.metrics.horizon_curves import FEWEST_EVENTS
from survlab.report.figures.horizon import decision_curve, smooth_calibration
from survlab.report.figures.panels import Explanations
from survlab.report.pages.page import Picture, Section
from survlab.report.quantity import Quantity, cause_name


def horizon_section(models: Explanations, quantity: Quantity) -> Section:
    """`models` are up to three, with their `horizon_curves`."""
    first = next(iter(models.values()))
    of_cause = "" if quantity.cause is None else f" of {cause_name(quantity.cause)}"
    kind = "cause-specific risk" if quantity.is_cause_specific else "risk"
    title = f"The {kind}{of_cause} by time {quantity.at(first['time'])}"
    drawn = {model: curves for model, curves in models.items() if curves.get("thresholds")}
    if not drawn:
        sentence = (
            f"A calibration curve and a decision curve need {FEWEST_EVENTS} patients with the "
            f"event by then, and these rows have {first['events']}."
        )
        return Section(title, [sentence])
    calibration = (
        "Smooth calibration, with its 95% band and, below, the spread of the predicted risks. "
        "Above the diagonal, a model understates the risk."
    )
    decision = (
        "Net benefit: the events found per patient, less the needless treatments, which count "
        "by the odds of the threshold. A model helps where it is above both treating all and none."
    )
    pictures = [
        Picture.of(smooth_calibration(drawn, quantity), calibration),
        Picture.of(decision_curve(drawn), decision),
    ]
    gaps = [
        f"The risks of {model} are off by a median of {100 * curves['gaps'][0]:.1f} points (E50), "
        f"by up to {100 * curves['gaps'][1]:.1f} for nine rows in ten (E90), and by at most "
        f"{100 * curves['gaps'][2]:.1f} (Emax)."
        for model, curves in drawn.items()
    ]
    return Section(title, [" ".join(gaps)], pictures=pictures)
