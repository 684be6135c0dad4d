"""Each kind of study at a small size, the usual one and ten times that, through each interface.

`invarlab run` goes first, with nothing in the cache: it uses the client, which uses REST. The same
study again through each of the three then shows what that interface itself costs.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import (
    PeakMemory,
    Row,
    finish,
    published_unit_study,
    small_unit_study,
    timed,
    warm_stack,
)
from benchmarks.study_inputs import features_study, pattern_study, rsa_study
from invarlab.client import Client, Json
from invarlab.display import progress_display
from invarlab.jobs import JobWithResults
from invarlab.lab import connect
from invarlab.run import Prepared

MakeSpec = Callable[[Path], Json]

FURTHER_ANALYSES = ("clustering", "hierarchy", "connectivity", "detection", "decoding")


def units(meshes: Path) -> Iterator[Row]:
    published = published_unit_study(meshes, [0])
    with warm_stack() as client:
        yield _case(client, "unit study, small", lambda _: small_unit_study([0]))
        yield _case(client, "unit study, one network of the paper", lambda _: published)
        for name in FURTHER_ANALYSES:
            yield _case(client, f"    adding {name}", partial(_with, published, analyses=[name]))
        features = {"targets": ["toilet"], "iterations": 5}
        more = partial(_with, published, analyses=["preferred_features"])
        work = "    adding 4 feature images of 5 iterations"
        yield _case(client, work, partial(more, preferred_features=features))


def units_tenfold(meshes: Path) -> Iterator[Row]:
    finer = partial(_with, published_unit_study(meshes, [0]), effective_range={"step": 1.2})
    with warm_stack() as client:
        yield _case(client, "unit study, ten times the images", finer)


def patterns(_: Path) -> Iterator[Row]:
    return _cases(
        "patterns, {:,} objects, {:,} voxels", pattern_study, (3, 100), (8, 1000), (80, 10_000)
    )


def rsa(_: Path) -> Iterator[Row]:
    return _cases("RSA, {:,} images, {:,} voxels", rsa_study, (12, 100), (92, 1000), (920, 10_000))


def features(_: Path) -> Iterator[Row]:
    return _cases("a transformer's features, {:,} images", features_study, (9,), (1000,), (10_000,))


def _cases(work: str, make: Callable[..., Json], *sizes: tuple[int, ...]) -> Iterator[Row]:
    def sized(size: tuple[int, ...], folder: Path) -> Json:
        return make(folder, *size)

    with warm_stack() as client:
        # Loads this kind's code, as a stack that has been in use has it.
        _case(client, "", partial(sized, tuple(each + 1 for each in sizes[0])))
        for size in sizes:
            yield _case(client, work.format(*size), partial(sized, size))


def _with(spec: Json, _: Path, **changes: object) -> Json:
    return spec | changes


def _case(client: Client, work: str, make: MakeSpec) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        spec = folder / "spec.json"
        spec.write_text(json.dumps(make(folder)))
        with PeakMemory() as memory:
            first, _ = timed(partial(_by_command, spec, folder / "first"))
        with_ids = Prepared(spec).with_ids(client, progress_display(False))
        again = {
            "REST": partial(_by_rest, client, with_ids),
            "client": partial(_by_client, spec),
            "command line": partial(_by_command, spec),
        }
        times = [
            f"{name} {timed(partial(run, folder / name))[0]:.2f} s" for name, run in again.items()
        ]
    return Row(work, first, None, None, f"again: {', '.join(times)}", memory.bytes)


def _by_command(spec: Path, out: Path) -> None:
    command = [sys.executable, "-m", "invarlab", "run", str(spec), "--out", str(out)]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(ended.stderr)


def _by_client(spec: Path, out: Path) -> None:
    with connect(progress=False) as lab:
        lab.run(spec).download(out)


def _by_rest(client: Client, spec: Json, out: Path) -> None:
    """The inputs are named by id, so nothing is zipped or hashed."""
    JobWithResults(client, "studies", finish(client, "studies", spec), progress=False).download(out)
