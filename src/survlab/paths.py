"""Where the packaged configs are, and names that are safe for files."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A checkout's own folder comes first: an editable install also leaves a stale packaged copy.
CONF = _PACKAGE.parents[1] / "conf" if _PACKAGE.parent.name == "src" else _PACKAGE / "conf"


def file_name(text: str) -> str:
    """`text` as a name that any file system takes. Of a long one, the end is kept."""
    return re.sub(r"[^\w=.+-]+", "_", text)[-100:].strip("._")
