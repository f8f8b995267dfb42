"""One self-contained HTML page, built from a few kinds of block. The template escapes all text."""

import base64
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import jinja2
import matplotlib
import pandas as pd
from matplotlib.axes import Axes

from survlab.report.figures.style import SETTINGS
from survlab.report.pages.figure_files import figure_names

# Matplotlib repeats each label in a comment, where a control character would spoil the file.
_COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)


@dataclass(frozen=True)
class Picture:
    """A figure, shown as an image so that nothing in it can run."""

    image: bytes
    caption: str
    is_wide: bool = False
    is_vector: bool = True  # if not it is a PNG, and whoever drew it writes its vector file

    @classmethod
    def of(cls, panel: Axes, caption: str, *, is_wide: bool = False) -> Picture:
        """As SVG with letters as outlines, which looks the same without the font."""
        svg = BytesIO()
        panel.figure.savefig(svg, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
        return cls(_COMMENT.sub(b"", svg.getvalue()), caption, is_wide)

    @property
    def address(self) -> str:
        kind = "svg+xml" if self.is_vector else "png"
        return f"data:image/{kind};base64,{base64.b64encode(self.image).decode()}"


@dataclass(frozen=True, eq=False)
class Section:
    """Shown in this order. A folded one opens on a click, so that hundreds stay usable."""

    title: str
    text: Sequence[str] = ()
    table: pd.DataFrame | None = None  # of text; its first column names the rows
    notes: Sequence[str] = ()
    code: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    sections: Sequence[Section] = field(default_factory=list)
    is_folded: bool = False


def write_page(path: Path, title: str, answer: Sequence[str], sections: Sequence[Section]) -> None:
    """With each figure beside it as `<page>_<figure>.svg`. `path` is in a `publishing` folder."""
    loader = jinja2.PackageLoader("survlab.report.pages", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    html = environment.get_template("page.html").render(
        title=title, answer=answer, sections=sections
    )
    path.write_bytes(html.encode(errors="replace"))
    pictures = [*_vector_pictures(sections)]
    names = figure_names([(titles, picture.caption) for titles, picture in pictures])
    for name, (_, picture) in zip(names, pictures, strict=True):
        path.with_name(f"{path.stem}_{name}.svg").write_bytes(picture.image)


def _vector_pictures(
    sections: Sequence[Section], outer: Sequence[str] = ()
) -> Iterator[tuple[list[str], Picture]]:
    """Each with the titles of the sections that it is in."""
    for section in sections:
        titles = [*outer, section.title]
        yield from ((titles, picture) for picture in section.pictures if picture.is_vector)
        yield from _vector_pictures(section.sections, titles)


@contextmanager
def drawing() -> Iterator[None]:
    """The report's style. A letter that the font lacks shows as a box, which needs no warning."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
