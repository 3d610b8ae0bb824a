"""Reports of the small study's cohort, under other settings than its own."""

import copy
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fitting import across, fitted

from petpatterns import load
from petpatterns.core.matrix import Cohort
from petpatterns.core.protocol import Protocol
from petpatterns.drawing.parts import numbers_file
from petpatterns.io.stored import write_json, write_tsv
from petpatterns.methods.course.settings import DMDSettings
from petpatterns.methods.pc_lasso.settings import PCLassoSettings
from petpatterns.methods.pca.settings import PCASettings
from petpatterns.report.page import page
from petpatterns.report.sections import drawings, sections
from petpatterns.results.formats import write_analysis

ODD = "<b>$x^$</script>'\"%41#&"


def reported(source, folder, planned, cohort=None, protocol="recommended", sides="clinical", qc=None):
    """A results folder with these analyses, its figures and its page."""
    cohort = cohort or source.cohort
    shutil.copytree(source.folder, folder, ignore=shutil.ignore_patterns(".*", "analyses", "figures"))
    rules = Protocol(protocol, sides, 0, 0.17, dict.fromkeys(cohort.voxels, "ratio"), ("DTBZ",), ())
    done, tables = across([fitted(one, cohort, rules).stored() for one in planned], cohort, rules)
    index = copy.deepcopy(source.index)
    index["settings"] |= {"protocol": protocol, "sides": sides}
    index["analyses"] = {one.name: f"analyses/{k}" for k, one in enumerate(planned)}
    index["tables"] = {name: f"tables/{name}.tsv" for name in tables}
    for path, analysis in zip(index["analyses"].values(), done, strict=True):
        (folder / path).mkdir(parents=True)
        write_analysis(folder / path, analysis, source.template)
    for name, path in index["tables"].items():
        write_tsv(folder / path, tables[name])
    write_tsv(folder / "qc.tsv", source.qc if qc is None else qc)
    write_json(folder / "results.json", index)

    results = load(folder)
    (folder / "figures").mkdir()
    parts = sections(results)
    drawn = drawings(results, parts)
    for path, drawing in drawn.items():
        drawing.save(folder / path)
    numbers = [numbers_file(path) for path in drawn if (folder / path).with_suffix(".tsv").exists()]
    results.report.write_text(page(results, parts, [*drawn, *numbers]), encoding="utf-8")
    return results


def paper_report(source, folder):
    common = {"tracer": "DTBZ", "side": "better"}
    planned = [
        PCLassoSettings(name="duration", outcome="adjusted_duration", covariates="age", **common),
        PCLassoSettings(name="group", outcome="group", n_components=3, **common),
        DMDSettings(name="better", **common),
        DMDSettings(name="worse", tracer="DTBZ", side="worse"),
        DMDSettings(name="both", tracer="DTBZ", side=["better", "worse"], region="caudate"),
    ]
    return reported(source, folder, planned, protocol="paper")


def varied_report(source, folder):
    """What the default set lacks, with awkward text wherever a user may type it."""
    cohort = source.cohort
    visits = cohort.visits.assign(
        **{ODD.casefold(): cohort.visits["age"], "site": np.resize([ODD, "b", "c"], len(cohort.visits))}
    )
    visits["late"] = np.where(visits["duration"] > visits["duration"].quantile(0.25), "yes", "no")
    voxels = {"DTBZ": cohort.voxels["DTBZ"], ODD: cohort.voxels["DTBZ"]}
    cohort = Cohort(visits, dict.fromkeys(voxels, cohort.scanned["DTBZ"]), voxels)
    both = {"tracer": ["DTBZ", ODD], "side": "left"}
    quick = {"tracer": "DTBZ", "side": "right", "n_components": 3, "n_permutations": 19}
    planned = [
        DMDSettings(name="sorted", tracer="DTBZ", side=["better", "worse"], n_bootstrap=0),
        PCASettings(name="joined", region=["putamen", "caudate"], n_components=7, **both),
        PCLassoSettings(name=ODD, outcome=ODD, n_permutations=0, n_components=3, **both),
        PCLassoSettings(name="group", outcome="group", features="age", **quick),
        PCLassoSettings(name="sites", outcome="duration", covariates="age", hold_out="site", **quick),
        DMDSettings(name="auto", tracer=ODD, side="left", rank="auto", covariates="age", n_bootstrap=0),
        DMDSettings(
            name="late", tracer="DTBZ", side="left", rank=3, subgroup={"late": "yes"}, n_bootstrap=50
        ),
    ]
    failed = {"subject": ODD, "tracer": "DTBZ", "status": "failed", "message": f"No {ODD}", "route": "no MRI"}
    qc = pd.concat([source.qc, pd.DataFrame([failed | {"choice": "excluded"}])], ignore_index=True)
    qc.loc[len(qc) - 2, ["status", "message"]] = "warning", "It moved."
    source = replace(source, index=source.index | {"refused": {"hopeless": f"Too few {ODD}"}, "notes": [ODD]})
    return reported(source, folder, planned, cohort, sides="image", qc=qc)


@pytest.fixture(scope="session")
def paper(small_results, tmp_path_factory):
    return paper_report(small_results, tmp_path_factory.mktemp("paper") / "results")


@pytest.fixture(scope="session")
def varied(small_results, tmp_path_factory):
    return varied_report(small_results, tmp_path_factory.mktemp("varied") / "results")


@pytest.fixture(scope="session")
def odd():
    return ODD


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)
