"""Finding the header under any titles, by the column names that are expected in it."""

from collections.abc import Collection, Iterable, Sequence

from survlab.tables.spelling import plain

ROWS_SEARCHED = 100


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
