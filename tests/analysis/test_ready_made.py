from itertools import product

import numpy as np
import pytest

from invarlab_analysis.studies.ready_made import Crossing
from invarlab_core.errors import InputError
from invarlab_core.specs.stimuli import RandomLevels
from invarlab_core.specs.unit_design import Views
from invarlab_core.specs.unit_levels import column_axis
from invarlab_core.specs.unit_settings import FactorColumn

IMAGES = [
    {"id": str(at), "file": f"{at}.png", "class": c, "identity": f"{c}{i}", "pose": p, "lamp": lamp}
    for at, (c, i, p, lamp) in enumerate(product("ab", range(40), [20, -20, 0, 10], ["on", "off"]))
]
LIT = {"column": "pose", "where": {"Lamp": "on"}}


def pick(levels, images=IMAGES, **factor):
    factor = FactorColumn(**factor)
    crossing = Crossing(images, factor)
    axis = column_axis(factor, crossing.levels(None))
    rows = crossing.pick(Views("set", ["b"], 3, 30, levels), axis, seed=0)["b"]
    return {key: np.array([each[key] for each in images])[rows] for key in images[0]}


def test_images_are_found_by_their_labels_in_natural_order():
    found = pick([-20.0, 10.0], IMAGES[::-1], **LIT)
    assert (found["identity"] == [f"b{number}" for number in range(2, 32)]).all()
    assert (found["pose"].T == [-20, 10]).all()
    assert (found["lamp"] == "on").all()


def test_a_range_draws_among_its_levels_whatever_the_order_of_the_rows():
    ranges = RandomLevels(within=[0, 10, 25])
    found = pick(ranges, **LIT)
    assert list(map(set, found["pose"])) == [{0}, {0, 10}, {-20, 0, 10, 20}]
    assert (pick(ranges, IMAGES[::-1], **LIT)["id"] == found["id"]).all()


@pytest.mark.parametrize(
    ("images", "factor", "cause"),
    [
        (IMAGES, {"column": "pose"}, "several images of 'b2' .* pose 0.*where"),
        (IMAGES[:340] + IMAGES[341:], LIT, "no image of 'b2' of class 'b' at pose 0"),
        ([IMAGES[0] | {"pose": None}, *IMAGES], LIT, "gives 0.png no `pose`"),
        ([IMAGES[0] | {"pose": "?"}, *IMAGES], LIT, "mixes numbers with words"),
        (IMAGES, {"column": "pose", "where": {"lamp": "dim"}}, "No image"),
        (IMAGES, LIT | {"spacing": "logarithmic"}, "positive numbers"),
        (IMAGES, LIT | {"reference": 5}, "Unknown level '5'"),
    ],
)
def test_a_design_that_the_manifest_does_not_hold(images, factor, cause):
    with pytest.raises(InputError, match=cause):
        pick([0.0], images, **factor)
