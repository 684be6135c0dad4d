"""Where the benchmarks find ModelNet10."""

import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.harness import CLASSES

ARCHIVE = Path("ModelNet10.zip")


@contextmanager
def modelnet_folder(given: Path | None) -> Iterator[Path]:
    """The given folder; or the nine classes of a fetched archive, or of the tests' real data."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "ModelNet10"
        if given:
            folder = given.resolve()
        elif ARCHIVE.exists():
            wanted = tuple(f"ModelNet10/{name}/" for name in CLASSES)
            with zipfile.ZipFile(ARCHIVE) as archive:
                archive.extractall(scratch, [n for n in archive.namelist() if n.startswith(wanted)])
        elif data := os.environ.get("INVARLAB_TEST_DATA"):
            subprocess.run(
                [sys.executable, Path(data) / "modelnet10/unpack.py", folder], check=True
            )
        else:
            sys.exit("The benchmarks need meshes. Run: invarlab data fetch modelnet10")
        yield folder
