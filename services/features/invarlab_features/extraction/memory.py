"""Keeping loaded networks within a budget, and giving freed memory back to the system."""

import ctypes
import platform
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


class Sized(Protocol):
    @property
    def n_bytes(self) -> int: ...


Loaded = TypeVar("Loaded", bound=Sized)


def reuse_freed_memory() -> None:
    """Call before threads start. Fresh pages for each layer would cost as much as computing it.

    One heap for all threads is also the only kind that `release_freed_memory` can empty.
    """
    if _GLIBC:
        _GLIBC.mallopt(_ARENA_MAX, 1)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 256 << 20)


def release_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


class LoadedNetworks(Generic[Loaded]):
    """The most recently used that fit `budget` bytes, and always the last."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._loaded: OrderedDict[Hashable, Loaded] = OrderedDict()
        self._lock = threading.Lock()
        # One at a time: loading needs a network's memory twice over.
        self._loading = threading.Lock()

    def get(self, key: Hashable, load: Callable[[], Loaded]) -> Loaded:
        if found := self._find(key):
            return found
        with self._loading:
            if found := self._find(key):
                return found
            # The size of what comes is not known yet.
            self.shrink(self._budget // 4)
            loaded = load()
            self.shrink(self._budget - loaded.n_bytes)
            with self._lock:
                self._loaded[key] = loaded
            return loaded

    def make_room(self, n_bytes: int) -> None:
        """Count a request's own memory against the budget, at the cost of the idle networks."""
        self.shrink(self._budget - n_bytes, kept=1)

    def shrink(self, n_bytes: int, kept: int = 0) -> None:
        with self._lock:
            loaded = self._loaded
            while len(loaded) > kept and sum(each.n_bytes for each in loaded.values()) > n_bytes:
                loaded.popitem(last=False)
        release_freed_memory()

    def _find(self, key: Hashable) -> Loaded | None:
        with self._lock:
            if key in self._loaded:
                self._loaded.move_to_end(key)
            return self._loaded.get(key)
