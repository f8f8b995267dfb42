"""Adding a second table's columns to a table, by the patient's id."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from survlab import limits
from survlab.errors import SurvlabError, first_few
from survlab.tables.cells import Cells, distinct_cells, is_number, is_text
from survlab.tables.numbers import parse_numbers, plain_numbers
from survlab.tables.read import Reader, Rows
from survlab.tables.spelling import MISSING, plain
from survlab.tables.table import Table
from survlab.tables.workbook import SeveralSheetsError

_COLUMNS_SEARCHED = 50  # at each end, for ids under another name


def joined(table: Table, other: Rows, identifier: str, reader: Reader) -> Table:
    """`table` with the columns of `other`, without the rows whose id `other` lacks.

    `other` has one row for each id, or one column for each id, and is then turned.
    """
    source = "The table of data.join" if isinstance(other, pd.DataFrame) else str(other)
    ids = _ids(table.columns[table.find(identifier)])
    wanted = dict.fromkeys(filter(None, ids)).keys()
    second = _read(other, identifier, reader)
    id_column = _id_column(second, identifier, wanted, source)
    other_ids = _header_ids(second) if id_column is None else _ids(second.columns[id_column])
    counts = Counter(filter(None, other_ids))
    if repeated := [patient for patient in wanted if counts[patient] > 1]:
        part = "column" if id_column is None else "row"
        raise SurvlabError(
            f"{source} has more than one {part} for {len(repeated):,} of the ids "
            f"({first_few(repeated)}). Keep one {part} for each."
        )

    position = {patient: k for k, patient in enumerate(other_ids) if patient}
    partners = np.array([position.get(patient, -1) for patient in ids])
    is_matched = partners >= 0
    notes = [f"The joined table: {note}" for note in second.notes]
    if id_column is None:
        names, columns = _turned(second, partners[is_matched], wanted, source)
        notes.append("The joined table has the ids in its header, so it was turned.")
        if renamed := len(list(filter(None, names))) - len({*map(plain, names)} - {""}):
            names = list(_numbered(names))
            notes.append(f"Repeated names in the joined table, told apart by number: {renamed:,}.")
    else:
        kept = [j for j in range(len(second.names)) if j != id_column]
        names = [second.names[j] for j in kept]
        columns = [cells.take(partners[is_matched]) for cells in _with_numbers(second, kept)]
    if clashing := [name for name in names if name and table.has(name)]:
        raise SurvlabError(
            f"{source} has columns that the first table has too ({first_few(clashing)}). "
            "Rename or delete them in one of the two."
        )
    if left_out := np.count_nonzero(~is_matched):
        notes.append(
            f"Rows left out for no match in the joined table: {left_out:,} of {len(ids):,}."
        )
    if unused := len(counts.keys() - wanted):
        notes.append(f"Ids of the joined table that match no row: {unused:,} of {len(counts):,}.")

    table = table.only(is_matched)
    limits.check_table("The joined table", len(table), len(table.names) + len(names))
    return replace(
        table,
        names=[*table.names, *names],
        columns=[*table.columns, *columns],
        notes=(*table.notes, *notes),
        value_labels={**second.value_labels, **table.value_labels},
    )


def _read(other: Rows, identifier: str, reader: Reader) -> Table:
    if isinstance(other, pd.DataFrame) and other.index.names == [None]:
        # An index of text holds the ids or the genes, though it has no name.
        other = other if other.index.dtype.kind in "iu" else other.reset_index(names=" ")
    try:  # `data.sheet` is the first table's, and gap codes are applied after the join
        return Reader(encoding=reader.encoding, decimal=reader.decimal).read(other, [identifier])
    except SeveralSheetsError as error:
        raise SurvlabError(
            f"{other} has '{identifier}' on several sheets. Save the one to join as its own file."
        ) from error


def _ids(cells: Cells) -> list[str]:
    """Each cell as `plain` text, with an empty one for a gap."""
    codes, distinct = distinct_cells(cells)
    texts = [*map(plain, distinct.to_pylist()), ""]
    return ["" if texts[code] in MISSING else texts[code] for code in codes.tolist()]


def _header_ids(table: Table) -> list[str]:
    """The first column holds the names of the rows, so its header is no id."""
    return ["", *map(plain, table.names[1:])]


def _id_column(second: Table, identifier: str, wanted: Collection[str], source: str) -> int | None:
    """The column that holds the ids, or None if the header does."""

    def shared(ids: Sequence[str]) -> int:
        return len(set(ids).intersection(wanted))

    def likeness(ids: Sequence[str]) -> float:
        return shared(ids) / max(1, len({*ids, *wanted}))

    header = _header_ids(second)
    named = second.find(identifier) if second.has(identifier) else None
    named_ids = [] if named is None else _ids(second.columns[named])
    if shared(named_ids) and likeness(named_ids) >= likeness(header):
        return named
    if 2 * shared(header) > min(len(wanted), len(header) - 1):
        return None

    # Ages or counts meet a few numeric ids by chance, so these must be distinct, and match widely.
    every = range(len(second.names))
    searched = sorted({*every[:_COLUMNS_SEARCHED], *every[-_COLUMNS_SEARCHED:]})
    found: dict[tuple[str, ...], int] = {}
    for column in searched:
        ids = _ids(second.columns[column])
        filled = list(filter(None, ids))
        is_wide = 2 * shared(ids) > min(len(wanted), len(second)) and len({*filled}) == len(filled)
        if is_wide or any(cell in wanted and not cell.isdigit() for cell in filled):
            found.setdefault(tuple(ids), column)
    if len(found) > 1:
        names = first_few([second.names[j] or "one with no name" for j in found.values()])
        raise SurvlabError(
            f"{source} has several columns that could hold the ids ({names}). "
            f"Name the right one '{identifier}'."
        )
    if found:
        (column,) = found.values()
        if plain(second.names[column]) in wanted:
            raise SurvlabError(f"{source} has no header. Add a first row that names the columns.")
        return column
    if shared(header):
        return None
    first = list(filter(None, named_ids or _ids(second.columns[0])))
    raise SurvlabError(
        f"{source} has none of the ids of column '{identifier}' ({first_few(wanted, 3)}), in a "
        f"column ({first_few(first, 3)}) or in its header ({first_few(second.names, 3)}). "
        "Spell them alike in both tables."
    )


def _turned(
    second: Table, partners: np.ndarray, wanted: Collection[str], source: str
) -> tuple[list[str], list[Cells]]:
    """Each row as a column, with the cells of the columns `partners` in that order."""
    limits.check_table(f"{source}, turned,", len(partners), len(second))
    if plain(second.names[0]) in wanted:
        raise SurvlabError(f"{source} needs a first column that names its rows.")
    names = second.as_written(0).astype("string").fillna("").tolist()
    used, order = np.unique(partners, return_inverse=True)
    samples = _with_numbers(second, used.tolist())
    kind = pa.float64() if all(map(is_number, samples)) else pa.large_string()
    stacked = pa.chunked_array([cells.cast(kind, safe=False) for cells in samples])
    # One gather for all cells; each new column is then a slice of it.
    positions = np.arange(len(second))[:, None] + order * len(second)
    cells = stacked.combine_chunks().take(positions.ravel())
    return names, [cells.slice(k * len(order), len(order)) for k in range(len(second))]


def _with_numbers(table: Table, columns: Sequence[int]) -> list[pa.Array]:
    """The columns, as numbers where they hold only numbers: each table has its own decimal mark."""
    result = []
    for column, values, is_plain in zip(columns, *plain_numbers(table, columns), strict=True):
        cells = table.columns[column]
        if is_text(cells) and not is_plain:
            with suppress(SurvlabError):  # it is refused later, if the column is used
                numbers = parse_numbers(table, column)
                values = numbers.values
                is_plain = not np.any(numbers.is_word) and not np.isnan(values).all()
        if is_text(cells) and is_plain and not (np.abs(values) > 2**53).any():
            cells = pa.array(values, from_pandas=True)
        result.append(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)
    return result


def _numbered(names: Sequence[str]) -> Iterator[str]:
    """TP53, TP53 (2), TP53 (3)."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[plain(name)] += 1
        yield f"{name} ({seen[plain(name)]})" if name and seen[plain(name)] > 1 else name
