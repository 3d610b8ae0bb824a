"""Regions with no sides, once it is known which of their voxels every scan covers."""

import numpy as np

from petpatterns.core.matrix import Cohort
from petpatterns.core.names import file_labels
from petpatterns.core.template import Template
from petpatterns.io.images import image_bytes
from petpatterns.pipeline.cohort import scans_of
from petpatterns.pipeline.derivatives import Files
from petpatterns.pipeline.processed import Processed
from petpatterns.study.study import Study


def finish_wholes(study: Study, items: list[Processed], cohort: Cohort, template: Template) -> None:
    """Divide by the part of the reference that all scans have, and take each region's mean.

    Otherwise a scan that is cut short would differ from the rest in every voxel.
    """
    if not (atlas := template.atlas):
        return
    for name, voxels in cohort.voxels.items():
        tracer, first = study.tracers[name], atlas.regions[0]
        reference = study.regions.atlas.get(tracer.reference or "")
        inside = np.isin(atlas.labels.data[template.masks[first]], reference.both if reference else ())
        if inside.any() and tracer.measure.floor is not None and not tracer.measure.kinetic:
            offset = 1 - tracer.measure.floor
            levels = np.nanmean(voxels[first][..., inside], axis=2, keepdims=True, dtype=float) + offset
            for region in atlas.regions:
                voxels[region][:] = (voxels[region] + offset) / levels.astype(np.float32) - offset
        for region in atlas.regions:
            cohort.means[name][region] = means = voxels[region].mean(axis=2, keepdims=True, dtype=float)
            for item, mean in zip(scans_of(study, items, name), means, strict=True):
                item.measures.means[region] = mean[0].tolist()


def mask_files(template: Template) -> Files:
    if not (atlas := template.atlas):
        return {}
    return {
        f"template/space-{atlas.name}_desc-{label}_mask.nii.gz": image_bytes(
            atlas.labels.with_data(template.masks[name].astype(np.uint8))
        )
        for name, label in file_labels(atlas.regions).items()
    }
