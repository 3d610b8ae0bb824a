"""From a clinic's DICOM folders to results."""

import gzip
import shutil

import numpy as np
import pandas as pd
import pytest
from dicoms import PRIVATE, write_nm, write_pet
from phantoms import atlas_settings, means_of, phantom, spect, write_study

from petpatterns import InputError, run
from petpatterns.core.image import rotation
from petpatterns.io.images import ImageFile, write_image
from petpatterns.pipeline.check import check
from petpatterns.study.discovery import write_study as init


def test_init_finds_dicom_and_nothing_that_identifies_is_kept(tmp_path):
    study, pet, datscan = tmp_path / "study", phantom(0), spect(0)
    write_pet(study / "P1/DTBZ", [pet.scan.image])
    counts = datscan.scan.image.with_data(datscan.scan.image.data * 900 / datscan.scan.image.data.max())
    write_nm(study / "P2/export/IM0001", counts, downwards=True, StudyDescription="Secret DaTscan")
    write_pet(study / "P2/ct", [counts], Modality="CT")
    write_pet(study / "P3/DTBZ", [phantom(1).scan.image])
    (study / "P3/DTBZ/IM7").unlink()
    *_, path = init(study)
    assert pd.read_csv(study / "scans.csv").to_numpy().tolist() == [
        ["P1", "DTBZ", "P1/DTBZ"],
        ["P2", "FP-CIT", "P2/export/IM0001"],
        ["P3", "DTBZ", "P3/DTBZ"],
    ]
    path.write_text(path.read_text() + atlas_settings(study))
    with pytest.raises(InputError, match=r"^P3 DTBZ.*incomplete"):
        check(path)

    results = run(path, jobs=1)
    assert results.qc["status"].tolist() == ["ok", "ok", "failed"]
    assert "incomplete" in results.qc["message"][2]
    for subject, source in (("P1", pet), ("P2", datscan)):
        np.testing.assert_allclose(means_of(results, subject)[:2], source.true_means()[:2], rtol=0.12)
    for file in filter(lambda file: file.is_file(), results.folder.rglob("*")):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        assert not any(word.encode() in content for word in ("Secret", "20240229", *PRIVATE.values())), file


def test_a_series_outside_the_window_fails_under_its_own_name(tmp_path):
    write_pet(tmp_path / "late", [phantom(0).scan.image], times=["130000"])
    row = {"subject": "P1", "tracer": "DTBZ", "image": "late"}
    with pytest.raises(InputError, match="late: the frames cover 180 to 210 minutes"):
        run(write_study(tmp_path, [row], atlas_settings(tmp_path)), jobs=1)


def test_the_real_datscan_reads_alike_however_it_lies_or_is_cut(data, tmp_path):
    shutil.copy(data / "datscan/real/scan.dcm", tmp_path)
    upside_down = ImageFile(data / "datscan/real/upside-down.nii.gz")
    scan = upside_down.volume().with_data(upside_down.volume().data[:, :, ::-1])
    write_image(tmp_path / "turned.nii.gz", scan.moved(rotation(np.array([12, -6, 7]), np.zeros(3))))
    write_image(tmp_path / "cut.nii.gz", scan.cropped(np.array([0, 0, 5]), np.array([128, 128, 33])))
    images = {"a": "scan.dcm", "b": "turned.nii.gz", "c": "cut.nii.gz", "d": upside_down.path}
    rows = [
        {"subject": 1, "session": key, "tracer": "DaTscan", "image": image} for key, image in images.items()
    ]
    atlas = f'atlas = {{ t1 = "{data}/atlas/T1.mgz", segmentation = "{data}/atlas/cerebra.mgz" }}\n'
    results = run(write_study(tmp_path, rows, atlas + 'tracers.DaTscan.measure = "sbr"'), jobs=1)
    assert (results.qc["status"] == "failed").tolist() == [False, False, False, True]
    assert "upside down" in results.qc["message"][3]
    dicom, turned, cut = results.regions["mean"].to_numpy().reshape(3, -1)
    np.testing.assert_allclose(turned, dicom, rtol=0.01)
    np.testing.assert_allclose(cut, dicom, rtol=0.15)


def test_datscans_from_another_simulator_match_their_truth(data, tmp_path):
    truth = pd.read_csv(data / "datscan/simulated/truth.csv")
    rows = [
        {"subject": n, "tracer": "DaTscan", "image": data / f"datscan/simulated/{n}.nii.gz"}
        for n in truth["subject"]
    ]
    atlas = f'atlas = {{ t1 = "{data}/atlas/T1.mgz", segmentation = "{data}/atlas/cerebra.mgz" }}\n'
    results = run(write_study(tmp_path, rows, atlas + 'pca = [{ name = "p", side = "left" }]'), jobs=1)
    found = results.regions.query("region == 'putamen'")["mean"].to_numpy().reshape(12, 2) - 1
    errors = found - truth.filter(like="putamen").to_numpy()
    assert np.abs(errors).mean() < 0.1
    assert np.abs(np.diff(errors)).mean() < 0.07
