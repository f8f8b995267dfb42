"""From a config's `data` section to its source, without importing any model."""

import inspect

from survlab.data.cohort import Source
from survlab.errors import SurvlabError, reporting_bad_settings
from survlab.jobs.configs import JobConfig
from survlab.jobs.targets import build, factory
from survlab.paths import CONF


def build_source(config: JobConfig, landmark: float | None) -> Source:
    """A source takes the landmark itself, before it learns anything from the rows."""
    section, data = config.values["data"], config.choices["data"]
    is_catalogued = (CONF / "data" / f"{data}.yaml").is_file() and data not in ("file", "survset")
    if is_catalogued and config.is_overridden("data.name"):
        raise SurvlabError(
            f"data.name would only rename {data}. For a SurvSet table, add data=survset."
        )
    if landmark is not None:
        with reporting_bad_settings("data."):
            arguments = inspect.signature(factory(section).func).parameters
        if "landmark" not in arguments:
            raise SurvlabError(
                f"data={data} takes no landmark. Files, SurvSet's tables and "
                "the simulator do, as does a source of your own with the argument `landmark`."
            )
        section = {**section, "landmark": landmark}
    return build("data", {"data": section}, unprefixed=["landmark"])
