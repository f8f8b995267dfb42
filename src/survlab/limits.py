"""The largest inputs that survlab takes. docs/limits.md lists them for users."""

from survlab.errors import SurvlabError

ROWS = 10_000_000
COLUMNS = 100_000
CELLS = 500_000_000  # rows times columns, before and after categories become indicators
WORKBOOK_CELLS = 50_000_000
LEVELS = 1000  # of one category
FILE_BYTES = 4 * 10**9  # of a table, unpacked
WORKBOOK_BYTES = 10**9  # unpacked
MODEL_BYTES = 2 * 10**9  # unpacked
PREDICTION_TIMES = 1000
EXPLAINED_COLUMNS = 200  # of a model, for `contributions`
EXPLAINED_CELLS = 10_000_000  # rows times those columns


def check(what: str, count: int, limit: int, unit: str) -> None:
    """Refuse `what` if it has more than `limit` of `unit`."""
    if count > limit:
        raise SurvlabError(f"{what} has more than {limit:,} {unit}, which is survlab's limit.")


def check_table(what: str, rows: int, columns: int, cells: int = CELLS) -> None:
    check(what, rows, ROWS, "rows")
    check(what, columns, COLUMNS, "columns")
    check(what, rows * columns, cells, "cells")
