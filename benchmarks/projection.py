"""How long a study would take on more workers, from the times of its steps on one."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TimedStep:
    id: str
    label: str
    seconds: float
    inputs: frozenset[str]


def makespan(steps: Sequence[TimedStep], n_workers: int) -> float:
    """As the reconciler deals them: a free worker takes the first step whose inputs are ready."""
    waiting, done, running, now = list(steps), set[str](), list[tuple[float, str]](), 0.0
    while waiting or running:
        for step in [each for each in waiting if each.inputs <= done][: n_workers - len(running)]:
            waiting.remove(step)
            heapq.heappush(running, (now + step.seconds, step.id))
        now, finished = heapq.heappop(running)
        done.add(finished)
    return now


def critical_path(steps: Sequence[TimedStep]) -> list[TimedStep]:
    """The longest chain, which no number of workers shortens. Inputs come before their users."""
    chains: dict[str, list[TimedStep]] = {}
    for step in steps:
        before = (chains[each] for each in step.inputs)
        chains[step.id] = [*max(before, key=_length, default=[]), step]
    return max(chains.values(), key=_length)


def _length(chain: list[TimedStep]) -> float:
    return sum(step.seconds for step in chain)
