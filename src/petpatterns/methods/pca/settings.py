"""The `[[pca]]` table of a study file."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import pandas as pd
from pydantic import Field

from petpatterns.core.matrix import Cohort
from petpatterns.core.protocol import Protocol
from petpatterns.methods.defaults import sources
from petpatterns.methods.settings import AnalysisSettings
from petpatterns.methods.subgroups import BY_DURATION, members

_SMALLEST_SUBGROUP = 8


class PCASettings(AnalysisSettings):
    kind: ClassVar[str] = "pca"

    n_components: int = Field(5, ge=1)
    """How many patterns to keep."""
    decomposition: Literal["pca", "ssm"] = "pca"
    """`ssm` is the scaled subprofile model: log, then double centring."""

    def faults(self, visits: pd.DataFrame) -> Iterator[tuple[str, str]]:
        if self.n_components > 100:
            yield "n_components is over the limit of 100", "Lower it"


def defaults(cohort: Cohort, protocol: Protocol) -> Iterator[PCASettings]:
    for source in sources(cohort, protocol):
        if source.region == "brain":
            yield PCASettings(
                **source.keys("pca", ""), subgroup="everyone", decomposition=source.decomposition
            )
            continue
        for side in source.sides:
            yield PCASettings(**source.keys("pca", side))
            for subgroup in BY_DURATION if source.has("duration") else ():
                chosen = source.visits[members(source.visits, subgroup)]
                if chosen["subject"].nunique() >= _SMALLEST_SUBGROUP and (chosen["group"] == "patient").any():
                    yield PCASettings(**source.keys("pca", side, subgroup), subgroup=subgroup)
