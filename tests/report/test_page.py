import html
import re
from urllib.parse import unquote

import pytest

from petpatterns.drawing.wording import PAPER_MARK
from petpatterns.io.stored import read_tsv, write_tsv
from petpatterns.report.methods_text import imaging_text
from petpatterns.report.page import page
from petpatterns.report.sections import sections
from petpatterns.results.stored import Results


def source(results):
    return results.report.read_text(encoding="utf-8")


def section(results, name):
    return re.search(f'<section id="{name}">.*?</section>', source(results), re.DOTALL)[0]


def text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def test_every_link_leads_somewhere_and_no_path_is_absolute(small_results):
    markup = source(small_results)
    links = set(re.findall(r'<a href="([^"]*)"', markup))
    assert len(links) > 2 * len(small_results.analyses)
    for link in links:
        if link.startswith("#"):
            assert f'id="{link[1:]}"' in markup
        else:
            assert (small_results.folder / unquote(link)).is_file()
    assert str(small_results.folder.parent) not in markup


def test_the_methods_are_this_runs(small_results, paper, varied):
    methods = text(section(small_results, "methods"))
    for expected in (
        "14 patients aged",
        "Simulated images",
        "occipital cortex",
        "the average shape in 5 controls",
        "adjusted duration, better-side motor score and worse-side motor score from DTBZ in the putamen "
        "and caudate",
        "2 modes for the putamen and 1 mode for the caudate",
        "1,000 Freedman-Lane permutations",
        "doi:10.1371/journal.pone.0206607",
        f"Version {small_results.index['versions']['petpatterns']}",
        f"nibabel {small_results.index['versions']['nibabel']}",
    ):
        assert expected in methods
    assert not re.search(
        r" or |[Aa]ny frames|realigned|up to ten|where stated|CerebrA|kept together", methods
    )
    assert "500 random splits" in text(section(paper, "methods"))
    assert "Freedman-Lane" not in text(section(paper, "methods"))
    assert "reassignments of the classes" in text(section(varied, "methods"))


@pytest.mark.parametrize(
    ("route", "placed_by", "said"),
    [
        ("own labels", "nothing", "were already aligned with the subject's own"),
        ("T1 and atlas", "mutual information", "to which the atlas's labels were warped"),
        ("no MRI", "compartments", "fitted without MRI"),
        ("atlas space", "compartments", "already in the atlas's space"),
    ],
)
def test_the_methods_follow_each_route(small_results, route, placed_by, said):
    results = Results(small_results.folder, small_results.index)
    results.__dict__["qc"] = small_results.qc.assign(route=route, placed_by=placed_by, motion_mm=1.0)
    methods = " ".join(imaging_text(results))
    assert said in methods and "averaged from 30 to 60 min" in methods
    assert ("registered rigidly" in methods) == (placed_by == "mutual information")
    assert ("CerebrA" in methods) == (route != "own labels")


def test_the_papers_tables_are_there_rounded(small_results):
    errors = read_tsv(small_results.folder / "tables/rounded/prediction-errors.tsv")
    exact = small_results.tables["pc_lasso"]["mse_test_pc_lasso"]
    assert list(errors["Patterns, held out"]) == [float(f"{value:.3g}") for value in exact]
    assert {"the-cohort", "the-modes"} < {path.stem for path in small_results.folder.glob("tables/rounded/*")}


def test_the_published_procedure_is_marked_and_claims_nothing(paper, small_results):
    for name in ("findings", "prediction", "course"):
        pattern = r'<p class="finding">.*?</p>|<h4>.*?</h4>|<figcaption>.*?</figcaption>'
        pieces = re.findall(pattern, section(paper, name), re.DOTALL)
        assert pieces
        assert all(PAPER_MARK in piece for piece in pieces)
    assert not re.search("[Pp]atterns beat|95% interval", text(source(paper)))
    assert PAPER_MARK not in source(small_results)


def test_what_went_wrong_comes_first_and_stays_text(varied, odd):
    top = text(section(varied, "findings").partition("<h2>")[0])
    assert f"1 scan left out {odd} DTBZ . No {odd}" in top
    assert f"hopeless. Too few {odd}" in top
    assert "failed no MRI excluded" in text(section(varied, "quality"))
    assert "<b>" not in source(varied)
    assert source(varied).count("</script>") == source(varied).count("<script")


def test_sides_from_images_get_no_lag(varied, small_results):
    assert "say nothing about a difference or a lag" in text(section(varied, "findings"))
    assert [block["side"] for block in varied.analyses["sorted"].summary["blocks"]] == ["better", "worse"]
    assert "lags the worse" not in source(varied)
    assert "lags the worse" in source(small_results)


def test_a_stopped_run_shows_why_and_its_scans(small_results, tmp_path):
    write_tsv(
        tmp_path / "qc.tsv", small_results.qc.assign(status="failed", message="Unreadable.", overlay="")
    )
    nothing = {"analyses": {}, "tables": {}, "example": None, "stopped": "No scan can be used."}
    stopped = Results(tmp_path, small_results.index | nothing)
    shown = text(page(stopped, sections(stopped), ()))
    assert "The run stopped before the statistics No scan can be used." in shown
    assert all(f"{subject} DTBZ failed" in shown for subject in small_results.qc["subject"])


def test_a_figure_that_could_not_be_drawn_is_passed_over(small_results):
    markup = page(small_results, sections(small_results), ())
    assert "<figure" not in markup
    assert "Prediction errors" in markup
