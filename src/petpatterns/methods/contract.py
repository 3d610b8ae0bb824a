"""All that the study file, the pipeline and the page know of a method."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd

from petpatterns.core.matrix import Cohort, VoxelMatrix
from petpatterns.core.protocol import Protocol
from petpatterns.core.template import Template
from petpatterns.drawing.parts import Section
from petpatterns.methods.result import Description, Result
from petpatterns.methods.settings import AnalysisSettings

R = TypeVar("R", bound=Result)
Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Statement:
    """What one model says of one scan, in words."""

    subject: str
    answer: str  # empty if the model predicts nothing
    record: str  # how well the model did
    curve: tuple[list[float], list[float]] | None = None  # years and the typical mean, if it gives a place


@dataclass(frozen=True)
class Fitting:
    """How one analysis is asked for, fitted, stored, and applied to new scans."""

    settings: type[AnalysisSettings]
    result: type[Result]
    fit: Callable[[Any, VoxelMatrix, Protocol], Result]
    defaults: Callable[[Cohort, Protocol], Iterable[AnalysisSettings]] = lambda cohort, protocol: ()
    model: type[Description] | None = None  # the base of `result` that model.npz holds
    score: Callable[[Any, VoxelMatrix], pd.DataFrame] | None = None  # value, low, high and unusual
    tell: Callable[[Any, Mapping[str, float]], Statement] | None = None  # from one row of `score`
    plan: Callable[[Any, list[AnalysisSettings]], AnalysisSettings] = lambda settings, others: settings


@dataclass(frozen=True)
class Stored:
    """A study's stored results, as a section of the report reads them."""

    results: list[Result]
    tables: Tables
    template: Template
    folders: dict[str, str]  # of each analysis, within the results folder
    maps: dict[str, dict[str, list[str]]]  # analysis → map → its files in that folder
    settings: dict[str, Any]  # the study file's


@dataclass(frozen=True)
class Method:
    section: Callable[[Stored], Section | None]
    fitting: Fitting | None = None
    # Once every analysis is fitted: all the results, with what spans them filled in, and the study's tables.
    summarise: Callable[[list[Result], Cohort, Protocol], tuple[list[Result], Tables]] | None = None


def of_type(results: Sequence[Result], kind: type[R]) -> list[R]:
    return [result for result in results if isinstance(result, kind)]
