"""What each column adds to a row's risk at the horizon."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from tqdm import tqdm

from survlab import limits
from survlab.arrays import Bools, Floats, Ints
from survlab.errors import SurvlabError
from survlab.predictor.columns import Features
from survlab.predictor.narrowing import narrowed
from survlab.predictor.question import Moment
from survlab.predictor.reading import NewRows
from survlab.predictor.shapley import Coalitions
from survlab.predictor.spans import Spans

if TYPE_CHECKING:
    from survlab.predictor.predictor import Predictor

_MIXED_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class Contributions:
    """Shapley values of each cause's risk, against the schema's `reference_row`.

    A set of columns is worth the risk of a made-up patient with the row's values in them, and the
    reference's in the others. The stratum, the array and the `given` time stay the row's own.
    """

    reference: Floats  # (K, n)
    by_column: Floats  # (K, n, p), in the order of `Schema.names`
    risk: Floats  # (K, n): the reference plus all contributions

    @classmethod
    def of(cls, predictor: Predictor, new: NewRows, horizon: Moment) -> Self:
        coalitions = _checked_coalitions(predictor, new)
        given = None if new.spans is None else new.spans.given
        times = np.append(horizon.of(new.spans), [] if given is None else given)
        predictor = replace(predictor, model=narrowed(predictor.model, times))
        size, parts = max(1, _MIXED_AT_ONCE // len(coalitions.members)), []
        with tqdm(None, "contributions", len(new), False, delay=2, disable=None, unit="row") as bar:
            for start in range(0, len(new), size):
                rows = slice(start, start + size)
                features, since = new.features.only(rows), None if given is None else given[rows]
                risks = _risks(predictor, features, since, horizon, coalitions.members)
                parts.append((risks[:, :, 0], risks @ coalitions.weights, risks[:, :, -1]))
                bar.update(len(features))
        reference, by_column, risk = (np.concatenate(p, 1) for p in zip(*parts, strict=True))
        return cls(reference, by_column.round(15) + 0.0, risk)  # what cancels is plainly zero

    def columns(self, predictor: Predictor) -> dict[str, Floats]:
        """For the table of predictions."""
        prefix, columns = "cause_specific_" if predictor.cause else "", {}
        for k, cause in enumerate([f"_{name}" for name in predictor.causes] or [""]):
            names = [f"contribution{cause}_{name}" for name in predictor.schema.names]
            columns[f"{prefix}reference_risk{cause}"] = self.reference[k]
            columns |= dict(zip(names, self.by_column[k].T, strict=True))
            columns[f"{prefix}horizon_risk{cause}"] = self.risk[k]
        if len(columns) < len(self.risk) * (len(predictor.schema.names) + 2):
            raise SurvlabError("Two contributions would share a name. Rename a cause or a column.")
        return columns


def _checked_coalitions(predictor: Predictor, new: NewRows) -> Coalitions:
    columns = len(predictor.schema.names)
    if new.is_history:
        raise SurvlabError(
            "contributions cannot follow history=true, as a column has several values there. For "
            "each row on its own, name its entry column as given=..."
        )
    if not columns:
        raise SurvlabError("contributions would have no effect: the model uses no column.")
    limits.check("For contributions, the model", columns, limits.EXPLAINED_COLUMNS, "columns")
    cells = limits.EXPLAINED_CELLS
    limits.check("For contributions, the table", len(new) * columns, cells, "cells")
    return Coalitions.of(columns)


def _risks(
    predictor: Predictor, features: Features, given: Floats | None, horizon: Moment, members: Bools
) -> Floats:
    """(K, n, C): each cause's risk, had each row only its own values in each set of `members`."""
    own, usual = predictor.schema.filled_in(features), predictor.schema.reference_row()
    differs = np.vstack([own.numbers != usual.numbers, own.codes != usual.codes]).T
    row, is_own, position = _distinct(differs[:, None] & members)
    mixed, numbers = own.only(row), len(own.numbers)
    mixed = replace(
        mixed,
        numbers=np.where(is_own.T[:numbers], mixed.numbers, usual.numbers),
        codes=np.where(is_own.T[numbers:], mixed.codes, usual.codes),
    )
    forecasts = predictor.forecasts(mixed, None if given is None else Spans.after(given[row]))
    left = np.hstack([part.by_cause(horizon.of(part.spans)[None])[:, 0] for part in forecasts])
    return 1 - left[:, position]


def _distinct(is_own: Bools) -> tuple[Ints, Bools, Ints]:
    """Each row's different sets among its (n, C, p), since the model need see each only once.

    Gives their rows (m,), their members (m, p), and where each of the (n, C) is among them.
    """
    rows, sets, columns = is_own.shape
    row, flat = np.arange(rows).repeat(sets), is_own.reshape(-1, columns)
    keys = np.hstack([row[:, None].view(np.uint8), np.packbits(flat, axis=1)])
    _, first, position = np.unique(
        keys.view(f"V{keys.shape[1]}"), return_index=True, return_inverse=True
    )
    return row[first], flat[first], position.reshape(rows, sets)
