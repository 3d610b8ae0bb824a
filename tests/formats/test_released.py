"""What each released format stored must open, whole, in this release. The archives are never rewritten.

version-1.tar.xz is a simulated study's results folder without its cache, and one of its scans with what
`predict` made of it, all as release 0.1.0 wrote them.
"""

import json
import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from petpatterns import InputError, load, plot, predict, run
from petpatterns.io.stored import read_tsv
from petpatterns.pipeline.scoring import scored
from petpatterns.report.page import page
from petpatterns.report.sections import sections
from petpatterns.results.model import read_model


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def released(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_it_loads_whole(released):
    results = load(released / "results")
    assert len(results.qc) == 16 and len(results.regions) == 64
    assert {f"{name}.tsv" for name in results.tables} == {
        path.name for path in results.folder.glob("tables/*")
    }
    for name, analysis in results.analyses.items():
        folder = results.folder / "analyses" / name
        assert analysis.summary == json.loads((folder / "summary.json").read_text())
        assert set(analysis.tables) == {path.stem for path in folder.glob("*.tsv")}
    model, matrix = results.analyses["duration"], results.matrix("DTBZ", "putamen", "better")
    output = matrix.values @ model.maps["estimator"][0] + model.summary["intercept"]
    output += model.summary["covariate_coef"]["age"] * matrix.rows["age"]
    np.testing.assert_allclose(output, model.tables["predictions"]["fitted_pc_lasso"], atol=1e-3)


def test_it_plots(released):
    results = load(released / "results")
    for name, folder in [(None, "figures"), *results.index["analyses"].items()]:
        assert set(plot(results, name)) == {path.stem for path in (results.folder / folder).glob("*.svg")}
    assert "Adjusted duration from DTBZ" in page(results, sections(results), ())


def test_its_model_gives_the_same_voxels_the_same_scores(released):
    cohort, before = load(released / "results").cohort, read_tsv(released / "new/predictions.tsv")
    scans = {"DTBZ": [SimpleNamespace(uncalibrated="")] * len(cohort.scanned["DTBZ"])}
    tables = [scored(one, cohort, scans).table for one in read_model(released / "results").analyses]
    found = pd.concat(tables).query("subject == 'PD02'").set_index("analysis").loc[before["analysis"]]
    np.testing.assert_allclose(found[["value", "low", "high"]], before[["value", "low", "high"]], atol=1e-4)


def test_its_model_scores_a_scan_as_it_did(released):
    new = released / "new"
    found = predict(
        released / "results/model.npz", new / "scans.csv", new / "clinical.csv", released / "out", jobs=1
    )
    assert not found.pop("uncalibrated").any() and found.pop("pattern_score").isna().all()
    (sheet,) = released.glob("out/sub-*/pet/*.html")
    assert "from an earlier release" in sheet.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="cannot calibrate"):
        predict(released / "results", new / "scans.csv", out=released / "no", calibrate=True)
    # The scan is registered and warped anew, which moves its voxels by a fifth of a millimetre.
    before, numbers = read_tsv(new / "predictions.tsv"), ["value", "low", "high"]
    pd.testing.assert_frame_equal(
        found.drop(columns=numbers), before.drop(columns=numbers), check_dtype=False
    )
    moved = (found[numbers] - before[numbers]).abs().max(axis=1, skipna=False)
    assert (moved < 0.03 * (before["high"] - before["low"])).all()
    z = read_tsv(new / "z_scores.tsv").merge(
        read_tsv(released / "out/z_scores.tsv"), on=["region", "quantity"]
    )
    np.testing.assert_allclose(z["z_x"], z["z_y"], rtol=0.01, atol=0.02)

    pd.read_csv(new / "scans.csv")[["subject", "tracer", "image"]].to_csv(new / "no-mri.csv", index=False)
    again = predict(
        released / "results", new / "no-mri.csv", new / "clinical.csv", released / "atlas", jobs=1
    )
    assert again["value"].between(found["low"], found["high"]).all()


def test_a_study_can_be_run_into_it(released):
    (released / "study.toml").write_text('scans = "new/scans.csv"\ntemplate = "earlier.npz"')
    (released / "earlier.npz").write_bytes((released / "results/model.npz").read_bytes())
    before = load(released / "results").regions.query("subject == 'PD02'")["mean"]
    results = run(released / "study.toml", jobs=1)
    np.testing.assert_allclose(results.regions["mean"][:4], before, rtol=0.005)
    assert not (results.folder / "sub-PD01").exists()
