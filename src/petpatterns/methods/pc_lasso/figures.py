"""One PC-LASSO model, and all of a study's side by side."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from petpatterns.core.template import STRIATUM, Template
from petpatterns.drawing import wording
from petpatterns.drawing.colours import BLUE, GREY, INK, MODELS, series
from petpatterns.drawing.parts import Drawing
from petpatterns.drawing.shape import Shape
from petpatterns.methods import describe
from petpatterns.methods.pc_lasso import findings
from petpatterns.methods.pc_lasso.result import PCLassoResult
from petpatterns.methods.pc_lasso.weights_figure import draw_estimator

if TYPE_CHECKING:
    from petpatterns.drawing.sheet import Sheet


def draw_model(sheet: "Sheet", result: PCLassoResult, template: Template) -> None:
    tables, maps, names, error = (
        result.tables,
        result.maps,
        findings.model_names(result),
        findings.error_name(result),
    )
    errors, terms = tables.errors.set_index("model").loc[list(names)], list(tables.coefficients["term"])
    _errors(sheet, errors, names, error)
    if result.classes:  # λ is tuned on a linear fit, whose error is not that of the logistic baselines
        _classes(sheet, tables.roc, tables.predictions, errors, names, result.classes)
        _path(sheet, tables.path, terms, errors, {"pc_lasso": "linear fit to 0 and 1"}, "squared error")
    else:
        _predictions(sheet, tables.predictions, names, findings.outcome(result, unit=True))
        _path(sheet, tables.path, terms, errors, names, error)
    _coefficients(sheet, tables.coefficients)
    striatum = {name: Shape.of(template, name) for name in STRIATUM}
    stability = None if maps.stability_z is None else maps.stability_z[0]
    draw_estimator(sheet, describe.parts_of(result, template), striatum, maps.estimator[0], stability)


def _errors(sheet: "Sheet", errors: pd.DataFrame, names: dict[str, str], error: str) -> None:
    paper = "standard_error" in errors
    axes = sheet.panel(f"Held-out error, {'± SE' if paper else '95% interval'}", error.capitalize(), indent=8)
    for y, (key, row) in enumerate(errors.iterrows()):
        value = row["mse_test"]
        ends = value + row["standard_error"] * np.array([-1, 1]) if paper else row[["mse_low", "mse_high"]]
        axes.plot(list(ends), [y, y], color=MODELS[key])
        axes.plot(value, y, "o", color=MODELS[key], ms=4.5)
        align = "left" if value < 0.15 * errors["mse_test"].max() else "center"
        axes.text(value, y - 0.17, wording.number(value), ha=align, size=6.5)
    axes.set_yticks(range(len(names)), list(names.values()))
    axes.set(xlim=(0, 1.04 * axes.get_xlim()[1]), ylim=(len(names) - 0.5, -0.6))


def _predictions(sheet: "Sheet", table: pd.DataFrame, names: dict[str, str], outcome: str) -> None:
    shown = table[["actual", "held_out_mean", "held_out_pc_lasso"]].to_numpy(float)
    ends = [np.nanmin(shown), np.nanmax(shown)]
    for key in ("mean", "pc_lasso"):
        axes = sheet.panel(f"Predicted by {names[key]}", f"Actual {outcome}", "Predicted when held out")
        axes.plot(ends, ends, color=GREY, lw=0.6, ls="--")
        sheet.dots(axes, table["actual"], table[f"held_out_{key}"], MODELS[key])


def _classes(
    sheet: "Sheet",
    roc: pd.DataFrame,
    predictions: pd.DataFrame,
    errors: pd.DataFrame,
    names: dict[str, str],
    classes: list[str],
) -> None:
    axes = sheet.panel("ROC curve, held out", "1 − specificity", "Sensitivity")
    for key, name in names.items():
        curve, label = roc[roc["model"] == key], f"{name}, AUC {errors['auc'][key]:.2f}"
        axes.plot(curve["false_positive_rate"], curve["true_positive_rate"], color=MODELS[key], label=label)
    axes.legend(loc="lower right")
    axes = sheet.panel("Predicted when held out", "Actual class", f"Probability of {classes[1]}")
    scatter = np.linspace(-0.08, 0.08, len(predictions))
    for key, shift in (("mean", -0.14), ("pc_lasso", 0.14)):
        x = predictions["actual"] + shift + scatter
        sheet.dots(axes, x, predictions[f"held_out_{key}"], MODELS[key], label=names[key])
    axes.set_xticks([0, 1], classes)
    axes.set(xlim=(-0.5, 1.5), ylim=(-0.04, 1.2), yticks=[0, 0.5, 1])
    axes.legend(loc="upper left", ncols=2, handletextpad=0.1)


def _path(
    sheet: "Sheet",
    path: pd.DataFrame,
    terms: list[str],
    errors: pd.DataFrame,
    names: dict[str, str],
    error: str,
) -> None:
    penalty, label = np.log10(path["lambda"].clip(lower=1e-300)), "Penalty, log λ (dotted: chosen)"
    coefficients = sheet.panel("Coefficients along λ", label, "Coefficient per SD")
    for index, term in enumerate(terms):
        coefficients.plot(
            penalty, path[term], color=series(index), label=wording.clipped(term, 12) if index < 8 else None
        )
    tuning = sheet.panel("Test error along λ", label, error.capitalize())
    for key, name in names.items():
        if key == "pc_lasso":
            tuning.plot(penalty, path["mse_test"], color=BLUE, label=name)
        else:
            tuning.axhline(errors["mse_test"][key], color=MODELS[key], ls="--", lw=1, label=name)
    for axes, columns in ((coefficients, 3), (tuning, 2)):
        low, high = axes.get_ylim()
        chosen = penalty[path["chosen"]].iloc[0]
        axes.plot([chosen, chosen], [low, high], color=INK, ls=":", lw=0.7)
        axes.set_ylim(low, high + 0.3 * (high - low))
        axes.legend(loc="upper left", ncols=columns)


def _coefficients(sheet: "Sheet", table: pd.DataFrame) -> None:
    paper = "p_value" in table
    heading = "Mean ± SD over training sets" if paper else "Coefficients, 95% interval"
    axes = sheet.panel(heading, "Coefficient per SD", indent=10 * paper)
    labels = []
    axes.axvline(0, color=GREY, lw=0.6)
    for y, row in enumerate(table.to_dict("records")):
        value = row["mean" if paper else "coefficient"]
        ends = [value - row["sd"], value + row["sd"]] if paper else [row["low"], row["high"]]
        axes.plot(ends, [y, y], color=series(y))
        axes.plot(value, y, "o", color=series(y), ms=4.5, mfc=series(y) if row["coefficient"] else "white")
        tested = paper and wording.known(row["p_value"])
        labels.append(
            wording.clipped(row["term"], 12) + (f", {wording.p_clause(row['p_value'])}" if tested else "")
        )
    axes.set_yticks(range(len(table)), labels)
    axes.set_ylim(len(table) - 0.5, -0.7)


def comparison(results: list[PCLassoResult]) -> Drawing:
    about = "Left of the line, the patterns have the lower error."
    about += "" if results[0].paper else " Bars: 95% intervals. Filled: better after Holm's adjustment."
    return Drawing(draw_comparison, (results,), "Patterns against each baseline", about, results[0].paper)


def draw_comparison(sheet: "Sheet", rows: list[PCLassoResult]) -> None:
    height = 4.0 * len(rows)
    top = sheet.row(height + 14) + 4
    for index, row in enumerate(rows):
        source, y = f"{describe.measure(row)}, {describe.place(row)}", top + 4 * index + 2
        sheet.write(2, y, wording.clipped(source, 52), size=6.5)
        sheet.write(60, y, wording.clipped(wording.capital(findings.outcome(row)), 30), size=6.5)
    for x, baseline, name in ((94, "constant", "constant or covariates"), (138, "mean", "regional mean")):
        sheet.write(x + 20, top - 2.5, f"Against the {name}", ha="center", weight="bold")
        axes = sheet.axes_at(x, top, 40, height, "Ratio of held-out errors", "")
        axes.axvline(1, color=INK, lw=0.6)
        for y, row in enumerate(rows):
            ratio = row.mse_test["pc_lasso"] / (
                row.mse_test.get(f"{baseline}_covariates", row.mse_test[baseline]) or np.nan
            )
            ends, better = row.ratio_intervals.get(baseline, ()), row.beats(baseline)
            colour = BLUE if better else GREY
            axes.plot(np.array(ends, float), [y] * len(ends), color=colour)
            axes.plot(ratio, y, "o", color=colour, mfc=colour if better else "white", ms=4)
        axes.set(yticks=[], ylim=(len(rows) - 0.5, -0.5), xlim=(0, max(1.25, axes.get_xlim()[1])))
        axes.spines["left"].set_visible(False)
