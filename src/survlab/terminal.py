"""Sentences and tables that fit a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

WIDTH = 100
_WIDEST_LABEL, _WIDEST_CELL = 52, 44
_UNBROKEN_MARGIN = "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"


def wrapped(*texts: str) -> str:
    """Each line of each text, broken between words, but not between a value and its margin."""
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False, break_long_words=False)
    lines = "\n".join(texts).replace(" ± ", _UNBROKEN_MARGIN).splitlines()
    return "\n".join(map(wrapper.fill, lines)).replace(_UNBROKEN_MARGIN, " ± ")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def in_parts(rows: Sequence[Sequence[str]]) -> str:
    """An indented table, in as many parts as it takes, each with the first column."""
    labels, *columns = zip(*rows, strict=True)
    start = [["", *label] for label in zip(_shortened(labels, _WIDEST_LABEL), strict=True)]
    parts = [start]
    for column in (list(_shortened(cells, _WIDEST_CELL)) for cells in columns):
        if max(map(len, aligned(_beside(parts[-1], column)))) > WIDTH:
            parts.append(start)
        parts[-1] = _beside(parts[-1], column)
    filled = ([part[0], *(row for row in part[1:] if any(row[2:]))] for part in parts)
    return "\n\n".join("\n".join(aligned(part)) for part in filled)


def _beside(rows: list[list[str]], column: list[str]) -> list[list[str]]:
    return [[*row, cell] for row, cell in zip(rows, column, strict=True)]


def _shortened(cells: Sequence[str], most: int) -> Iterator[str]:
    """A long cell loses its middle, since its two ends tell it from the others."""
    half = (most - 3) // 2
    for cell in (" ".join(cell.split()) for cell in cells):
        yield cell if len(cell) <= most else f"{cell[:half]}...{cell[-half:]}"
