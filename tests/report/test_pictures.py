"""A weight planted at one end of a region must appear at the end that the labels name."""

import numpy as np
import pytest

from petpatterns.drawing.projection import VIEWS, Projector
from petpatterns.drawing.shape import Shape
from petpatterns.drawing.surface import BACK, FRONT, rendered

BOX = Shape(np.pad(np.ones((8, 14, 10), bool), 2), 2.0, (0, 0, 0))
LATERAL, ANTERIOR, DORSAL = (np.argwhere(BOX.mask) / (np.array(BOX.mask.shape) - 1) * 2 - 1).T


def red_end(pixels):
    redness = pixels[..., 0].astype(int) - pixels[..., 2]
    down, right = np.argwhere(redness > 20).mean(axis=0) - np.argwhere(redness < -20).mean(axis=0)
    if abs(down) > abs(right):
        return "bottom" if down > 0 else "top"
    return "right" if right > 0 else "left"


@pytest.mark.parametrize(("view", "weights", "name"), [(0, DORSAL, "dorsal"), (1, LATERAL, "lateral")])
def test_projections_lie_as_labelled(view, weights, name):
    projector = Projector(BOX, VIEWS[view], 2)
    assert getattr(VIEWS[view], red_end(projector.signed(weights, 1))) == name
    assert red_end(projector.signed(ANTERIOR, 1)) == "right"


def test_opposite_signs_on_one_ray_do_not_cancel():
    projector = Projector(BOX, VIEWS[0], 2)
    both, positive, negative = (
        projector.signed(weights, 0.6).mean() for weights in (LATERAL, LATERAL.clip(0), LATERAL.clip(None, 0))
    )
    assert both < min(positive, negative)


@pytest.mark.parametrize(
    ("weights", "azimuth", "end"),
    [(ANTERIOR, FRONT, "right"), (ANTERIOR, BACK, "left"), (DORSAL, BACK, "top")],
)
def test_the_surface_is_a_right_hemisphere_seen_from_outside(weights, azimuth, end):
    assert red_end(rendered(BOX, weights, [], azimuth, 100)) == end


def test_a_gradient_is_named_only_where_there_is_one():
    noise = np.random.default_rng(0).normal(0, 0.2, len(DORSAL))
    assert BOX.gradient(5 - DORSAL + noise) == "ventrally"
    assert BOX.gradient(ANTERIOR - 0.95 * LATERAL) == "anteriorly and medially"
    assert BOX.gradient(noise) == BOX.gradient(np.ones(len(noise))) == ""
