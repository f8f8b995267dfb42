"""A regression written out, so that a reader can get its risks by hand."""

import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from survlab.data.cohort import Origin

_DIGITS = 9  # terms in raw units can be large and cancel
_WIDTH = 100
_SURVIVAL = {
    "weibull": "exp(-exp(z))",
    "log_logistic": "1 / (1 + exp(z))",
    "log_normal": "1 - Phi(z), with the standard normal distribution function Phi",
    "generalised_gamma": (
        "1 - G(k * exp(Q * z)) if Q is above 0, and else G(k * exp(Q * z)). G is the gamma "
        "distribution function of scale 1 and shape k = 1 / (Q * Q)"
    ),
}


@dataclass(frozen=True, eq=False)
class Equation:
    """Print it for the whole recipe. Its numbers are also in `terms`, `centres` and `baseline`."""

    stored: Mapping[str, Any]
    origin: Origin
    caveats: tuple[str, ...] = ()

    @property
    def terms(self) -> pd.DataFrame:
        """`cause`, `term` and `coefficient`, per raw unit."""
        rows = [
            (cause, *term)
            for cause, part in self._parts.items()
            for term in zip(part["terms"], part["coefficients"], strict=True)
        ]
        return pd.DataFrame(rows, columns=["cause", "term", "coefficient"])

    @property
    def centres(self) -> dict[str | None, float]:
        """By cause, what is taken from the sum of the terms."""
        return {cause: part["centre"] for cause, part in self._parts.items()}

    @property
    def baseline(self) -> pd.DataFrame:
        """`cause`, `stratum`, `time` and `survival`, at a score of zero.

        For Fine-Gray that is one minus the incidence.
        """
        rows = [
            (cause, stratum, time, survival)
            for cause, part in self._parts.items()
            for stratum, hazard in zip(self.origin.strata or [None], part["hazard"], strict=True)
            for time, survival in zip(
                self.stored["times"], np.exp(np.negative(hazard)), strict=True
            )
        ]
        return pd.DataFrame(rows, columns=["cause", "stratum", "time", "survival"])

    @property
    def steps(self) -> dict[str, tuple[list[str], str]]:
        """By title, each step's sentences and its block of figures."""
        steps = {
            "Prepare the columns": (
                ["A term like column=level is 1 for that level, and else 0."],
                "\n".join(self._columns()),
            ),
            "Add up the score": ([], "\n\n".join(self._scores())),
            "Read off the risk": (self._meaning(), "\n".join(self._baselines())),
        }
        return {f"{k}. {title}": step for k, (title, step) in enumerate(steps.items(), 1)}

    def __repr__(self) -> str:
        blocks = [textwrap.fill(caveat, _WIDTH) for caveat in self.caveats]
        for title, (sentences, figures) in self.steps.items():
            blocks += [title, *(textwrap.fill(text, _WIDTH) for text in sentences), figures]
        return "\n\n".join(filter(None, blocks))

    @property
    def _parts(self) -> dict[str | None, Any]:
        return dict(
            zip(self.origin.causes or [self.origin.cause], self.stored["causes"], strict=True)
        )

    def _columns(self) -> Iterator[str]:
        for name, column in self.stored["columns"].items():
            if "levels" in column:
                yield f"{name}: one of {', '.join(column['levels'])}"
                yield f"  a gap counts as {column['gap']}, and another level as {column['unknown']}"
                continue
            line = f"{name}: a gap counts as {_number(column['gap'])}"
            if limits := column["limits"]:
                line += f"; keep it within {_number(limits[0])} and {_number(limits[1])}"
            yield line
            yield from _spline(name, column["knots"])
        if any(column.get("knots") for column in self.stored["columns"].values()):
            yield "cube(u) is u * u * u if u is above 0, and else 0"

    def _scores(self) -> Iterator[str]:
        for cause, part in self._parts.items():
            terms = zip(part["coefficients"], part["terms"], strict=True)
            lines = [f"  {value:+.{_DIGITS}g} * {term}" for value, term in terms]
            centring = f"  {-part['centre']:+.{_DIGITS}g} (centring)"
            title = f"score for cause {cause} =" if self.origin.causes else "score ="
            yield "\n".join([title, *lines, centring])

    def _meaning(self) -> list[str]:
        if family := self.stored.get("family"):
            has_causes = self.origin.causes or self.origin.cause
            name = (
                "A cause's own survival, one minus which is no incidence,"
                if has_causes
                else "Survival"
            )
            return [f"Take z = z0(t) + score. {name} at time t is {_SURVIVAL[family]}."]
        if self.stored["is_subdistribution"]:
            return ["A cause's incidence by time t is 1 - (1 - F0(t)) ^ exp(its score)."]
        if not (self.origin.causes or self.origin.cause):
            return ["Survival at time t is S0(t) ^ exp(score), and the risk is 1 minus that."]
        sentences = [
            "A cause's cumulative hazard at time t is H = -log(S0(t)) * exp(its score), and its "
            "cause-specific survival is S0(t) ^ exp(its score). One minus that is no incidence."
        ]
        if self.origin.causes:
            sentences.append(
                "Event-free survival is close to exp(-the sum of the causes' H). An incidence is a "
                "sum over every event time, so it cannot be had by hand: use `predict`, or "
                "model=fine_gray."
            )
        return sentences

    def _levels(self) -> Iterator[str]:
        for cause, part in self._parts.items():
            lines = [
                f"z0({t:.12g}) = {_number(z)}"
                for t, z in zip(self.stored["times"], part["levels"], strict=True)
            ]
            if part["line"]:
                lines = ["z0(t) = {} + {} * log(t)".format(*map(_number, part["line"]))]
            lines += [f"Q = {_number(part['shape'])}"] if part["shape"] else []
            yield from (
                f"{line:<24} for cause {cause}" if self.origin.causes else line for line in lines
            )

    def _baselines(self) -> Iterator[str]:
        if "family" in self.stored:
            yield from self._levels()
            return
        is_incidence = self.stored["is_subdistribution"]
        for cause, stratum, time, survival in self.baseline.itertuples(index=False):
            names = [f"cause {cause}"] if self.origin.causes else []
            names += [f"{self.origin.outcome.strata}={stratum}"] if self.origin.strata else []
            symbol, value = ("F0", 1 - survival) if is_incidence else ("S0", survival)
            line = f"{symbol}({time:.12g}) = {value:.{_DIGITS}g}"
            yield f"{line:<24} for {', '.join(names)}" if names else line


def _spline(name: str, knots: list[float]) -> Iterator[str]:
    """`natural_spline`, in words."""
    if len(knots) < 3:
        return
    *others, last = shown = [*map(_number, knots)]
    yield f"  its spline has the knots {', '.join(shown)}"
    yield f"  d(k) = (cube({name} - k) - cube({name} - {last})) / ({last} - k)"
    for primes, knot in enumerate(others[:-1], 1):
        term = name + "'" * primes
        yield f"  {term} = (d({knot}) - d({others[-1]})) / {_number(knots[-1] - knots[0])}"


def _number(value: float) -> str:
    return f"{value:.{_DIGITS}g}"
