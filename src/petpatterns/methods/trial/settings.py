"""The `[[trial]]` table of a study file."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import pandas as pd
from pydantic import Field

from petpatterns.core.matrix import CLOCK, Cohort, VoxelMatrix, visit_years
from petpatterns.core.protocol import Protocol
from petpatterns.methods.defaults import sources
from petpatterns.methods.settings import AnalysisSettings
from petpatterns.methods.trial.plan import FEWEST_SUBJECTS, LEEWAY, followed


class TrialSettings(AnalysisSettings):
    kind: ClassVar[str] = "trial"
    fewest_subjects: ClassVar = FEWEST_SUBJECTS

    follow_up_years: float = Field(2, gt=0)
    """The trial's length. Patients count who have a scan within 25% of this after their first."""
    slowing: float = Field(0.3, gt=0, le=1)
    """The share of the decline that the treatment is to prevent."""

    def prepared(self, matrix: VoxelMatrix, visits: pd.DataFrame) -> VoxelMatrix:
        matrix = replace(matrix, rows=matrix.rows.assign(**{CLOCK: visit_years(matrix.rows)}))
        return matrix.keeping(matrix.rows[CLOCK].notna(), "no date or duration")

    def refuse_rows(self, rows: pd.DataFrame) -> None:
        followed(rows[CLOCK].to_numpy(float), pd.factorize(rows["subject"])[0], self.follow_up_years)


def defaults(cohort: Cohort, protocol: Protocol) -> Iterator[TrialSettings]:
    """Over two years or, if few were scanned then, over the usual time to the last scan."""
    for source in sources(cohort, protocol):
        patients = source.visits[source.visits["group"] == "patient"]
        years = visit_years(patients)
        since = years - years.groupby(patients["subject"]).transform("min")
        if source.region != "caudate" and not source.postsynaptic and (since > 0).any():
            at_two = patients["subject"][(since / 2 - 1).abs() <= LEEWAY].nunique()
            usual = since[since > 0].groupby(patients["subject"]).max().quantile(0.5, interpolation="lower")
            length = 2 if at_two >= FEWEST_SUBJECTS else max(round(usual, 1), 0.1)
            yield TrialSettings(**source.keys("trial", source.sides), follow_up_years=length)
