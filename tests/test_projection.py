"""The arithmetic behind the benchmarks' projections, on graphs worked by hand."""

import pytest

from benchmarks.projection import TimedStep, critical_path, makespan


def step(name, seconds, *inputs):
    return TimedStep(name, name, seconds, frozenset(inputs))


STUDY = [
    step("plan", 1),
    step("images", 4, "plan"),
    *(step(f"network {n}", 10 + n, "images") for n in range(3)),
    step("pixels", 2, "plan"),
    step("report", 3, "pixels", "network 0", "network 1", "network 2"),
]


@pytest.mark.parametrize(("n_workers", "seconds"), [(1, 43), (2, 30), (3, 20), (64, 20)])
def test_workers_take_ready_steps_in_order(n_workers, seconds):
    assert makespan(STUDY, n_workers) == seconds


def test_the_longest_chain_is_the_floor():
    assert [each.id for each in critical_path(STUDY)] == ["plan", "images", "network 2", "report"]
