"""The `[[dmd]]` table of a study file."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import pandas as pd
from pydantic import Field

from petpatterns.core.matrix import Cohort
from petpatterns.core.names import column_key
from petpatterns.core.protocol import Protocol
from petpatterns.methods.defaults import sources
from petpatterns.methods.settings import AnalysisSettings, OneOrMore


class DMDSettings(AnalysisSettings):
    kind: ClassVar[str] = "dmd"
    column_settings: ClassVar = ("covariates",)

    rank: Literal[1, 2, 3, 4, "auto"] | None = None
    """The number of modes, or `auto` to choose by held-out error. By default 1 for the caudate, else 2."""
    covariates: OneOrMore[str] = []
    """Clinical columns, such as `age`, whose effect on binding is fitted along with the modes."""
    n_bootstrap: int = Field(1000, ge=0)
    """Resamples of the subjects for the intervals. 0 skips them."""

    def columns(self) -> list[str]:
        return [*super().columns(), "duration"]

    def needed(self, visits: pd.DataFrame) -> list[str]:
        return ["duration", *map(column_key, self.covariates)]


def defaults(cohort: Cohort, protocol: Protocol) -> Iterator[DMDSettings]:
    for source in sources(cohort, protocol):
        if source.has("duration") and not source.postsynaptic:
            yield from (DMDSettings(**source.keys("dmd", side)) for side in source.sides)
            yield DMDSettings(**source.keys("dmd", source.sides))
