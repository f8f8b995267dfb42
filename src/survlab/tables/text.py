"""From a file's bytes to its text."""

import codecs
import re
from contextlib import suppress
from pathlib import Path

from survlab.advice import override, refusal
from survlab.errors import SurvlabError

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1e]")
_LETTERS_LOOKED_AT = 2**16
_MOST_CONTROL = 0.02  # a tenth of compressed bytes are control characters
_ANY_BYTES = "iso-8859-1"
_COMMON_ENCODINGS = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp932": "Japanese",
    "gb18030": "Chinese",
    "cp949": "Korean",
    "macintosh": "an old Mac",
}


def decode(path: Path, content: bytes, encoding: str | None) -> str:
    """A byte-order mark decides. Otherwise valid UTF-8 is UTF-8, and the rest is `encoding`."""
    from bs4 import UnicodeDammit  # here, so that a DataFrame is read without it

    if content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise SurvlabError(f"{path} is empty.")
    # Bytes below 128 say nothing for UTF-8: they may be UTF-16, if the user says so.
    wanted = [encoding] if encoding and content.isascii() else ["utf-8", encoding or "windows-1252"]
    # The last takes any bytes, so the library never goes on to guess.
    decoded = UnicodeDammit(content, user_encodings=[*wanted, _ANY_BYTES])
    text = decoded.unicode_markup or ""
    start = text[:_LETTERS_LOOKED_AT]
    if len(_CONTROL.findall(start)) > max(3, _MOST_CONTROL * len(start)):
        raise SurvlabError(
            f"{path} is not a table that survlab can read: it is not text, and its name does not "
            "end like a workbook's or a Parquet, Stata, SPSS, SAS or R file's. Save it as CSV."
        )
    if decoded.original_encoding == _ANY_BYTES != (encoding or "").lower():
        raise wrong_encoding(path, encoding or "UTF-8 or Windows-1252", content)
    return text


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError, ValueError:
        raise SurvlabError(
            f"data.encoding={encoding} is not an encoding. Give one such as cp1251, or none."
        ) from None


def wrong_encoding(path: Path, tried: str, text: bytes = b"") -> SurvlabError:
    """The error, which offers the common encodings in which `text` is at least valid."""
    ways_on = {}
    for name, where in _COMMON_ENCODINGS.items():
        with suppress(UnicodeDecodeError):
            text.decode(name)
            ways_on[override("data.encoding", name)] = where
    return refusal(f"The text of {path} is not in {tried}.", ways_on)
