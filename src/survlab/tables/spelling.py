"""One spelling for the names and values that people write in several ways."""

import re
import unicodedata
from functools import lru_cache

# A gap in any column, once `plain`.
MISSING = frozenset(
    {"", ".", "?", "na", "n/a", "n.a", "nan", "null", "<na>", "nat", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# What registries write for a gap. A saved model may know one of these as a level.
UNRECORDED = frozenset(
    {"'--", "not available", "not reported", "not recorded"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[not reported]", "[unknown]"}
    | {"[discrepancy]", "[pending]"}
)
UNKNOWN = UNRECORDED | {"unknown", "unk"}
# A gap among numbers or dates. In a category these can be levels: treatment "none", receptor "-".
MISSING_NUMBER = MISSING | UNKNOWN | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "none", "nd"}

YES, NO = frozenset({"1", "true", "t", "yes", "y"}), frozenset({"0", "false", "f", "no", "n"})

_NUMBER = re.compile(r"-?\d+[.,]0+")
_INVISIBLE = dict.fromkeys(map(ord, "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"))


def plain(value: object) -> str:
    """Lower case, single spaces, composed accents, no quotes or final full stop, and 1.0 as 1."""
    return _plain(str(value))


@lru_cache(maxsize=2**16)  # a wide table's names are asked for several times
def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE).casefold()
    text = " ".join(text.split()).strip('"')
    if _NUMBER.fullmatch(text):
        return text.rstrip("0")[:-1]
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def as_spelled(value: object) -> str:
    """As the user wrote it, but for stray spaces and quotes, and with 1.0 as 1."""
    text = " ".join(str(value).translate(_INVISIBLE).split()).strip('"')
    return plain(text) if _NUMBER.fullmatch(text) else text


def words(name: str) -> list[str]:
    """The words of a column's name: PatientID and patient_id both give patient, id."""
    return re.findall(r"[^\W\d_]+|#", plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))
