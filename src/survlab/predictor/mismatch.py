"""New rows beside the training table: a column that differs stops, and a single row is noted."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survlab.advice import override, refusal
from survlab.arrays import Bools, Floats, Ints
from survlab.data.description import listed
from survlab.data.user.settings import TableSettings
from survlab.predictor.columns import UNKNOWN_GAP, UNKNOWN_LEVEL, Category, Features
from survlab.predictor.schema import Schema
from survlab.tables.spelling import plain
from survlab.tables.table import Table

FEWEST_ROWS = 20  # in which a column can be seen to differ
_MOST_NAMED = 3  # columns, in one row's note
_KINDS = ("filled in", "unknown level", "outside the training range")


@dataclass(frozen=True, eq=False)
class Oddities:
    """Masks (columns, n) in the order of the schema's names, one for each of `_KINDS`."""

    names: list[str]
    is_filled_in: Bools
    is_unknown: Bools
    is_outside: Bools

    @classmethod
    def of(cls, schema: Schema, features: Features) -> Self:
        """A number is outside if it is beyond the training range by a tenth of that range."""
        spread, numbers = schema.spread, features.numbers
        least, most = spread.least[:, None], spread.most[:, None]
        # Without the limits, one wild training value would widen the range enough to hide others.
        if schema.preprocessor.limits is not None:
            least = np.maximum(least, schema.preprocessor.limits[:, :1])
            most = np.minimum(most, schema.preprocessor.limits[:, 1:])
        margin = (most - least) / 10
        is_outside = (numbers < least - margin) | (numbers > most + margin)
        return cls(
            schema.names,
            np.concatenate([np.isnan(numbers), features.codes == UNKNOWN_GAP]),
            np.concatenate([np.zeros(numbers.shape, bool), features.codes == UNKNOWN_LEVEL]),
            np.concatenate([is_outside, np.zeros(features.codes.shape, bool)]),
        )

    @property
    def by_kind(self) -> Iterator[tuple[str, Bools]]:
        return zip(_KINDS, (self.is_filled_in, self.is_unknown, self.is_outside), strict=True)

    def of_runs(self, order: Ints, firsts: Ints) -> Oddities:
        """What is odd in any row of each run. Runs of the rows in `order` begin at `firsts`."""
        masks = (np.logical_or.reduceat(odd[:, order], firsts, axis=1) for _, odd in self.by_kind)
        return Oddities(self.names, *masks)

    def notes(self) -> np.ndarray:
        """For each row, like "filled in: age; unknown level: stage", or None."""
        notes = np.full(self.is_unknown.shape[1], "", object)
        for kind, is_odd in self.by_kind:
            named = np.zeros(len(notes), np.intp)
            for column in np.flatnonzero(is_odd.any(axis=1)):
                rows = np.flatnonzero(is_odd[column])
                notes[rows[named[rows] == 0]] += f"; {kind}: "
                notes[rows[(named[rows] > 0) & (named[rows] <= _MOST_NAMED)]] += ", "
                notes[rows[named[rows] < _MOST_NAMED]] += self.names[column]
                notes[rows[named[rows] == _MOST_NAMED]] += "..."
                named[rows] += 1
        return np.array([note[2:] or None for note in notes], object)

    def summary(self) -> list[str]:
        """A sentence for each kind that occurs, with counts alone."""
        sentences = []
        for kind, is_odd in self.by_kind:
            if rows := np.count_nonzero(is_odd.any(axis=0)):
                names = listed([self.names[j] for j in np.flatnonzero(is_odd.any(axis=1))])
                sentences.append(
                    f"{kind.capitalize()}: {names}, in {rows:,} of {is_odd.shape[1]:,} rows."
                )
        return sentences


def refuse_mismatches(
    schema: Schema, table: Table, features: Features, odd: Oddities, settings: TableSettings
) -> None:
    """Stop if a column that is not in `data.allow` seems coded or measured in another way."""
    allowed = {table.names[column] for column in table.find_all(settings.allow)}
    if len(features) < FEWEST_ROWS:
        return
    found = [
        *_empty_columns(schema, features),
        *_other_numbers(schema, features, odd),
        *_other_levels(schema, table, features),
    ]
    found = [
        mismatch for mismatch in found if table.names[table.find(mismatch.name)] not in allowed
    ]
    if not found:
        return
    causes = "; ".join(f"'{mismatch.name}' {mismatch.how}" for mismatch in found[:5])
    more = f"; and so do {len(found) - 5:,} more" if len(found) > 5 else ""
    recoded = " After data.recode, yours or training's:" if settings.recode else ""
    cause = f"The table does not match the model.{recoded or ' Column'} {causes}{more}."
    ways_on = {}
    if changes := {mismatch.name: mismatch.change for mismatch in found if mismatch.change}:
        ways_on[override("data.recode", further(settings, changes))] = "check that this is right"
    if len(changes) < len(found):
        cause += " Correct the table, or change values with data.recode={column: {old: new}}."
    as_it_is = override("data.allow", [*settings.allow, *(mismatch.name for mismatch in found)])
    raise refusal(cause, ways_on | {as_it_is: "predicts from them as they are"})


