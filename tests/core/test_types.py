import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from petpatterns.core.image import Image, rotation, transformed
from petpatterns.core.matrix import Cohort, LeftOut
from petpatterns.core.names import file_labels


def ramp():
    grid = Image(
        np.zeros((12, 14, 16)), rotation(np.array([10, 20, 5]), np.ones(3)) @ np.diag([1, 2, 1.5, 1])
    )
    return grid.with_data(grid.points() @ [1.0, 2.0, 3.0])


def test_binning_and_cropping_keep_world_positions():
    for image in (ramp().binned(4.0), ramp().cropped(np.array([2, 3, 4]), np.array([9, 9, 9]))):
        np.testing.assert_allclose(image.data.ravel(), image.points() @ [1, 2, 3], atol=1e-3)


def test_a_transform_takes_output_points_to_input_points():
    transform, point = rotation(np.array([0, 0, 8]), np.zeros(3)), np.array([[9.0, 9.0, 9.0]])
    np.testing.assert_allclose(ramp().moved(transform).at(point), transformed(transform, point) @ [1, 2, 3])


@settings(derandomize=True, max_examples=200, database=None)
@given(st.sets(st.text(min_size=1, max_size=6) | st.sampled_from(["a", "A", "a/", "..", "../a"]), max_size=8))
def test_file_labels_are_safe_and_distinct(names):
    labels = list(file_labels(names, also="-_. ").values())
    assert len({label.casefold() for label in labels}) == len(names)
    assert all(label and "/" not in label and not label.startswith(".") for label in labels)


def test_a_matrix_sorts_sides_and_says_who_is_missing():
    visits = pd.DataFrame(
        {"subject": list("abcd"), "session": "", "worse_hemisphere": ["left", "right", None, "left"]}
    )
    voxels = np.array([[[1.0], [2.0]], [[3.0], [4.0]], [[5.0], [6.0]]])
    matrix = Cohort(visits, {"T": np.arange(3)}, {"T": {"putamen": voxels}}).matrix(
        "T", "putamen", ["worse", "better"]
    )
    assert matrix.values.tolist() == [[1, 2], [4, 3]]
    assert matrix.left_out == (LeftOut("d", "", "no usable T scan"), LeftOut("c", "", "no known worse side"))
