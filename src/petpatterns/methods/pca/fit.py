"""A `[[pca]]` analysis, and its result."""

import numpy as np
import pandas as pd

from petpatterns.core.matrix import VoxelMatrix, numbered
from petpatterns.core.protocol import Protocol
from petpatterns.core.record import Record
from petpatterns.methods.pca.settings import PCASettings
from petpatterns.methods.result import Result, described
from petpatterns.numerics import arguments
from petpatterns.numerics.svd import principal_components


class PCATables(Record):
    scores: pd.DataFrame
    variance: pd.DataFrame


class PCAMaps(Record):
    loadings: np.ndarray
    mean: np.ndarray


class PCAResult(Result):
    settings: PCASettings
    explained_variance_ratio: list[float]
    tables: PCATables
    maps: PCAMaps


def fit(settings: PCASettings, matrix: VoxelMatrix, protocol: Protocol) -> PCAResult:
    voxels = arguments.voxel_rows(matrix.values)
    loadings, scores, shares = principal_components(voxels, matrix.tracer_slices, settings.n_components)
    return PCAResult(
        **described(settings, matrix, protocol) | {"caveat": None},  # both protocols' PCA is the same
        explained_variance_ratio=shares,
        tables=PCATables(
            scores=matrix.identities("group", "duration").assign(**numbered("PC", scores)),
            variance=pd.DataFrame(
                {"component": np.arange(len(shares)) + 1, "explained_variance_ratio": shares}
            ),
        ),
        maps=PCAMaps(loadings=loadings, mean=voxels.mean(axis=0, keepdims=True)),
    )
