import gzip
import itertools
import tracemalloc

import nibabel as nib
import nitransforms
import numpy as np
import pytest

from petpatterns import InputError
from petpatterns.core.image import rotation, translation
from petpatterns.io.images import ImageFile
from petpatterns.io.transforms import write_transform

DATA = np.random.default_rng(0).uniform(0, 100, (5, 6, 7)).astype(np.float32)
AFFINE = translation(np.array([-4.0, -7.5, -12])) @ np.diag([2.0, 3, 4, 1])


def read(image, path, orientation=None):
    nib.save(image, path)
    return ImageFile(path, orientation).volume()


def assert_original(image):
    np.testing.assert_allclose(image.data, DATA, atol=0.01)
    np.testing.assert_allclose(image.affine, AFFINE, atol=1e-4)


def test_every_axis_order_and_direction_gives_the_same_image(tmp_path):
    for axes, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        assert_original(
            read(nib.Nifti1Image(DATA, AFFINE).as_reoriented(np.c_[axes, signs]), tmp_path / "a.nii")
        )


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "a.nii.gz"),
        (nib.Nifti2Image, "a.nii"),
        (nib.Nifti1Pair, "a.hdr"),
        (nib.MGHImage, "a.mgz"),
    ],
)
def test_formats(tmp_path, kind, name):
    assert_original(read(kind(DATA, AFFINE), tmp_path / name))


def test_one_frame_in_4d_scaled_integers_and_metres(tmp_path):
    image = nib.Nifti1Image(DATA[..., None], np.diag([1e-3] * 3 + [1]) @ AFFINE)
    image.set_data_dtype(np.int16)
    image.header.set_xyzt_units("meter")
    assert_original(read(image, tmp_path / "a.nii.gz"))


def without_orientation():
    plain = nib.AnalyzeImage(DATA[::-1], None)
    uncoded, opposed = nib.Nifti1Image(DATA[::-1], None), nib.Nifti1Image(DATA[::-1], AFFINE)
    for image in (plain, uncoded):
        image.header.set_zooms((2, 3, 4))
    opposed.set_qform(np.diag([-1, 1, 1, 1]) @ AFFINE, 1)
    return [(plain, "a.img"), (uncoded, "a.nii"), (opposed, "a.nii")]


@pytest.mark.parametrize(("image", "name"), without_orientation())
def test_an_unknown_orientation_is_refused_until_stated(tmp_path, image, name):
    with pytest.raises(InputError, match='orientation = "LAS"'):
        read(image, tmp_path / name)
    assert_original(read(image, tmp_path / name, "LAS"))


def test_a_stated_orientation_never_overrides_a_sound_header(tmp_path):
    assert_original(read(nib.Nifti1Image(DATA, AFFINE), tmp_path / "a.nii", "LPI"))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mgz"])
@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_a_truncated_file_is_refused_even_if_the_wanted_frame_is_whole(tmp_path, name, share):
    path = tmp_path / name
    nib.save(nib.Nifti1Image(np.stack([DATA, DATA**2, DATA**3], axis=-1), AFFINE), path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        list(ImageFile(path).frames([0]))


@pytest.mark.parametrize("shape", [(30000, 30000, 30000), (64, 64, 64, 30000)])
def test_a_header_past_the_limit_is_refused_without_reading(tmp_path, shape):
    header = nib.Nifti1Image(DATA, AFFINE).header
    header.set_data_shape(shape)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(100)))
    tracemalloc.start()
    with pytest.raises(InputError, match="The limit is"):
        ImageFile(tmp_path / "a.nii.gz").volume()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("name", ["small.mnc", "minc1_4d.mnc", "minc2_4d.mnc"])
def test_minc_agrees_with_nibabel(data, name):
    source = nib.load(data / "formats" / name)
    last = source.get_fdata().reshape(-1, *source.shape[-3:])[-1]
    expected = nib.as_closest_canonical(nib.Nifti1Image(last, source.affine))
    file = ImageFile(data / "formats" / name)
    (image,) = file.frames([file.header().n_frames - 1])
    np.testing.assert_allclose(image.data, expected.get_fdata(), rtol=1e-6)
    np.testing.assert_allclose(image.affine, expected.affine)


def test_ecat_needs_a_known_patient_position(data, tmp_path):
    source = data / "formats/tinypet.v"
    with pytest.raises(InputError, match="orientation"):
        ImageFile(source).volume()
    supine = bytearray(source.read_bytes())
    offset = nib.ecat.EcatHeader.template_dtype.fields["patient_orientation"][1]
    supine[offset : offset + 2] = (3).to_bytes(2)
    (tmp_path / "a.v").write_bytes(supine)
    expected = nib.ecat.load(tmp_path / "a.v").get_fdata()[..., 0]
    for file in (ImageFile(tmp_path / "a.v"), ImageFile(source, "LPI")):
        np.testing.assert_allclose(file.volume().data, expected, rtol=1e-6)


def test_itk_transforms_read_back_in_nitransforms(tmp_path):
    transform = rotation(np.array([5, -9, 12]), np.array([30, 4, -20]))
    write_transform(tmp_path / "xfm.txt", transform)
    np.testing.assert_allclose(
        nitransforms.linear.load(tmp_path / "xfm.txt", fmt="itk").matrix, transform, atol=1e-5
    )
