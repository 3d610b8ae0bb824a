"""The ways in which a scan gets its labels."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    name: str  # in qc.tsv
    has_mri: bool
    uses_atlas: bool
    sentence: str  # for the methods text, after "Scans were"; {placed} says how a scan met its MRI


OWN_LABELS = Route("own labels", True, False, "{placed} the subject's own segmented anatomy")
T1_AND_ATLAS = Route(
    "T1 and atlas", True, True, "{placed} a T1 image, to which an atlas's labels were warped"
)
NO_MRI = Route(
    "no MRI",
    False,
    True,
    "fitted without MRI as a sum of an atlas's blurred compartments, whose levels were free, by one affine "
    "transform for the head and another for the striatum, which allowed for wide ventricles",
)
ATLAS_SPACE = Route(
    "atlas space",
    False,
    True,
    "already in an atlas's space, where their place was refined rigidly at the striatum",
)
ROUTES = {route.name: route for route in (OWN_LABELS, T1_AND_ATLAS, NO_MRI, ATLAS_SPACE)}


def route_for(has_labels: bool, has_t1: bool, aligned: bool) -> Route:
    if has_labels:
        return OWN_LABELS
    if has_t1:
        return T1_AND_ATLAS
    return ATLAS_SPACE if aligned else NO_MRI
