"""What a cohort's outcomes can have beyond one right-censored event."""

from typing import Literal

Trait = Literal["causes", "entry", "weights", "strata"]
TRAITS: dict[Trait, str] = {
    "causes": "competing risks",
    "entry": "delayed entry",
    "weights": "weights",
    "strata": "strata",
}


def described(trait: Trait) -> str:
    """For a message."""
    return f"{TRAITS[trait]} (data.{trait})"
