"""A whole method, as small as one can be: a quantile of each scan's voxels."""

from typing import ClassVar

import numpy as np
import pandas as pd

from petpatterns.core.record import Record
from petpatterns.drawing.parts import Entry, Question, Section
from petpatterns.methods import describe
from petpatterns.methods.contract import Fitting, Method, of_type
from petpatterns.methods.result import Result, described
from petpatterns.methods.settings import AnalysisSettings


class QuantileSettings(AnalysisSettings):
    kind: ClassVar[str] = "quantile"

    share: float = 0.5


class QuantileTables(Record):
    scans: pd.DataFrame


class QuantileResult(Result):
    settings: QuantileSettings
    average: float
    tables: QuantileTables


def fit(settings, matrix, protocol):
    values = np.quantile(matrix.values, settings.share, axis=1)
    tables = QuantileTables(scans=matrix.identities().assign(value=values))
    return QuantileResult(**described(settings, matrix, protocol), average=values.mean(), tables=tables)


def draw(sheet, result, template):
    sheet.panel("Each scan", "Quantile").hist(result.tables.scans["value"])


def section(stored):
    entries = []
    for result in of_type(stored.results, QuantileResult):
        title = f"A quantile of {describe.source(result)}"
        figure = describe.figure(result, stored, "histogram", title, draw, "One value a scan.")
        entries.append(
            Entry(title, describe.finding(result, title, f"it averages {result.average:.2f}", []), [figure])
        )
    question = Question("How high is binding?", [entry.finding for entry in entries])
    text = ["Quantiles were taken over voxels."]
    return Section("quantiles", "Quantiles", "", [], [question], entries, text) if entries else None


METHOD = Method(section, Fitting(QuantileSettings, QuantileResult, fit))
