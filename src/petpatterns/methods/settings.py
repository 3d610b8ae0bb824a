"""What the tables of all analyses in a study file have in common."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import pandas as pd
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from petpatterns.core.matrix import VoxelMatrix
from petpatterns.core.names import column_key
from petpatterns.numerics import arguments

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


OneOrMore = Annotated[list[T], BeforeValidator(_as_list)]


class TomlTable(BaseModel):
    """A table in the study file. Each field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


class Range(TomlTable):
    min: float | None = None
    max: float | None = None


class AnalysisSettings(TomlTable):
    kind: ClassVar[str]  # the name of its table
    fewest_subjects: ClassVar[int] = 4
    column_settings: ClassVar[tuple[str, ...]] = ()  # those that name clinical columns

    name: str = Field(min_length=1)
    """Names the analysis in the report, and its folder under `analyses/`."""
    tracer: OneOrMore[str] = []
    """May be left out if the study has one tracer. A list joins the voxels into one row."""
    region: OneOrMore[str] = Field(["putamen"], min_length=1)
    """`putamen`, `caudate`, `brain`, `cortex` or a region of your own, or a list."""
    side: OneOrMore[Literal["better", "worse", "left", "right"]] = []
    """A side of the brain, or a list. By default `better`, or left and right if sides are anatomical.
    `brain`, `cortex` and midline regions have none."""
    subgroup: (
        Literal["patients", "onset", "early", "moderate", "controls", "everyone"]
        | dict[str, Range | OneOrMore[float | str]]
    ) = "patients"
    """Who takes part. `onset` is controls with patients up to 2 years, `early` patients up to 3 years, and
    `moderate` the rest. A table chooses by clinical columns: `{ sex = "F", age = { max = 70 } }`. It
    chooses among the patients, unless it names `group`."""

    @property
    def predicted(self) -> str | None:
        """The column that the analysis predicts, if any."""
        return None

    def columns(self) -> list[str]:
        """Every clinical column, or pattern of columns, that the analysis reads."""
        staged = ["duration"] if self.subgroup in ("onset", "early", "moderate") else []
        chosen_by = list(self.subgroup) if isinstance(self.subgroup, dict) else staged
        named = [name for key in self.column_settings for name in _as_list(getattr(self, key)) if name]
        return [column_key(name) for name in chosen_by + named]

    def needed(self, visits: pd.DataFrame) -> list[str]:
        """The columns without which a visit is left out."""
        return []

    def prepared(self, matrix: VoxelMatrix, visits: pd.DataFrame) -> VoxelMatrix:
        """The matrix with whatever the method derives from all the visits."""
        return matrix

    def refuse_rows(self, rows: pd.DataFrame) -> None:
        """Raise `InputError` if these visits cannot support the analysis, whatever their voxels."""
        arguments.require_subjects(rows["subject"].to_numpy(str), self.fewest_subjects, "this analysis")

    def faults(self, visits: pd.DataFrame) -> Iterator[tuple[str, str]]:
        """Each problem that the clinical table shows before any scan is read, with its fix."""
        return iter(())
