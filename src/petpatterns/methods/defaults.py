"""What the methods choose their analyses from, for a study that lists none."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from petpatterns.core.matrix import Cohort
from petpatterns.core.protocol import Protocol
from petpatterns.core.template import STRIATUM


@dataclass(frozen=True)
class Source:
    """One tracer's scans of one region."""

    tracer: str
    region: str
    sides: list[str]
    postsynaptic: bool
    visits: pd.DataFrame

    def has(self, key: str) -> bool:
        """Whether any patient has a number in this column."""
        patients = self.visits[self.visits["group"] == "patient"]
        return key in patients and is_numeric_dtype(patients[key]) and patients[key].notna().any()

    def keys(self, kind: str, side: str | list[str], *rest: str) -> dict[str, Any]:
        """An analysis's name, and the settings that choose these voxels."""
        name = "-".join([kind, self.tracer, self.region, side if isinstance(side, str) else "both", *rest])
        return {"name": name, "tracer": self.tracer, "region": self.region, "side": side}


def sources(cohort: Cohort, protocol: Protocol) -> Iterator[Source]:
    visits = cohort.visits
    known_side = visits["worse_hemisphere"][visits["group"] == "patient"].notna().any()
    sides = ["better", "worse"] if known_side and protocol.sides != "anatomical" else ["left", "right"]
    for tracer, positions in cohort.scanned.items():
        for region in STRIATUM:
            yield Source(tracer, region, sides, tracer in protocol.postsynaptic, visits.iloc[positions])
