"""Sweeps: a spec with lists in place of settings stands for one study for each combination."""

from invarlab_core.specs.base import Spec


class Sweepable(Spec):
    pass
