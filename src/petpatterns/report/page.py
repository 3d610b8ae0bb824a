"""The report: one HTML file that needs nothing else."""

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import fromstring

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from petpatterns.core.analysis import Analysis
from petpatterns.drawing import colours, wording
from petpatterns.drawing.parts import Section, Table, numbers_file
from petpatterns.report.example import example_figures
from petpatterns.report.methods_text import cites_atlas, imaging_text
from petpatterns.results.stored import Results

_QC_MEASURES = {
    "fit": "Fit",
    "atlas_brain_fit": "Atlas on the T1",
    "motion_mm": "Motion (mm)",
    "reference_coverage": "Reference in view",
    "dice_putamen": "Dice, putamen",
    "dice_caudate": "Dice, caudate",
    "min_jacobian": "Least Jacobian",
    "t1_warp_fit": "Brain warp, T1",
    "scan_warp_fit": "Brain warp, scan",
    "grey_overlap": "Grey overlap",
    "brain_coverage": "Brain in view",
    "k2_prime": "k2′ (1/min)",
}
_GRAVEST_FIRST = ("failed", "warning", "ok")


def page(results: Results, sections: list[Section], drawn: Collection[str]) -> str:
    """`drawn` holds the paths of the figures, and of their numbers, that are in the results folder."""
    loader = ChoiceLoader([PackageLoader("petpatterns.report"), PackageLoader("petpatterns", "methods")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {
        "wording": wording,
        "numbers_file": numbers_file,
        "repeated": _repeated_titles(sections),
        "drawn": drawn,
        "anchors": {name: f"analysis-{k}" for k, name in enumerate(results.analyses, 1)},
        "svg": lambda path: _svg(results.folder / path),
        "palette": ", ".join(colours.BINDING),
        "left_out": _left_out,
        "kind_of": lambda item: type(item).__name__,
    }
    return environment.get_template("page.html").render(
        index=results.index,
        analyses=results.analyses,
        sections=sections,
        examples=example_figures(results),
        imaging_text=list(imaging_text(results)) if results.analyses else [],
        cites_atlas=bool(results.analyses) and cites_atlas(results),
        sites=_sites(results.index.get("sites", [])),
        absent=_absent(results.analyses.values()),
        **_quality(results),
    )


def _left_out(analyses: Iterable[Analysis]) -> dict[str, list[str]]:
    """The visits that could not take part, by reason."""
    reasons: dict[str, list[str]] = {}
    for row in (row for analysis in analyses for row in analysis.summary["left_out"]):
        reasons.setdefault(row["reason"], []).append(f"{row['subject']} {row['session']}".strip())
    return {reason: list(dict.fromkeys(visits)) for reason, visits in reasons.items()}


def _absent(analyses: Collection[Analysis]) -> list[tuple[str, list[str], int]]:
    """Each reason with its visits, and the number of analyses. A scan that is missing is no news."""
    return [
        (reason, visits, sum(reason in _left_out([one]) for one in analyses))
        for reason, visits in _left_out(analyses).items()
        if not reason.startswith("no usable")
    ]


def _repeated_titles(sections: list[Section]) -> set[str]:
    """The analyses that only their names tell apart."""
    entries = [entry for section in sections for entry in section.entries]
    uses = Counter(entry.title for entry in entries)
    return {entry.finding.analysis for entry in entries if uses[entry.title] > 1}


def _sites(sites: list[dict[str, Any]]) -> Table:
    rows = [
        [
            f"{site['name'] or '(unnamed)'}, {site['tracer']}",
            *(wording.number(site["resolution_mm"]), f"{site['further_mm']:g}"),
            *(site["n_controls"], wording.number(site["scale"])),
        ]
        for site in sites
    ]
    columns = [
        "Site",
        "Resolution (mm)",
        "Smoothed further by (mm)",
        "Controls who set its scale",
        "Divided by",
    ]
    return Table("The sites' scanners", columns, rows, "results.json")


def _quality(results: Results) -> dict[str, Any]:
    qc = results.qc.assign(reason=results.qc.get("reason")).astype(object)
    qc = qc.fillna({"choice": "", "reason": "", "overlay": ""})
    scans = sorted(qc.to_dict("records"), key=lambda scan: _GRAVEST_FIRST.index(scan["status"]))
    for number, scan in enumerate(scans):
        scan["number"] = number
        scan["name"] = " ".join(filter(None, (scan["subject"], scan["session"], scan["tracer"])))
        scan["gravity"] = _GRAVEST_FIRST.index(scan["status"])
        if scan["overlay"]:
            scan["overlay"] = wording.webp_url((results.folder / scan["overlay"]).read_bytes())
    measures = {key: name for key, name in _QC_MEASURES.items() if key in qc and qc[key].notna().any()}
    return {"scans": scans, "qc_measures": measures}


def _svg(path: Path) -> Markup:
    """An image's attributes. Its size lets the page be laid out before any figure is decoded."""
    text = path.read_text(encoding="utf-8")
    text = text[text.index("<svg") :]
    width, height = map(float, fromstring(text[: text.index(">")] + "/>").attrib["viewBox"].split()[2:])
    # Escaped only where a URL or the attribute needs it, which is a quarter smaller than base 64.
    for character in "%#&'<>\n":
        text = text.replace(character, f"%{ord(character):02x}")
    return Markup(
        f"width='{2 * width:.0f}' height='{2 * height:.0f}' src='data:image/svg+xml;charset=utf-8,{text}'"
    )
