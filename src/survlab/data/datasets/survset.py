"""The tables that ship inside the SurvSet package (Drysdale, 2022)."""

from collections import Counter
from functools import partial

import pandas as pd
import pydantic
from SurvSet.data import SurvLoader

from survlab.data.cohort import Cohort
from survlab.data.frames import typed_columns
from survlab.data.outcome import Moment
from survlab.errors import unknown_name

# Columns that were recorded after baseline and give the outcome away.
OUTCOME_COLUMNS = {
    "flchain": ("chapter",),  # the cause of death
    "support2": ("sfdm2", "dnr"),  # state at two months; an order written during the stay
}
# The names of the events 1, 2, ... in the tables that have several.
CAUSES = {"follic": ("relapse", "death")}


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class SurvSetTable:
    """One of SurvSet's tables, without its known outcome columns unless they are in `allow`."""

    name: str
    table: str | None = None  # SurvSet's name for it, where that differs
    omit: tuple[str, ...] = ()  # not part of the dataset, whatever the user drops
    drop: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    landmark: Moment = None

    def load(self) -> Cohort:
        table, loader = self.table or self.name, SurvLoader()
        has_start_stop = loader.df_ds.set_index("ds")["is_td"]
        if table not in has_start_stop:
            raise unknown_name("SurvSet table", table, has_start_stop.index)
        frame = _typed_without_prefixes(loader.load_dataset(table)["df"])
        if has_start_stop[table]:
            frame = frame.rename(columns={"time": "entry", "time2": "time"})
        leaks = [column for column in OUTCOME_COLUMNS.get(table, ()) if column not in self.allow]
        if causes := CAUSES.get(table, ()):
            frame["event"] = frame["event"].map(dict(enumerate([0, *causes])))
        read = partial(
            Cohort.from_frame,
            frame,
            patient="pid",
            drop=[*self.omit, *self.drop, *leaks],
            causes=causes,
            entry="entry" if has_start_stop[table] else None,
            is_public=True,
        )
        cohort = read().without_leaks(dict(typed_columns(frame[[*self.drop]])), self.allow)
        return cohort if self.landmark is None else read(landmark=self.landmark)


def _typed_without_prefixes(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn the prefixes `num_` and `fac_` into types, keeping them only where names would clash."""
    frame = frame.astype(dict.fromkeys(frame.filter(regex="^fac_"), "category"))
    bare = {name: name[4:] if name.startswith(("num_", "fac_")) else name for name in frame}
    uses = Counter(bare.values())
    return frame.rename(columns={old: new for old, new in bare.items() if uses[new] == 1})
