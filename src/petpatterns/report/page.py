"""The report: one HTML file that needs nothing else."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from petpatterns.core.routes import ROUTES
from petpatterns.report import colours, details, findings, tables, wording
from petpatterns.report.drawing import Drawing
from petpatterns.report.drawings import of_kind
from petpatterns.report.player import players, webp_url
from petpatterns.results.stored import Results

_QC_MEASURES = {
    "fit": "Fit",
    "atlas_brain_fit": "Atlas on the T1",
    "motion_mm": "Motion (mm)",
    "reference_coverage": "Reference in view",
    "dice_putamen": "Dice, putamen",
    "dice_caudate": "Dice, caudate",
    "min_jacobian": "Least Jacobian",
    "k2_prime": "k2′ (1/min)",
}
_GRAVEST_FIRST = ("failed", "warning", "ok")


def page(results: Results, drawn: dict[str, Drawing]) -> str:
    """`drawn` holds the figures whose files are in the results folder, by path."""
    environment = Environment(
        loader=PackageLoader("petpatterns.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "wording": wording,
        "details": details,
        "routes": ROUTES,
        "drawn": drawn,
        "figures_of": {
            name: [path for path, drawing in drawn.items() if name in drawing.analyses]
            for name in results.analyses
        },
        "anchors": {name: f"analysis-{k}" for k, name in enumerate(results.analyses, 1)},
        "svg": lambda path: _svg(results.folder / path),
        "palette": ", ".join(colours.BINDING),
    }
    return environment.get_template("page.html").render(
        index=results.index, **_statistics(results), **_quality(results)
    )


def _statistics(results: Results) -> dict[str, Any]:
    analyses = {kind: of_kind(results, kind) for kind in ("pc_lasso", "dmd", "pca")}
    summaries = {kind: [analysis.summary for analysis in own] for kind, own in analyses.items()}
    stored = results.tables
    lags = stored["lags"].to_dict("records") if "lags" in stored else []
    joined = {(row["tracer"], row["region"]) for row in lags if row["source"] == "joined"}
    overviews = {
        "pc_lasso": [tables.prediction_table(summaries["pc_lasso"])] if analyses["pc_lasso"] else [],
        "dmd": [tables.course_table(analyses["dmd"])] if analyses["dmd"] else [],
        "pca": [tables.variance_table(summaries["pca"])] if analyses["pca"] else [],
    }
    if lags:
        overviews["dmd"].append(tables.lag_table(stored["lags"]))
    if "loading_groups" in stored:
        overviews["pca"].append(tables.similarity_table(stored["loading_groups"]))
    return {
        "analyses": results.analyses,
        "summaries": summaries,
        "found": {name: findings.finding(one, results.template) for name, one in results.analyses.items()},
        "tally": findings.tally(summaries["pc_lasso"]),
        "lags": [
            findings.lag(row)
            for row in lags
            if row["source"] == "joined" or (row["tracer"], row["region"]) not in joined
        ],
        "cohort_tables": list(tables.cohort_tables(stored)),
        "overviews": overviews,
        "players": players(analyses["dmd"], results.template) if analyses["dmd"] else [],
        "voxel_mm": float(results.template.affine[0, 0]) if results.analyses else None,
    }


def _quality(results: Results) -> dict[str, Any]:
    qc = results.qc.astype(object).fillna({"choice": "", "overlay": ""})
    scans = sorted(qc.to_dict("records"), key=lambda scan: _GRAVEST_FIRST.index(scan["status"]))
    for scan in scans:
        scan["name"] = " ".join(filter(None, (scan["subject"], scan["session"], scan["tracer"])))
        scan["gravity"] = _GRAVEST_FIRST.index(scan["status"])
        if scan["overlay"]:
            scan["overlay"] = webp_url((results.folder / scan["overlay"]).read_bytes())
    measures = {key: name for key, name in _QC_MEASURES.items() if key in qc and qc[key].notna().any()}
    return {"scans": scans, "qc_measures": measures}


def _svg(path: Path) -> Markup:
    """An image's attributes. Its size lets the page be laid out before any figure is decoded."""
    text = path.read_text(encoding="utf-8")
    text = text[text.index("<svg") :]
    width, height = map(float, re.findall(r'viewBox="0 0 (\S+) (\S+)"', text[:400])[0])
    # Escaped only where a URL or the attribute needs it, which is a quarter smaller than base 64.
    for character in "%#&'<>\n":
        text = text.replace(character, f"%{ord(character):02x}")
    return Markup(
        f"width='{2 * width:.0f}' height='{2 * height:.0f}' src='data:image/svg+xml;charset=utf-8,{text}'"
    )
