"""Spreads independent pieces of a statistic over threads. NumPy and the kernels release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_WORKING_BYTES = 1600 << 20


@dataclass(frozen=True)
class Cores:
    count: int = 1
    keep_going: Callable[[], None] = lambda: None
    """Raises once the work is no longer wanted."""

    def map(
        self, work: Callable[[Piece], Result], pieces: Iterable[Piece], bytes_each: int = 1
    ) -> Iterator[Result]:
        """In order, and only a few pieces ahead. Large pieces get fewer threads."""
        threads = min(self.count, _WORKING_BYTES // max(bytes_each, 1))
        if threads < 2:
            for piece in pieces:
                self.keep_going()
                yield work(piece)
            return
        begun = deque[Future[Result]]()
        with ThreadPoolExecutor(threads) as pool:
            for piece in pieces:
                self.keep_going()
                begun.append(pool.submit(work, piece))
                if len(begun) > threads:
                    yield begun.popleft().result()
            while begun:
                yield begun.popleft().result()


ONE_CORE = Cores()
