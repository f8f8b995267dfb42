"""Errors that the user can put right. The command line shows them without a traceback."""

from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

MOST_NAMES_LISTED = 100


class SurvlabError(ValueError):
    """Bad input or a bad setting, with a one-line message that says what would be valid."""


class TooFewEventsError(SurvlabError):
    """The rows are too few to be split, or to carry the anchors asked for."""


class CannotFitError(SurvlabError):
    """The model does not apply to these rows. That is recorded as its result, not as a failure."""


def first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0]


def one_line(error: BaseException) -> str:
    """Its message's first line; and its kind, unless it is one of survlab's."""
    kind = "" if isinstance(error, SurvlabError) else f"{type(error).__name__}: "
    return kind + first_line(error)


def first_few(items: Collection[object], most: int = 5) -> str:
    """Like "a, b, c, ..."."""
    listed = ", ".join(map(str, islice(items, most)))
    return f"{listed}, ..." if len(items) > most else listed


def in_rows(numbers: Collection[int], most: int = 5) -> str:
    """Like "row 3", or "12 rows: 3, 5, 8, 13, 21, ..."."""
    listed = first_few(numbers, most)
    return f"row {listed}" if len(numbers) == 1 else f"{len(numbers):,} rows: {listed}"


def nearest_name(name: str, valid: Iterable[str]) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in valid}
    return next((by_lower[match] for match in get_close_matches(name.lower(), by_lower, n=1)), None)


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> SurvlabError:
    """The error for a mistyped name: its nearest match, and what is valid."""
    names = sorted(valid, key=str.lower)
    nearest = nearest_name(str(name), names)
    hint = f" Did you mean {nearest}?" if nearest else ""
    if not names:
        return SurvlabError(f"Unknown {kind} '{name}': the choices made have none like it.")
    listed = ", ".join(" ".join(text.split())[:60] for text in names[:MOST_NAMES_LISTED])
    more = ", ..." if len(names) > MOST_NAMES_LISTED else "."
    return SurvlabError(f"Unknown {kind} '{name}'.{hint} Valid: {listed}{more}")


@contextmanager
def reporting_bad_settings(prefix: str, unprefixed: Container[str] = ()) -> Iterator[None]:
    """Turn a constructor's complaint into one line that names the setting."""
    from pydantic import ValidationError  # here, so that --help starts without it

    try:
        yield
    except ValidationError as error:
        if isinstance(cause := error.errors()[0].get("ctx", {}).get("error"), SurvlabError):
            raise cause from error
        # Of the alternatives in a union, the one whose type fits has the telling complaint.
        first = min(error.errors(), key=lambda problem: problem["type"].endswith("_type"))
        name = str(first["loc"][0])
        name = name if name in unprefixed else prefix + name
        complaint = first["msg"].replace("Input should", "it should").replace("tuple", "list")
        raise SurvlabError(f"{name}={first['input']} is not valid: {complaint}.") from error
    except TypeError as error:
        raise SurvlabError(f"{prefix[:-1]}: {first_line(error)}") from error
