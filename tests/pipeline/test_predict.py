import shutil

import numpy as np
import pandas as pd
import pytest
from phantoms import phantom, write_scan, write_study

from petpatterns import InputError, predict, run

NAME = "pc_lasso-DTBZ-putamen-better-duration"


@pytest.fixture
def model(small_results, tmp_path):
    return shutil.copy(small_results.folder / "model.npz", tmp_path)


def two_patients(study, folder):
    table = pd.read_csv(study / "scans.csv").query("subject in ['PD02', 'PD07']")
    table.assign(**{name: f"{study}/" + table[name] for name in ("image", "t1", "segmentation")}).to_csv(
        folder / "new.csv", index=False
    )
    return folder / "new.csv"


def test_a_training_scan_gets_its_fitted_value_from_the_model_alone(
    small_study, small_results, model, tmp_path
):
    found = predict(
        model, two_patients(small_study, tmp_path), small_study / "clinical.csv", tmp_path / "out", jobs=1
    )
    matrix, summary = small_results.matrix("DTBZ", "putamen", "better"), small_results.analyses[NAME].summary
    fitted = (
        matrix.values[matrix.rows["subject"].isin(["PD02", "PD07"])] @ np.array(summary["coef"])
        + summary["intercept"]
    )
    own = found[found["analysis"] == NAME]
    np.testing.assert_allclose(own["value"], fitted, atol=1e-6)
    assert ((own["low"] < own["value"]) & (own["value"] < own["high"])).all()
    assert found["analysis"].str.startswith("dmd").any()

    z = pd.read_csv(tmp_path / "out/z_scores.tsv", sep="\t")
    assert (z.query("region == 'putamen' and quantity != 'asymmetry'")["z"] < -1).all()
    assert not found["uncalibrated"].any() and not z["uncalibrated"].any()


def test_the_model_names_no_subject_or_path(small_study, model):
    with np.load(model, allow_pickle=False) as arrays:
        text = " ".join(str(arrays[name]) for name in arrays if arrays[name].dtype.kind == "U")
    assert "putamen" in text
    assert not any(private in text for private in ("PD0", "HC0", str(small_study), ".csv"))


def test_another_tracer_a_missing_side_and_a_damaged_model_are_refused(small_study, model, tmp_path):
    scans = two_patients(small_study, tmp_path)
    with pytest.raises(InputError, match="no known worse side"):
        predict(model, scans, out=tmp_path / "out", jobs=1)
    scans.write_text(scans.read_text().replace(",DTBZ,", ",raclopride,"))
    with pytest.raises(InputError, match="fitted on DTBZ, and cannot score another tracer"):
        predict(model, scans, small_study / "clinical.csv", tmp_path / "out", jobs=1)
    with pytest.raises(InputError, match="damaged or not from petpatterns"):
        predict(scans, scans, out=tmp_path / "out")


def test_a_missing_covariate_is_refused(own_study, tmp_path):
    study = own_study / "study.toml"
    study.write_text(
        study.read_text()
        + '[[pc_lasso]]\nname = "a"\noutcome = "duration"\ncovariates = ["Age"]\nn_permutations = 0'
    )
    model = run(study, jobs=1).folder / "model.npz"
    write_study(tmp_path, [write_scan(tmp_path, phantom(0))], clinical="subject,worse_body_side\nP1,right\n")
    with pytest.raises(InputError, match="covariate 'age'"):
        predict(model, tmp_path / "study.toml", out=tmp_path / "out", jobs=1)
    (tmp_path / "clinical.csv").write_text("subject,worse_body_side,AGE\nP1,right,60\n")
    assert len(predict(model, tmp_path / "study.toml", out=tmp_path / "out", jobs=1)) == 1


def test_a_control_scores_alike_with_or_without_a_patient_in_the_batch(small_study, model, tmp_path):
    table = pd.read_csv(small_study / "scans.csv").query("subject in ['HC02', 'PD07']")
    table = table.assign(
        **{name: f"{small_study}/" + table[name] for name in ("image", "t1", "segmentation")}
    )
    (tmp_path / "clinical.csv").write_text(
        "subject,group,worse_body_side\nHC02,control,\nPD07,patient,left\n"
    )
    values = []
    for count in (1, 2):
        table[:count].to_csv(tmp_path / "new.csv", index=False)
        found = predict(model, tmp_path / "new.csv", tmp_path / "clinical.csv", tmp_path / f"{count}", jobs=1)
        values.append(found.query("subject == 'HC02'")["value"])
    assert len(values[0]) > 5
    np.testing.assert_allclose(*values)
