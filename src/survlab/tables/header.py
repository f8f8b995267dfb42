"""Finding the header under any titles, by the column names that are expected in it."""

from collections.abc import Collection, Iterable, Sequence

from survlab.errors import SurvlabError, first_few, nearest_name, unknown_name
from survlab.tables.spelling import plain

ROWS_SEARCHED = 100
_FEWEST_SAMPLES = 10


def find_header(rows: Iterable[Sequence[object]], expected: Collection[str]) -> tuple[int, int]:
    """The position of the first row with the most `expected` names, and how many it has.

    With none anywhere it is the first full row, so that the message can list the real names.
    `rows` is read no further than one that has them all.
    """
    wanted, matches, filled = set(map(plain, expected)), [], []
    for row in rows:
        names = {plain(cell) for cell in row if isinstance(cell, str | int | float)}
        matches.append(len(names & wanted))
        filled.append(len(row) - row.count(""))
        if matches[-1] == len(wanted) > 1:
            break
    if most := max(matches, default=0):
        return matches.index(most), most
    enough = max(max(filled, default=0) - 1, min(2, max(filled, default=0)))
    return next((position for position, count in enumerate(filled) if count >= enough), 0), 0


def unknown_column(name: str, names: Iterable[str]) -> SurvlabError:
    """The error for a name that the header lacks. It does not list a page of samples or genes."""
    names = list(filter(None, names))
    codes = [column for column in names if any(map(str.isdigit, column))]
    others = [column for column in names if not any(map(str.isdigit, column))]
    if len(codes) < _FEWEST_SAMPLES or len(codes) < 3 * len(others):
        return unknown_name("column", name, names)
    listed = ", ".join(filter(None, [first_few(others, 20), first_few(codes, 3)]))
    if nearest := nearest_name(name, names):
        hint = f"Did you mean {nearest}?"
    else:
        hint = (
            "If these are patients, give the table of their outcomes as data.path, its column of "
            "ids as data.id, and this file as data.join."
        )
    return SurvlabError(f"Unknown column '{name}'. The {len(names):,} columns are {listed} {hint}")
