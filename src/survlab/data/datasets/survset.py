"""The tables that ship inside the SurvSet package (Drysdale, 2022)."""

from collections import Counter

import pandas as pd
import pydantic
from SurvSet.data import SurvLoader

from survlab.data.cohort import Cohort
from survlab.data.frames import typed_columns
from survlab.errors import SurvlabError, unknown_name

# Columns that were recorded after baseline and give the outcome away.
OUTCOME_COLUMNS = {
    "flchain": ("chapter",),  # the cause of death
    "support2": ("sfdm2", "dnr"),  # state at two months; an order written during the stay
}


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class SurvSetTable:
    """One of SurvSet's tables, without its known outcome columns unless they are in `allow`."""

    name: str
    table: str | None = None  # SurvSet's name for it, where that differs
    omit: tuple[str, ...] = ()  # not part of the dataset, whatever the user drops
    drop: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()

    def load(self) -> Cohort:
        table, loader = self.table or self.name, SurvLoader()
        has_start_stop = loader.df_ds.set_index("ds")["is_td"]
        if table not in has_start_stop:
            raise unknown_name("SurvSet table", table, has_start_stop.index[~has_start_stop])
        if has_start_stop[table]:
            raise SurvlabError(
                f"SurvSet's '{table}' is a start/stop table with time-varying covariates, which "
                "survlab does not model."
            )
        frame = _typed_without_prefixes(loader.load_dataset(table)["df"])
        leaks = [column for column in OUTCOME_COLUMNS.get(table, ()) if column not in self.allow]
        drop = [*self.omit, *self.drop, *leaks]
        cohort = Cohort.from_frame(frame, patient="pid", drop=drop, is_public=True)
        return cohort.without_leaks(dict(typed_columns(frame[[*self.drop]])), self.allow)


def _typed_without_prefixes(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn the prefixes `num_` and `fac_` into types, keeping them only where names would clash."""
    frame = frame.astype(dict.fromkeys(frame.filter(regex="^fac_"), "category"))
    bare = {name: name[4:] if name.startswith(("num_", "fac_")) else name for name in frame}
    uses = Counter(bare.values())
    return frame.rename(columns={old: new for old, new in bare.items() if uses[new] == 1})
