"""The planted truth: who is in the cohort, and how each tracer binds in them."""

from dataclasses import dataclass

import numpy as np

from petpatterns.core.image import HEMISPHERES, Array, Image
from petpatterns.core.regions import SCHEMES
from petpatterns.simulation.head import by_tissue

# Each mode's rate per year and amplitude, from Table 2 of Fu et al.
MODES = {
    ("putamen", "better"): ((-0.027, 26.77), (-0.65, 19.61)),
    ("putamen", "worse"): ((-0.028, 21.38), (-1.18, 7.22)),
    ("caudate", "better"): ((-0.026, 36.64),),
    ("caudate", "worse"): ((-0.026, 33.14),),
}
RATIO_PER_AMPLITUDE = 2.0 / 26.77
_PATIENTS_BY_YEAR = (3, 4, 5, 10, 3, 2, 2, 2, 2, 0, 2, 1, 1, 2, 0, 1, 1)
_DURATIONS = np.repeat(np.arange(17), _PATIENTS_BY_YEAR)
_UPTAKE = {
    "air": 0,
    "fluid": 0.1,
    "white": 0.8,
    "deep": 1.1,
    "striatum": 1,
    "scalp": 0.35,
    "skull": 0.1,
    "grey": 1,
}
# Scalp, face and marrow take up so much FP-CIT that a scan hardly shows the brain's outline.
_SPECT_UPTAKE = _UPTAKE | {"scalp": 0.55, "skull": 0.35, "white": 0.9, "deep": 1.3}
_MOTOR_ITEMS = ("NP3RIG{}U", "NP3RIG{}L", "NP3FTAP{}", "NP3HMOV{}", "NP3PRSP{}", "NP3TTAP{}", "NP3LGAG{}")
_TREMOR_ITEMS = ("NP3PTRM{}", "NP3KTRM{}", "NP3RTA{}U", "NP3RTA{}L")


@dataclass(frozen=True)
class Person:
    subject: str
    duration: float | None  # None for a control
    worse_hemisphere: str
    gain: float
    gradients: Array  # (left, right) × (lateral, anterior, dorsal), as fractions for one SD of position

    def side(self, hemisphere: str) -> str:
        return "worse" if hemisphere == self.worse_hemisphere else "better"


def draw_cohort(rng: np.random.Generator, n_patients: int, n_controls: int) -> list[Person]:
    """Durations follow the papers' cohort: many early, and none at 9 or 14 years."""
    whole_years = np.quantile(_DURATIONS, np.linspace(0, 1, n_patients), method="nearest")
    durations = np.abs(whole_years + rng.uniform(-0.4, 0.4, n_patients)).round(1).clip(0, 16)
    everyone: list[tuple[str, float | None]] = [(f"HC{n + 1:02}", None) for n in range(n_controls)]
    everyone += [(f"PD{n + 1:02}", float(years)) for n, years in enumerate(rng.permutation(durations))]
    return [
        Person(name, years, str(rng.choice(HEMISPHERES)), rng.lognormal(0, 0.15), rng.normal(0, 0.04, (2, 3)))
        for name, years in everyone
    ]


def clinical_row(person: Person, rng: np.random.Generator) -> dict[str, object]:
    """Motor scores rise with duration, and where binding is low in the dorsal putamen."""
    row: dict[str, object] = {"subject": person.subject, "group": "control", "sex": rng.choice(["F", "M"])}
    if person.duration is None:
        return row | {"age": round(rng.normal(52, 14)), "agonist_dose": 0}
    on_agonist = rng.random() < (0.7 if person.duration > 3 else 0.25)
    row |= {
        "group": "patient",
        "age": round(rng.normal(61, 8)),
        "agonist_dose": on_agonist * round(rng.uniform(50, 300)),
        "duration": person.duration,
    }
    scores = 3 + 0.12 * person.duration - 45 * person.gradients[:, 2] + rng.normal(0, 1.8, 2)
    worse = HEMISPHERES.index(person.worse_hemisphere)
    scores = np.clip(scores.round(), 0, 20).astype(int)
    scores[worse] = max(scores[worse] + 2, scores[1 - worse] + 1)
    for hemisphere, body in enumerate("RL"):  # each hemisphere serves the other side of the body
        points = rng.multivariate_hypergeometric([4] * len(_MOTOR_ITEMS), scores[hemisphere])
        tremor = rng.integers(0, 3, len(_TREMOR_ITEMS)) * (hemisphere == worse)
        for item, score in zip(_MOTOR_ITEMS + _TREMOR_ITEMS, [*points, *tremor], strict=True):
            row[item.format(body)] = int(score)
    return row


def paint(labels: Image, person: Person, tracer: str, rng: np.random.Generator) -> tuple[Image, Image]:
    """Uptake without specific binding, and the binding on top of it, as ratios to grey matter."""
    background = by_tissue(labels, _SPECT_UPTAKE if tracer == "FP-CIT" else _UPTAKE)
    binding = np.zeros_like(background.data)
    d2_gain = rng.lognormal(0, 0.08)
    for index, hemisphere in enumerate(HEMISPHERES):
        for region in ("putamen", "caudate"):
            inside = np.isin(labels.data, SCHEMES["freesurfer"][region][index])
            points = labels.points(inside) * (2 * index - 1, 1, 1)
            position = (points - points.mean(axis=0)) / points.std(axis=0)
            if tracer == "DTBZ":
                ratio = person.gain * _vmat2(person, region, person.side(hemisphere), position)
                ratio *= 1 + position @ person.gradients[index]
            elif tracer == "FP-CIT":
                specific = person.gain * _transporter(person, region, person.side(hemisphere), position)
                ratio = 1 + specific * (1 + position @ person.gradients[index])
            else:
                ratio = d2_gain * {"putamen": 4.0, "caudate": 3.3}[region] * (1 - 0.06 * position[:, 1])
                ratio *= 1 + position @ rng.normal(0, 0.03, 3)
            binding[inside] = np.maximum(ratio, 0.3) - 1
    return background, labels.with_data(binding)


def _vmat2(person: Person, region: str, side: str, position: Array) -> Array:
    """The slow mode runs from front to back, and the fast one from top to bottom."""
    _, anterior, dorsal = position.T
    if person.duration is None:
        return {"putamen": 4.2, "caudate": 3.6}[region] * (1 + 0.02 * anterior)
    shapes = (1 + 0.17 * anterior, 1 + 0.25 * dorsal)
    modes = zip(MODES[region, side], shapes, strict=False)
    parts = [size * np.exp(rate * person.duration) * shape for (rate, size), shape in modes]
    return RATIO_PER_AMPLITUDE * np.sum(parts, axis=0)


def _transporter(person: Person, region: str, side: str, position: Array) -> Array:
    """Specific binding of FP-CIT. Late in the disease, next to none is left at the back of the putamen."""
    _, anterior, dorsal = position.T
    if person.duration is None:
        return np.full(len(position), 6.0)
    slow, fast = np.exp(np.array([-0.08, -0.65]) * person.duration) * (0.7 if side == "worse" else 1)
    if region == "caudate":
        return 4.5 * slow * np.exp(0.15 * anterior)
    return 2.0 * slow * np.exp(0.6 * anterior) + 1.5 * fast * np.exp(0.25 * dorsal)
