"""Stata, SPSS and SAS files, through pyreadstat."""

from collections.abc import Container
from pathlib import Path
from typing import IO, Any

import numpy as np

from survlab import limits
from survlab.tables.table import Table
from survlab.tables.text import wrong_encoding
from survlab.tables.value_labels import ValueLabels, labelled_table

READERS = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
# Formats of dates that pyreadstat would leave as numbers.
_STATA_DAYS = ("%td", "%-td", "%d", "%-d")
_STATA_CLOCK = ("%tc", "%-tc")
_OTHER_DATES = ["WORDDATE", "WORDDATX", "NLDATE", "MONYY", "JULIAN", "EURDFDD", "EURDFDE", "MOYR"]


def read_readstat(
    path: Path, file: IO[bytes], suffix: str, encoding: str | None, missing: Container[str]
) -> Table:
    """Values that the file declares missing, such as Stata's .a, come as gaps."""
    import pyreadstat  # here, so that other formats start without it

    read = getattr(pyreadstat, READERS[suffix])
    options = {"encoding": encoding} if encoding and suffix != ".por" else {}
    try:
        _, about = read(file, metadataonly=True, **options)
        limits.check_table(str(path), about.number_rows or 0, about.number_columns)
        formats = list(filter(None, about.original_variable_types.values()))
        file.seek(0)
        frame, about = read(
            file,
            # Not every format says how many rows it has.
            row_limit=min(limits.ROWS, limits.CELLS // max(1, about.number_columns)) + 1,
            dates_as_pandas_datetime=True,
            extra_date_formats=[*_OTHER_DATES, *(f for f in formats if f.startswith(_STATA_DAYS))],
            extra_datetime_formats=[f for f in formats if f.lower().startswith(_STATA_CLOCK)],
            **options,
        )
        labels = about.variable_value_labels
        if suffix == ".sas7bdat":
            labels = _from_catalog(path, about, options)
    except UnicodeDecodeError as error:
        raise wrong_encoding(path, encoding or "UTF-8") from error
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        if "encoding" in str(error):
            raise wrong_encoding(path, encoding or "the encoding that it names") from error
        raise ValueError(str(error)) from error
    except TypeError as error:
        raise ValueError("it is damaged") from error
    for name, kind in about.readstat_variable_types.items():
        if kind == "float" and frame[name].dtype.kind == "f":  # 5.39, not 5.389999866
            frame[name] = frame[name].to_numpy(np.float32).astype(str).astype(float)
    return labelled_table(frame, labels, missing)


def _from_catalog(path: Path, about: Any, options: dict[str, Any]) -> dict[str, ValueLabels]:
    """SAS keeps labels in a file of their own, beside the table."""
    import pyreadstat

    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    if not (catalog := next(filter(Path.is_file, beside), None)):
        return {}
    formats = pyreadstat.read_sas7bcat(catalog, **options)[1].value_labels
    # A column names its format with a width, as in SEXF8., and the catalog without.
    used = {
        name: format_name.rstrip(".0123456789")
        for name, format_name in about.variable_to_label.items()
    }
    return {
        name: formats[format_name] for name, format_name in used.items() if format_name in formats
    }
