"""The valid values of models' settings, which pydantic checks on each constructor."""

from typing import Annotated, Literal

from pydantic import Field

Count = Annotated[int, Field(ge=1, strict=True)]
Finite = Annotated[float, Field(allow_inf_nan=False, strict=True)]
Positive = Annotated[Finite, Field(gt=0)]
Rate = Annotated[Finite, Field(ge=0, lt=1)]
Units = Annotated[Count, Field(le=16_384)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
AnchorCount = Annotated[Count, Field(le=1000)]
PartialIntervals = Literal["km", "drop"]

SMALLEST_AUTO_BATCH = 128
MOST_AUTO_BATCHES = 128  # in an epoch, until the batches reach their largest size