def further(settings: TableSettings, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The `recode` that does what that of `settings` has done, and then `changes`."""
    combined = {plain(name): (name, change) for name, change in settings.changes.items()}
    for name, change in changes.items():
        _, earlier = combined.get(plain(name), (name, None))
        if isinstance(earlier, str) and isinstance(change, str):
            change = f"x{float(earlier[1:]) * float(change[1:]):.6g}"
        elif isinstance(earlier, dict) and isinstance(change, dict):
            change = change | {old: change.get(new, new) for old, new in earlier.items()}
        combined[plain(name)] = name, change
    return dict(combined.values())


@dataclass(frozen=True)
class _Mismatch:
    name: str
    how: str
    change: str | dict[str, str] | None = None  # the likely `data.recode`


def _empty_columns(schema: Schema, features: Features) -> Iterator[_Mismatch]:
    """Empty in 19 of 20 rows, where training had it in over half."""
    gaps = [*np.isnan(features.numbers).mean(axis=1)]
    for category, codes in zip(schema.categories, features.codes, strict=True):
        gap = category.levels.index("") if "" in category.levels else UNKNOWN_GAP
        gaps.append(np.mean(codes == gap))
    trained = [*schema.spread.gap_share, *(category.gap_share for category in schema.categories)]
    is_known = schema.trained_spread is not None  # format 1 does not say how many gaps it had
    is_empty = np.array(gaps) >= (0.95 if is_known else 1)
    for j in np.flatnonzero(is_empty & (np.array(trained) < 0.5)):
        yield _Mismatch(schema.names[j], "is empty, or nearly")


def _other_numbers(schema: Schema, features: Features, odd: Oddities) -> Iterator[_Mismatch]:
    spread, numbers, has_two_values = schema.spread, features.numbers, schema.has_two_values
    least, most = spread.least[:, None], spread.most[:, None]

    def count(is_so: Bools) -> Ints:
        return np.count_nonzero(is_so, axis=1)

    known, outside = count(~np.isnan(numbers)), count(odd.is_outside[: len(numbers)])
    far = count(np.abs(numbers - (least + most) / 2) > most - least)
    is_blatant = (2 * outside > known) | ((far >= FEWEST_ROWS) & (far > 0.03 * known))
    is_often_outside = (outside >= FEWEST_ROWS) & (outside > known / 5)
    # A flag or a short scale that counts from one where training's did from zero, or the reverse.
    has_whole_ends = (spread.least % 1 == 0) & (spread.most % 1 == 0)
    is_scale = has_whole_ends & (spread.most - spread.least <= 5) & (spread.low == spread.least)
    lacks_an_end = np.minimum(count(numbers == least), count(numbers == most)) == 0
    is_shifted = is_scale & lacks_an_end & (outside >= np.maximum(3, 0.03 * known))
    # A skewed column in another unit stays within its range, but its middle does not.
    below = count((numbers > 0) & (numbers < spread.low[:, None] / 1.5))
    above = count(numbers > np.where(spread.high > 0, 1.5 * spread.high, np.inf)[:, None])
    has_moved = 3 * np.maximum(below, above) > known
    is_likely = is_often_outside | is_shifted | has_moved
    if len(numbers) > 200 and is_likely.mean() < 0.01:  # of thousands of genes, a few always are
        is_likely &= outside >= FEWEST_ROWS
    differs = (is_blatant | is_likely) & (known >= FEWEST_ROWS / 2)
    for j in np.flatnonzero(differs):
        values = numbers[j][~np.isnan(numbers[j])]
        how = (
            f"runs from {values.min():.4g} to {values.max():.4g}, but from {spread.least[j]:.4g} "
            f"to {spread.most[j]:.4g} in training"
        )
        change: str | dict[str, str] | None
        if has_two_values[j]:
            new = [f"{value:g}" for value in np.unique(values)[:3]]
            old = [f"{spread.least[j]:g}", f"{spread.most[j]:g}"]
            change = dict(zip(new, old, strict=True)) if len(new) == 2 else None
        else:
            change = _power_of_ten(values, schema.preprocessor.median[j, 0])
        yield _Mismatch(schema.numbers[j], how, change)


def _power_of_ten(values: Floats, trained_median: float) -> str | None:
    """The factor that brings the median to within a tenth of training's, if there is one."""
    if min(np.median(values), trained_median) <= 0:
        return None
    power = np.log10(trained_median / np.median(values))
    nearest = round(power)
    return f"x{10.0**nearest:g}" if nearest and abs(power - nearest) < 0.04 else None


def _other_levels(schema: Schema, table: Table, features: Features) -> Iterator[_Mismatch]:
    for category, codes in zip(schema.categories, features.codes, strict=True):
        is_unknown = codes == UNKNOWN_LEVEL
        excess = is_unknown.mean() - min(2 * category.rare_share, (1 + category.rare_share) / 2)
        if excess > 0.25 or (excess > 0.02 and is_unknown.sum() >= FEWEST_ROWS):
            labels = table.labels(table.find(category.name))
            counts = np.bincount(labels.codes[is_unknown], minlength=len(labels.levels))
            unknown = [labels.spelled(labels.levels[k]) for k in np.flatnonzero(counts)]
            known = [level for level in category.levels if level]
            how = f"has {listed(unknown)} in {counts.sum():,} rows, but {listed(known)} in training"
            yield _Mismatch(category.name, how, _likely_levels(unknown, labels.levels, category))


def _likely_levels(
    unknown: list[str], present: Collection[str], category: Category
) -> dict[str, str] | None:
    """Pair each unknown level with a training level that the table lacks: M with male, 2 with II.

    None unless each has exactly one such partner, and no two share it.
    """
    absent = [level for level in category.levels if level and level not in present]
    numerals = dict(zip("12345", ["i", "ii", "iii", "iv", "v"], strict=True))
    pairs = {}
    for level in unknown:
        key = level.casefold()
        alike = [old for old in absent if numerals.get(key) == old or numerals.get(old) == key]
        alike = alike or [old for old in absent if old.startswith(key) or key.startswith(old)]
        if len(alike) != 1:
            return None
        pairs[level] = alike[0]
    return pairs if len(set(pairs.values())) == len(pairs) else None
