"""How a cause is spelled in a logged key, such as `test/km/ibs/<cause>`."""

import re
from collections.abc import Sequence


def cause_keys(causes: Sequence[str]) -> list[str]:
    """Each name with underscores for all but letters, digits and hyphens.

    Loggers nest keys at a slash or a dot, and Hydra reads spaces and commas. If two keys would
    then be the same, or one would be another's `_sd`, each gets its cause's number too.
    """
    keys = [re.sub(r"[^\w-]+", "_", name) for name in causes]
    if len({*keys, *(f"{key}_sd" for key in keys)}) < 2 * len(keys):
        return [f"{key}_{number}" for number, key in enumerate(keys, 1)]
    return keys
