import numpy as np
import pytest
from phantoms import FREESURFER, phantom

from petpatterns.imaging.floor import floor_image
from petpatterns.imaging.head_model import HeadModel
from petpatterns.imaging.resolution import fit_striatum


@pytest.mark.parametrize("fwhm_mm", [4, 11])
def test_the_floor_is_what_the_head_shows_without_its_binding(fwhm_mm):
    source = phantom(0)
    anatomy, painted, labels = source.anatomy, source.painted, source.head.labels.data
    striatum, reference = (
        {name: FREESURFER[name] for name in ("putamen", "caudate")},
        FREESURFER["occipital"].both,
    )
    bound = np.isin(labels, [label for region in striatum.values() for label in region.both])
    level = painted.data[np.isin(labels, reference)].mean()
    empty = painted.with_data(np.where(bound, level, painted.data)).smoothed(fwhm_mm)
    model, scan_at = HeadModel(anatomy, striatum), painted.smoothed(fwhm_mm).at
    fit = fit_striatum(model, scan_at)
    assert fit.fwhm_mm == pytest.approx(fwhm_mm, abs=0.7)
    found = floor_image(model, fit, scan_at, reference, 0)
    for region in striatum.values():
        points = anatomy.points(region.both)
        expected = empty.at(points).mean() / empty.at(anatomy.points(reference)).mean()
        assert found.at(points).mean() == pytest.approx(expected, abs=0.06)
