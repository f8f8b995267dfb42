"""One self-contained HTML page, built from a few kinds of block. The template escapes all text."""

import base64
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


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str
    is_wide: bool = False

    @classmethod
    def of(cls, panel: Axes, caption: str) -> Picture:
        png = BytesIO()
        panel.figure.savefig(png, format="png", dpi=150)  # type: ignore[union-attr]
        return cls(png.getvalue(), caption)

    @property
    def address(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png).decode()}"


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
    loader = jinja2.PackageLoader("survlab.report.pages", ".")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    html = environment.get_template("page.html").render(
        title=title, answer=answer, sections=sections
    )
    path.write_bytes(html.encode(errors="replace"))


@contextmanager
def drawing() -> Iterator[None]:
    """The report's style. A letter that the font lacks shows as a box, which needs no warning."""
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield
