"""Where the packaged configs are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A checkout's own folder comes first: an editable install also leaves a stale packaged copy.
CONF = _PACKAGE.parents[1] / "conf" if _PACKAGE.parent.name == "src" else _PACKAGE / "conf"
