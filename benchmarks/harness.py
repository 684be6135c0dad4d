"""Timing, memory, and a fresh stack for each row."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

from invarlab.client import Client, Json, Noun
from invarlab.stack.attach import embedded_stack
from invarlab.stack.home import Home

Result = TypeVar("Result")

CLASSES = ["bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet"]
TARGETS = ["toilet", "sofa", "monitor"]


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    """Seconds."""
    baseline: float | None
    target: float
    """The ratio to reach; or without a baseline, the seconds to stay under."""
    agreement: str = ""
    peak_bytes: int = 0

    def __str__(self) -> str:
        if self.baseline is None:
            figures = f"{self.ours:8.3f} s {'':19} target under {self.target:g} s"
        else:
            ratio = self.baseline / self.ours
            figures = (
                f"{self.ours:8.2f} s {self.baseline:8.2f} s {ratio:6.1f}x  target {self.target:g}x"
            )
        memory = f"; largest process {self.peak_bytes / 1e9:.2f} GB" if self.peak_bytes else ""
        return f"{self.work:42}{figures}{memory}" + f"\n    {self.agreement}" * bool(self.agreement)


def require(agrees: bool, agreement: str) -> str:
    if not agrees:
        raise SystemExit(f"The two sides disagree: {agreement}")
    return agreement


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


class PeakMemory:
    """The largest resident size of any process that this one has started, ten times a second."""

    def __enter__(self) -> "PeakMemory":
        self.bytes, self._ended = 0, threading.Event()
        threading.Thread(target=self._sample, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def _sample(self) -> None:
        processes = psutil.Process().children(recursive=True)
        while not self._ended.wait(0.1):
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    self.bytes = max(self.bytes, process.memory_info().rss)


@contextmanager
def empty_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INVARLAB_HOME"] = folder
        yield Home(Path(folder))


@contextmanager
def warm_stack() -> Iterator[Client]:
    """A stack with nothing of the benchmark in its cache, and its kernels compiled and loaded."""
    with (
        empty_home() as home,
        embedded_stack(home) as address,
        Client(address.url, address.api_key) as client,
    ):
        small = {
            "kind": "unit_invariance",
            "collection": "builtin:furniture",
            "classes": TARGETS,
            "models": [{"name": "alexnet_caffe", "seeds": [100, 101, 102]}],
            "selectivity": {"identities": 10, "alpha": 0.01},
            "unit_types": {"identities": 4},
            "effective_range": {"step": 90, "held_out_identities": 0},
        }
        finish(client, "studies", small)
        yield client


def finish(client: Client, noun: Noun, spec: Json) -> Json:
    return client.wait(noun, client.submit(noun, spec))
