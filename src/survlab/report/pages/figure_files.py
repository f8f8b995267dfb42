"""Names for the vector files beside a page, which a reader can match to its figures."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

_LONGEST_PART = 40  # in bytes, so that names in any script fit a file system


def figure_names(figures: Sequence[tuple[Sequence[str], str]]) -> list[str]:
    """A distinct name for each figure, given its sections' titles and its caption.

    It is the caption's first clause. Namesakes are told apart by the outermost section that they
    do not share, and failing that by a number.
    """
    clauses = [_slug(re.split(r"[,.:;](?:\s|$)", caption)[0]) or "figure" for _, caption in figures]
    places = defaultdict(list)
    for clause, (titles, _) in zip(clauses, figures, strict=True):
        places[clause].append(titles)
    names, seen = [], Counter[str]()
    for clause, (titles, _) in zip(clauses, figures, strict=True):
        levels = zip(titles, zip(*places[clause], strict=False), strict=False)
        title = next((title for title, others in levels if len(set(others)) > 1), "")
        name = "_".join(filter(None, [_slug(title.partition(": ")[0], keeps_end=True), clause]))
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return names


def _slug(text: str, *, keeps_end: bool = False) -> str:
    """A long title loses its middle, since it may end in what it is about, such as a cause."""
    words = "_".join(re.findall(r"\w+", text.casefold())).encode()
    if len(words) > _LONGEST_PART:
        tail = words[-_LONGEST_PART // 2 :].split(b"_", 1)[-1] if keeps_end else b""
        head = words[: _LONGEST_PART - len(tail) + (not tail)].rsplit(b"_", 1)[0]
        words = b"_".join(filter(None, [head, tail]))
    return words.decode(errors="ignore")
