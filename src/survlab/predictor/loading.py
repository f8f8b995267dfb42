"""Opening a saved model, and finding out at once if it is damaged."""

import logging
from pathlib import Path

import numpy as np

from survlab.data.user.settings import TableSettings
from survlab.disk import PathLike
from survlab.errors import SurvlabError
from survlab.models.base import Fitted
from survlab.models.trees.survival_trees import Trees
from survlab.predictor.archive import read_archive
from survlab.predictor.confidence import causes_of
from survlab.predictor.mismatch import Oddities
from survlab.predictor.predictor import Predictor
from survlab.predictor.reading import NewRows

log = logging.getLogger(__name__)


def load(path: PathLike) -> Predictor:
    """A saved model. Nothing in the file is run."""
    source = Path(path).expanduser()
    try:
        predictor = read_archive(source)
        _try_out(predictor)
        is_exposing = _has_exact_forest(predictor.model)
    except SurvlabError:
        raise
    except Exception as error:  # damage shows as any kind
        if isinstance(error, OSError) and error.filename:
            raise SurvlabError(f"Cannot read {source}: {error.strerror}.") from error
        raise SurvlabError(f"{source} is cut short, damaged, or not a survlab model.") from error
    if is_exposing:
        log.warning(
            "%s has a forest from an earlier survlab, from which most training patients who had "
            "the event can be recognised. Guard it like their records, or fit it again.",
            source,
        )
    return predictor


def _has_exact_forest(model: Fitted) -> bool:
    """Whether any leaves record exact event times, as they did in format 1."""
    if any(_has_exact_forest(part.model) for part in getattr(model, "parts", ())):
        return True
    fits = getattr(model, "fits", ())
    return any(isinstance(getattr(fit, "survival", None), Trees) for fit in fits)


def _try_out(predictor: Predictor) -> None:
    """Predict for one made-up row, so that damage is found here and not halfway through a table."""
    schema, origin = predictor.schema, predictor.origin
    levels = [level for category in schema.categories for level in category.levels]
    texts = [*schema.names, *levels, origin.identifier or "", *origin.outcome.names]
    texts += [*origin.causes, *(schema.strata.levels if schema.strata else ())]
    if not all(
        0 <= c.commonest < len(c.levels) and c.rare_share + c.gap_share >= 0
        for c in schema.categories
    ):
        raise ValueError
    reach, strata = predictor.reach, len(schema.strata.levels) if schema.strata else 0
    moments = [reach.sparse_until, *reach.strata_ends, origin.landmark or 0, predictor.horizon or 0]
    if len(reach.strata_ends) != strata or not np.isfinite(moments).all():
        raise ValueError
    if predictor.errors and len(predictor.errors.strata) != max(strata, 1):
        raise ValueError
    row = schema.made_up_row()
    with np.errstate(all="ignore"):
        predictor.curves(row, slice(None))  # a user's encoder that is missing or changed says so
        try:
            predictor.reader.settings_for(TableSettings, {})
            # Only errors need a late time, at which Fine-Gray's incidences would log a warning.
            question = predictor.question(
                [predictor.follow_up if predictor.errors else 0], predictor.grid[-1]
            )
            new = NewRows(row, Oddities.of(schema, row), None, np.ones(1, np.intp))
            interval = (
                predictor.interval() if predictor.errors and causes_of(predictor.model) else None
            )
            risk = predictor.tabulate(new, question, interval)["risk"]
        except SurvlabError as error:
            raise ValueError from error
    is_sound = np.isfinite(risk).all() and all(isinstance(text, str) for text in texts)
    if not (is_sound and isinstance(predictor, Predictor) and repr(predictor)):
        raise ValueError
