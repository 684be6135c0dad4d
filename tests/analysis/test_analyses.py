"""What the gateway and the planner are told of each analysis agrees with its module."""

import subprocess
import sys

import pytest

from invarlab_analysis.studies.analyses import analysis_named
from invarlab_core.specs.unit_settings import Analyses

NAMES = list(Analyses.model_fields)


@pytest.mark.parametrize("name", NAMES)
def test_a_registered_analysis_has_its_module_and_follows_those_that_it_needs(name):
    settings = Analyses().settings_of(name)
    assert bool(analysis_named(name).on_pixels) == bool(settings.pixel_sets)
    assert set(settings.needs) <= set(NAMES[: NAMES.index(name)])


def test_needs_are_added_in_order():
    assert Analyses().with_needs(["decoding", "hierarchy"]) == [
        "unit_types",
        "hierarchy",
        "decoding",
    ]


def test_planning_waits_for_no_heavy_library():
    script = "import sys, invarlab_analysis.studies.planning; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"matplotlib", "numba", "pandas", "scipy", "sklearn"} & set(loaded)
