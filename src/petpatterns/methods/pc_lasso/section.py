"""The report's section on prediction."""

from collections.abc import Iterator

from petpatterns.drawing import wording
from petpatterns.drawing.parts import Entry, Figure, Item, Link, Question, Section, Table
from petpatterns.drawing.wording import capital, known, number, p_value, span
from petpatterns.methods import describe
from petpatterns.methods.contract import Stored, of_type
from petpatterns.methods.pc_lasso import figures, findings
from petpatterns.methods.pc_lasso.result import PCLassoResult
from petpatterns.methods.structures import structure_tables

_INTRODUCTION = (
    "Each model combines a few voxel patterns to predict an outcome. It is judged on subjects that it has "
    "not seen, beside two baselines: a constant, which uses no image, and the region's mean binding."
)
_CAPTION = (
    "A to C: how well each model predicts subjects held out from its fit. D, E: the patterns' coefficients "
    "and the error as the penalty λ grows; the least error on this curve is optimistic. F: the "
    "coefficients' spread, hollow if the penalty dropped the term. Below, the estimator: more binding "
    "where it is red raises the prediction, and where it is blue lowers it."
)


def section(stored: Stored) -> Section | None:
    if not (results := of_type(stored.results, PCLassoResult)):
        return None
    items: list[Item] = [_overview(results)]
    if len(results) > 1:
        caption = "Each model's held-out error over its baseline's."
        items.insert(
            0, Figure("figures/prediction.svg", figures.comparison(results), caption, "tables/pc_lasso.tsv")
        )
    entries = [_entry(result, stored) for result in results]
    better = [entry.finding for entry, result in zip(entries, results, strict=True) if result.beats("mean")]
    others = [entry.finding for entry in entries if entry.finding not in better]
    shown = len(better) if better and len(others) > 3 else 4
    heading = "Do patterns predict better than the regional mean?"
    question = Question(heading, better + others, findings.tally(results), shown)
    text = list(_methods_text(results, stored.settings["duration_rate"]))
    return Section("prediction", "Prediction", _INTRODUCTION, items, [question], entries, text)


def _entry(result: PCLassoResult, stored: Stored) -> Entry:
    title, folder, remarks = findings.title(result), stored.folders[result.name], []
    if scale := result.duration_scale:
        remarks.append(
            f"Adjusted duration assumes a decay of {scale['rate']:g} a year. "
            f"This cohort's own regional mean gives {number(scale['cohort_rate'], 2)}."
        )
    if result.settings.hold_out:
        remarks.append(f"Validation held out one {wording.variable(result.settings.hold_out)} at a time.")
    figure = Figure(
        f"{folder}/model.svg", describe.drawing(result, title, figures.draw_model, stored.template), _CAPTION
    )
    return Entry(
        title,
        findings.finding(result, stored.template),
        [figure, *structure_tables(result, folder), *_tables(result, folder)],
        remarks,
    )


def _overview(results: list[PCLassoResult]) -> Table:
    rows = []
    for result in results:
        errors = [
            (number(result.mse_test[model]), f"all data {number(result.mse_all[model])}")
            for key in ("constant", "mean", "pc_lasso")
            for model in [f"{key}_covariates" if f"{key}_covariates" in result.mse_test else key]
        ]
        link, kept = Link(capital(findings.outcome(result)), result.name), " ".join(result.retained) or "none"
        rows.append([(link, describe.source(result)), *errors, kept, findings.verdict(result)])
    columns = [
        "Outcome and source",
        "Constant",
        "Regional mean",
        "Patterns",
        "Terms kept",
        "The patterns are",
    ]
    note = "Mean squared error (Brier score for two classes) on held-out subjects, and below it on all data."
    if any(result.covariates for result in results):
        note += " A model's covariates are in its baselines too."
    return Table("Prediction errors", columns, rows, "tables/pc_lasso.tsv", note, results[0].paper)


def _tables(result: PCLassoResult, folder: str) -> Iterator[Table]:
    names, paper, rows = findings.model_names(result), result.paper, []
    for key, name in names.items():
        spread = (
            f"± {number(result.mse_standard_errors[key], 2)}" if paper else span(*result.mse_intervals[key])
        )
        cells = [capital(name), (number(result.mse_test[key]), spread), number(result.mse_all[key])]
        if result.auc:
            cells.append((f"{result.auc[key]:.2f}", "" if paper else span(*result.auc_intervals[key], 2)))
        if not paper:
            cells.append(span(*result.ratio_intervals[key], 2) if key != "pc_lasso" else "")
            cells += [p_value(result.p_value(key, adjusted)) for adjusted in (False, True)]
        rows.append(cells)
    columns = ["Model", "Held out", "All data", *(["AUC"] if result.auc else [])]
    columns += [] if paper else ["Patterns' error over this", "p", "p, Holm"]
    title = (
        f"{capital(findings.error_name(result))}, with its {'standard error' if paper else '95% interval'}"
    )
    yield Table(title, columns, rows, f"{folder}/errors.tsv", paper=paper)

    if len(result.blocks) > 1:
        shares = zip(describe.block_names(result), result.block_shares, strict=True)
        rows = [[name, f"{share:.0%}" if known(share) else "–"] for name, share in shares]
        yield Table(
            "Each block's share of the prediction",
            ["Block", "Share"],
            rows,
            f"{folder}/blocks.tsv",
            paper=paper,
        )
    if result.tables.sites is not None:
        sites = result.tables.sites.to_dict("records")
        rows = [[row["site"], row["n_scans"], *(number(row[key]) for key in names)] for row in sites]
        columns = ["Held out", "Scans", *map(capital, names.values())]
        yield Table("Error in each held-out set", columns, rows, f"{folder}/sites.tsv", paper=paper)


def _methods_text(results: list[PCLassoResult], duration_rate: float) -> Iterator[str]:
    settings, paper = [result.settings for result in results], results[0].paper
    penalties = describe.either(findings.PENALTIES[own.penalty] for own in settings)
    logistic = "; logistic for two classes" if any(result.classes for result in results) else ""
    patterns = describe.either(findings.DECOMPOSITIONS[own.decomposition] for own in settings)
    yield (
        f"Outcomes were predicted by penalised regression ({penalties}{logistic}) on the scores of "
        f"{describe.either(own.n_components for own in settings)} components ({patterns}), and compared "
        "with a constant and with a regression on the regional mean."
    )
    if any(result.duration_scale for result in results):
        yield (
            f"Adjusted duration was 1 − exp(−{duration_rate:g} × years), rescaled to the range of the "
            "durations."
        )
    if covariates := wording.listed(wording.variable(key) for result in results for key in result.covariates):
        how = "penalised like the components" if paper else "unpenalised, and entered the baselines too"
        yield f"Covariates ({covariates}) were {how}."
    if paper:
        yield (
            "As published [1], components were computed once from all subjects, and the penalty was the "
            "one with the least mean test error over 500 random splits that each held out 30%. This "
            "procedure is optimistic, and gives no test between models."
        )
    else:
        yield (
            "Errors came from 5-fold cross-validation repeated 10 times, with a subject's visits kept "
            "together, and the components and the penalty chosen within each training fold. Intervals came "
            "from resampling subjects."
        )
    for own in (own for own in settings if own.hold_out):
        yield f"For '{own.name}', the splits held out one {own.hold_out} at a time."
    if not paper and (
        counts := describe.either(own.n_permutations for own in settings if own.n_permutations)
    ):
        yield (
            f"Each baseline was tested by {counts} Freedman-Lane permutations of the whole procedure, with "
            "Holm's adjustment across models."
        )
