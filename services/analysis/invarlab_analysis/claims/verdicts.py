"""The rule that gives a claim its verdict. docs/replication.md states it in words."""

import math
from typing import Literal

Verdict = Literal["reproduced", "same direction", "not reproduced", "not run"]

ALPHA = 0.05
# The fewest networks with which every test here can reach ALPHA.
MIN_NETWORKS = 6


def of_value(measured: float, published: float, tolerance: float, null: float) -> Verdict:
    """Within the tolerance; or else, counted from the null value, within a factor of two."""
    if math.isnan(measured):
        return "not run"
    if abs(measured - published) <= tolerance:
        return "reproduced"
    share = (measured - null) / (published - null) if published != null else 0
    return "same direction" if 0.5 <= share <= 2 else "not reproduced"


def of_bound(measured: float, low: float, high: float) -> Verdict:
    if math.isnan(measured):
        return "not run"
    return "reproduced" if low <= measured <= high else "not reproduced"


def of_increase(direction: float, p: float) -> Verdict:
    if math.isnan(p):
        return "not run"
    if direction <= 0:
        return "not reproduced"
    return "reproduced" if p < ALPHA else "same direction"


def of_no_difference(p: float, n: int) -> Verdict:
    """A test that could not have failed confirms nothing."""
    if math.isnan(p) or n < MIN_NETWORKS:
        return "not run"
    return "reproduced" if p >= ALPHA else "not reproduced"
