"""Timing, memory, and a fresh stack for each row."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from unittest.mock import patch

import numpy as np
import psutil
from numpy.typing import NDArray

from invarlab.attachments import Attachment
from invarlab.client import Client, Json, Noun
from invarlab.display import Display
from invarlab.importing import attach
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
    target: float | None
    """The ratio to reach; or without a baseline, the seconds to stay under."""
    agreement: str = ""
    peak_bytes: int = 0

    def __str__(self) -> str:
        if self.baseline is None:
            against, target = "", f"under {self.target:g} s" if self.target else ""
            missed = self.target and self.ours > self.target
        else:
            ratio = self.baseline / self.ours
            against, target = f"{self.baseline:7.2f} s {ratio:6.1f}x", f"{self.target:g}x"
            missed = self.target and ratio < self.target
        memory = f"{self.peak_bytes / 1e9:.2f} GB" if self.peak_bytes else ""
        line = f"{self.work:52}{self.ours:8.3f} s {against:>17} {target:>13} {memory:>8}"
        return line + "  MISSED" * bool(missed) + f"\n    {self.agreement}" * bool(self.agreement)


HEADER = f"{'work':52}{'invarlab':>10} {'baseline':>9} {'ratio':>7} {'target':>13} {'memory':>8}"


class DisagreementError(Exception):
    """invarlab and what it is compared with gave different results."""


def require(agrees: bool, agreement: str) -> str:
    if not agrees:
        raise DisagreementError(agreement)
    return agreement


def worst_error(actual: Iterable[NDArray[Any]], expected: Iterable[NDArray[Any]]) -> float:
    """By relative norm. A NaN anywhere makes it NaN."""
    pairs = zip(actual, expected, strict=True)
    return float(np.max([np.linalg.norm(a - e) / np.linalg.norm(e) for a, e in pairs]))


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


class PeakMemory:
    """The largest resident size of any process that this one has started, ten times a second."""

    def __init__(self) -> None:
        self.bytes, self._ended = 0, threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> "PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._sampler.join()

    def _sample(self) -> None:
        for turn in count():
            if turn % 10 == 0:  # Listing them takes longer than measuring them.
                processes = psutil.Process().children(recursive=True)
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    self.bytes = max(self.bytes, process.memory_info().rss)
            if self._ended.wait(0.1):
                return


@contextmanager
def variables(**values: object) -> Iterator[None]:
    """INVARLAB_* settings for the stacks and commands that start meanwhile."""
    named = {f"INVARLAB_{name.upper()}": str(value) for name, value in values.items()}
    with patch.dict(os.environ, named):
        yield


@contextmanager
def empty_home() -> Iterator[Home]:
    with tempfile.TemporaryDirectory() as folder, variables(home=folder):
        yield Home(Path(folder))


@contextmanager
def warm_stack() -> Iterator[Client]:
    """A stack with nothing of the benchmark in its cache, and its kernels compiled and loaded."""
    with (
        empty_home() as home,
        embedded_stack(home) as address,
        Client(address.url, address.api_key) as client,
    ):
        finish(client, "studies", small_unit_study([100, 101, 102]) | {"stimuli": {"seed": 100}})
        yield client


def small_unit_study(seeds: Iterable[int]) -> Json:
    return {
        "kind": "unit_invariance",
        "collection": "builtin:furniture",
        "classes": TARGETS,
        "models": [{"name": "alexnet_caffe", "seeds": list(seeds)}],
        "selectivity": {"identities": 10, "alpha": 0.01},
        "unit_types": {"identities": 4},
        "effective_range": {"step": 90, "held_out_identities": 0},
    }


def published_unit_study(meshes: Path, seeds: Iterable[int]) -> Json:
    return {
        "kind": "unit_invariance",
        "collection": str(meshes),
        "classes": CLASSES,
        "models": [{"name": "alexnet_caffe", "seeds": list(seeds)}],
    }


def import_folder(client: Client, folder: Path, **options: object) -> str:
    """The collection's id."""
    attachment = Attachment((), "collections", {"upload": folder}, options)
    return attach(client, attachment, Display(quiet=True))


def finish(client: Client, noun: Noun, spec: Json) -> Json:
    return client.wait(noun, client.submit(noun, spec))
