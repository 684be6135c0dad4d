"""Where the time of one whole `invarlab run` goes, from a cold start to the downloaded report.

Linux says how much CPU time each thread took. py-spy says what the thread was doing, and its time
is shared out in that proportion.
"""

import json
import re
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.harness import empty_home, published_unit_study, timed, warm_stack
from invarlab.client import Json
from invarlab_core.settings import usable_cores

SAMPLES_PER_SECOND = 10
SCIENCE = ("reading meshes", "rendering", "network", "statistics")
START_UP, TRANSFER, QUEUE = "start-up", "transfer", "queue"
# Importing, and loading compiled kernels, count as start-up wherever they happen.
STARTING = re.compile(r"importlib\._bootstrap|numba/core/dispatcher|_import_while_idle")
# Otherwise the innermost frame that is listed here decides, and of its matches the first.
PLACES = {
    "figures": r"matplotlib/|jinja2/|invarlab_analysis/(figures|report|provenance)/|contact_sheet",
    TRANSFER: r"/grpc/|httpx/|_download |invarlab_proto/|invarlab/(importing|saving)|/uploads\.py"
    r"|invarlab_core/(store|shards|scratch)|/(streams|responses|messages)\.py",
    QUEUE: r"celery/|kombu/|sqlalchemy/|invarlab_core/(jobs|db|results)|invarlab_gateway/"
    r"|invarlab_analysis/(lifecycle|execution)",
    "reading meshes": r"invarlab_renderer/collections/",
    "rendering": r"invarlab_renderer/",
    "network": r"invarlab_features/",
    "statistics": r"invarlab_analysis/",
}
# The threads of gRPC and of the store's client, which run no Python.
NATIVE_TRANSFER = re.compile(r"event_engine|grpc|tokio")


@dataclass
class Usage:
    """A process's CPU seconds."""

    total: float = 0
    threads: dict[int, float] = field(default_factory=dict)
    transferring: set[int] = field(default_factory=set)


def account(meshes: Path) -> Iterator[str]:
    with warm_stack():
        pass  # Leaves the kernels compiled on disk.
    for work, seeds in (("one network", [0]), ("three networks", [0, 1, 2])):
        wall, profiler, seconds = _profile(published_unit_study(meshes, seeds))
        available = wall * usable_cores() - profiler
        seconds["idle"] = available - sum(seconds.values())
        yield f"invarlab run, {work}: {wall:.1f} s, with {profiler:.1f} core-seconds to measure"
        for activity in (*SCIENCE, START_UP, QUEUE, TRANSFER, "figures", "idle"):
            share = seconds[activity] / available
            yield f"    {activity:16}{seconds[activity]:7.1f} core-seconds {share:6.1%}"
        overhead = 1 - sum(seconds[each] for each in SCIENCE) / available
        yield f"    not the science: {overhead:.1%}; target under 10%"


def _profile(study: Json) -> tuple[float, float, dict[str, float]]:
    """The wall time, the CPU time that measuring took, and that of each activity."""
    with empty_home() as home:
        spec, samples = home.path / "spec.json", home.path / "samples"
        spec.write_text(json.dumps(study))
        spy = [str(Path(sys.executable).with_name("py-spy")), "record", f"--output={samples}"]
        options = ["--subprocesses", "--threads", "--nonblocking", "--full-filenames", "-fraw"]
        run = [sys.executable, "-m", "invarlab", "run", str(spec), f"--out={home.path / 'out'}"]
        command = [*spy, *options, f"--rate={SAMPLES_PER_SECOND}", "--", *run]
        before = time.process_time()
        wall, (profiler, *processes) = timed(lambda: _usage(command))
        watching = profiler.total + time.process_time() - before
        if not (home.path / "out/report.html").exists():
            raise RuntimeError("The study did not run under py-spy.")
        activities = _activities(samples.read_text())
    seconds = defaultdict[str, float](float)
    for process in processes:
        # Threads that ended between two looks get their share too.
        scale = process.total / (sum(process.threads.values()) or 1)
        for thread, used in process.threads.items():
            unseen = TRANSFER if thread in process.transferring else QUEUE
            seen = activities.get(thread) or Counter([unseen])
            for activity, n_samples in seen.items():
                seconds[activity] += scale * used * n_samples / seen.total()
    return wall, watching, seconds


def _usage(command: list[str]) -> list[Usage]:
    """Of the command, and then of each process below it."""
    found = defaultdict[int, Usage](Usage)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        root = psutil.Process(child.pid)
        while child.poll() is None:
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess, OSError):
                    usage = found[process.pid]
                    usage.total = sum(process.cpu_times()[:2])
                    for thread, user, system in process.threads():
                        usage.threads[thread] = user + system
                        name = Path(f"/proc/{process.pid}/task/{thread}/comm").read_text()
                        if NATIVE_TRANSFER.match(name):
                            usage.transferring.add(thread)
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.5)
    return list(found.values())


def _activities(samples: str) -> dict[int, Counter[str]]:
    """By thread. A line has processes, a thread, its frames from the outermost, and a count."""
    found = defaultdict[int, Counter[str]](Counter)
    for line in samples.splitlines():
        if sample := re.search(r";thread \((\d+)\)[^;]*;(.*) (\d+)$", line):
            found[int(sample[1])][_activity(sample[2].split(";"))] += int(sample[3])
    return found


def _activity(frames: list[str]) -> str:
    if any(map(STARTING.search, frames)):
        return START_UP
    for frame in reversed(frames):
        for activity, pattern in PLACES.items():
            if re.search(pattern, frame):
                return activity
    return QUEUE
