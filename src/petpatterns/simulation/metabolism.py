"""FDG: glucose use in a head, with the planted network of Parkinson's disease."""

import numpy as np

from petpatterns.core.image import Array, Image
from petpatterns.simulation.disease import Person
from petpatterns.simulation.head import by_tissue, waves

# As shares of uptake, in a typical patient: pallidum, thalamus, brainstem and cerebellum; parietal cortex.
NETWORK = {
    **dict.fromkeys((13, 52, 10, 49, 16, 7, 8, 46, 47), 0.08),
    **{side + parcel: -0.08 for side in (1000, 2000) for parcel in (8, 25, 29, 31)},
}
_UPTAKE = {
    "air": 0,
    "fluid": 0.03,
    "white": 0.3,
    "deep": 1,
    "striatum": 1.15,
    "scalp": 0.15,
    "skull": 0.06,
    "grey": 1,
}
_DIMMER = {13: 0.6, 52: 0.6, 16: 2.0, 8: 0.85, 47: 0.85}  # than their tissue, or for the brainstem brighter
_STRUCTURE_SD, _FIELD_SD, _EXPRESSION_SD = 0.03, 0.03, 0.3


def network(labels: Array) -> Array:
    table = np.zeros(max(labels.max(), *NETWORK) + 1, np.float32)
    table[list(NETWORK)] = list(NETWORK.values())
    return table[labels]


def usual_uptake(labels: Image) -> Image:
    uptake = by_tissue(labels, _UPTAKE)
    for label, factor in _DIMMER.items():
        uptake.data[labels.data == label] *= factor
    return uptake


def paint_fdg(labels: Image, person: Person, rng: np.random.Generator) -> tuple[Image, Image]:
    """Uptake, and what the network adds to it. People differ by structure, and smoothly across them."""
    own = rng.lognormal(0, _STRUCTURE_SD, labels.data.max() + 1).astype(np.float32)[labels.data]
    uptake = usual_uptake(labels).data * own * (1 + _FIELD_SD * waves(rng, labels, 40))
    expression = 0 if person.duration is None else 0.7 + 0.06 * person.pace * person.duration
    expression += rng.normal(0, _EXPRESSION_SD)
    return labels.with_data(uptake), labels.with_data(uptake * network(labels.data) * np.float32(expression))
