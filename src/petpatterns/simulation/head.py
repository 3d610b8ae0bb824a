"""Procedural heads to paint tracer on. Labels follow FreeSurfer."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from petpatterns.core.image import Array, Image, transformed

SCALP, SKULL = 258, 165
_RIGHT = {
    2: 41,
    4: 43,
    7: 46,
    8: 47,
    10: 49,
    11: 50,
    12: 51,
    13: 52,
    26: 58,
    1008: 2008,
    1011: 2011,
    1028: 2028,
}
TISSUES = {
    "air": (0,),
    "fluid": (4, 5, 14, 15, 24, 31, 43, 44, 63),
    "white": (2, 7, 16, 28, 41, 46, 60, 77, 85, *range(251, 256)),
    "deep": (10, 13, 49, 52),
    "striatum": (11, 12, 26, 50, 51, 58),
    "scalp": (SCALP,),
    "skull": (SKULL,),
}  # any other label is grey matter
_T1 = {"air": 0, "fluid": 25, "white": 110, "deep": 95, "striatum": 85, "scalp": 90, "skull": 15, "grey": 68}

# The caudate's centre line and radius, in mm: from its head, over the thalamus, and down into its tail.
_CAUDATE = [
    (10, 15, 0, 5), (12, 15, 7, 7), (13, 7, 14, 5.6), (15, -4, 20, 4),
    (17, -16, 23, 3), (20, -27, 20, 2.2), (24, -33, 14, 1.7),
]  # fmt: skip


@dataclass(frozen=True)
class Head:
    labels: Image  # with the scalp, which a segmentation leaves out
    t1: Image

    @property
    def segmentation(self) -> Image:
        return self.labels.with_data(np.where(np.isin(self.labels.data, (SCALP, SKULL)), 0, self.labels.data))


def by_tissue(labels: Image, values: dict[str, float] | dict[str, int]) -> Image:
    table = np.full(labels.data.max() + SCALP + 1, values["grey"], np.float32)
    for tissue, members in TISSUES.items():
        table[list(members)] = values[tissue]
    return labels.with_data(table[labels.data])


def procedural_head(rng: np.random.Generator, voxel_mm: float) -> Head:
    """The standard head, stretched and smoothly bent."""
    standard = _standard_labels()
    grid = Image.spanning(np.array([[-88, -122, -74], [88, 90, 96]]), voxel_mm)
    to_standard = np.linalg.inv(standard.affine) @ np.diag([*rng.normal(1, 0.035, 3), 1]) @ grid.affine
    indices = []
    for axis, along in enumerate(_coordinates(grid.data.shape, to_standard)):
        index = along + 1.3 * waves(rng, grid, 50)
        indices.append(np.clip(index + 0.5, 0, standard.data.shape[axis] - 1).astype(np.intp))
    labels = grid.with_data(standard.data[tuple(indices)])
    return Head(labels, painted_t1(labels, rng))


def _coordinates(shape: tuple[int, ...], affine: Array) -> list[Array]:
    """The three coordinates of an upright grid, as arrays that broadcast."""
    axes = (affine[axis, axis] * np.arange(size) + affine[axis, 3] for axis, size in enumerate(shape))
    return list(np.ix_(*(along.astype(np.float32) for along in axes)))


def waves(rng: np.random.Generator, grid: Image, length_mm: float) -> Array:
    """A smooth random field with an SD of about 1."""
    knots = np.ceil(grid.spacing * grid.data.shape / length_mm).astype(int) + 1
    field = rng.standard_normal(knots)
    for size in grid.data.shape:
        spread = CubicSpline(np.linspace(0, size, len(field)), np.eye(len(field)))(np.arange(size))
        field = np.tensordot(field.astype(np.float32), spread.astype(np.float32), (0, 1))
    return field


def painted_t1(labels: Image, rng: np.random.Generator) -> Image:
    clean = by_tissue(labels, _T1).smoothed(1.5).data * (1 + 0.04 * waves(rng, labels, 90))
    noise = 3 * rng.standard_normal(clean.shape, np.float32)
    return labels.with_data(np.abs(clean + noise * (clean > 0)).astype(np.uint8))


@cache
def _standard_labels() -> Image:
    """A symmetric head at 1 mm, drawn as its left half and mirrored."""
    half = Image.spanning(np.array([[0, -126, -78], [92, 94, 100]]), 1.0)
    x, y, z = _coordinates(half.data.shape, half.affine)

    def ellipsoid(centre: tuple[float, float, float], radii: tuple[float, float, float]) -> Array:
        (x0, y0, z0), (a, b, c) = centre, radii
        return ((x - x0) / a) ** 2 + ((y - y0) / b) ** 2 + ((z - z0) / c) ** 2

    cerebrum = np.minimum(ellipsoid((0, -17, 20), (66, 84, 54)), ellipsoid((42, -18, -14), (22, 42, 20)))
    cerebellum = ellipsoid((20, -60, -38), (30, 28, 19))
    folds = 0.1 * (np.sin(x / 3.5 + np.sin(z / 9)) + np.sin(y / 4 + np.sin(x / 8)) + np.sin(z / 3.7))
    cortex = (cerebrum < 1) & (x > 1)
    labels = np.zeros(half.data.shape, np.int16)
    for label, inside in (
        (SCALP, (ellipsoid((0, -17, 8), (80, 98, 80)) < 1) | (ellipsoid((0, 5, -45), (58, 68, 45)) < 1)),
        (SKULL, ellipsoid((0, -17, 9), (74, 92, 73)) < 1),
        (24, (cerebrum < 1.08) | (cerebellum < 1.15)),
        (1028, cortex),
        (1008, cortex & (y < -35) & (z > 25)),
        (1011, cortex & (y < -72)),
        (2, (cerebrum < 0.68 + folds) & (x > 4) & cortex),
        (2, ellipsoid((0, -6, 8), (40, 44, 27)) < 1),
        (8, cerebellum < 1),
        (7, cerebellum < 0.25),
        (16, ellipsoid((0, -26, -32), (13, 13, 32)) < 1),
        (10, ellipsoid((11, -19, 7), (9, 15, 9)) < 1),
    ):
        labels[inside] = label
    _draw_basal_ganglia(Image(labels, half.affine).around(np.array([[0, -50, -18], [40, 32, 34]])))

    right = labels.copy()
    for left_label, right_label in _RIGHT.items():
        right[labels == left_label] = right_label
    affine = half.affine.copy()
    affine[0, 3] = 1 - len(labels)
    return Image(np.concatenate([labels[:0:-1], right]), affine)


def _draw_basal_ganglia(box: Image) -> None:
    points = box.points()
    x, y, z = points.T
    line = CubicSpline(np.linspace(0, 1, len(_CAUDATE)), _CAUDATE)(np.linspace(0, 1, 60))

    def tube(shift: tuple[float, float, float], widening: float) -> Array:
        distances, nearest = KDTree(line[:, :3] + shift).query(points)
        return distances < line[nearest, 3] + widening

    # The putamen is a lens that bows outwards, tapers towards the back, and cups the pallidum.
    taper = 1 + 0.016 * y
    middle = 27 - 0.24 * y - 0.009 * y**2 - 0.012 * (z - 1) ** 2
    putamen = ((x - middle) / (5.7 * taper)) ** 2 + (y / 20) ** 2 + ((z - 1) / (11.5 * taper)) ** 2 < 1
    pallidum = ((x - 19 + 0.35 * (y + 4)) / 4.5) ** 2 + ((y + 4) / 11) ** 2 + ((z + 1) / 6) ** 2 < 1
    accumbens = (
        np.linalg.norm(transformed(np.diag([1 / 6, 1 / 5, 1 / 4, 1]), points - (11, 11, -7)), axis=1) < 1
    )
    ventricle = tube((-6, 1, 3), 0.5) & (z > 3)
    for label, inside in (
        (4, ventricle),
        (13, pallidum),
        (26, accumbens),
        (11, tube((0, 0, 0), 0)),
        (12, putamen),
    ):
        box.data[inside.reshape(box.data.shape)] = label
