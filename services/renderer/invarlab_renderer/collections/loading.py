"""Reading all files of an upload on several threads, and naming every one that is faulty."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

from invarlab_core.errors import InputError
from invarlab_renderer.collections.archive import Member
from invarlab_renderer.collections.problems import refuse_any

Progress = tuple[int, int]
Loaded = TypeVar("Loaded")

REPORT_EVERY_FILES = 32
# Parsing takes several times a file's size, so large files are read one at a time.
_BYTES_IN_FLIGHT = 128 << 20
_FILES_IN_FLIGHT = 256


def load_all(
    members: Sequence[Member],
    load: Callable[[Member], Loaded],
    keep: Callable[[Member, Loaded], None],
    noun: str,
    threads: int,
) -> Generator[Progress, None, None]:
    """`keep` is called in order and on this thread, until a file has failed."""

    def attempt(member: Member) -> Loaded | str:
        try:
            return load(member)
        except InputError as error:
            # Not the error itself, whose traceback would keep the file's bytes alive.
            return f"{member.path}: {error}"

    problems = []
    with closing(_in_order(attempt, members, threads)) as results:
        for done, (member, result) in enumerate(zip(members, results, strict=True)):
            if done % REPORT_EVERY_FILES == 0:
                yield done, len(members)
            if isinstance(result, str):
                problems.append(result)
            elif not problems:
                keep(member, result)
    refuse_any(f"{len(problems):,} of {len(members):,} {noun} cannot be read", problems)
    yield len(members), len(members)


def _in_order(
    load: Callable[[Member], Loaded], members: Iterable[Member], threads: int
) -> Generator[Loaded, None, None]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="import")
    pending: deque[tuple[Future[Loaded], int]] = deque()
    in_flight = 0
    try:
        for member in members:
            size = member.info.file_size
            in_flight += size
            while pending and (in_flight > _BYTES_IN_FLIGHT or len(pending) >= _FILES_IN_FLIGHT):
                oldest, its_size = pending.popleft()
                in_flight -= its_size
                yield oldest.result()
            pending.append((pool.submit(load, member), size))
        while pending:
            yield pending.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)
