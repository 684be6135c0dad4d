"""`make check-images`: the built images, run by buildah as the Compose file declares them.

PostgreSQL, Redis and SeaweedFS are local processes, and all share this machine's loopback.
"""

import json
import os
import re
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from tests.deployment.checkout import SERVICES, output_of
from tests.deployment.containers import from_compose
from tests.deployment.host import SERVERS, Host
from tests.deployment.test_processes import NEW_KEY
from tests.services.stack import SMALL_STUDY, start_run, succeeded, table

pytestmark = pytest.mark.timeout(3600)

RUNTIME_FOLDERS = ("dev", "proc", "run", "sys")
OWNERS = {
    "torch": {"features"},
    "onnxruntime": {"features"},
    "fastapi": {"gateway"},
    "celery": {"gateway", "analysis"},
    "pandas": {"analysis"},
    "pytest": set(),
    "invarlab": set(),
} | {f"invarlab_{name}": {name} for name in SERVICES}
IMPORT_ALL = """
import importlib, pathlib
for path in pathlib.Path("/app").rglob("*.py"):
    if path.stem != "__main__" and "migrations" not in path.parts:
        name = ".".join(path.with_suffix("").parts[2:]).removesuffix(".__init__")
        if name.startswith("invarlab_{}"):
            importlib.import_module(name)
"""


@contextmanager
def unpacked(image):
    """A container of the image, its root folder, and its configuration."""
    container = output_of("buildah", "from", "--pull-never", image).strip()
    try:
        config = json.loads(output_of("buildah", "inspect", container))["OCIv1"]["config"]
        yield container, Path(output_of("buildah", "mount", container).strip()), config
    finally:
        output_of("buildah", "rm", container)


class ImageHost(Host):
    def __init__(self, containers, images):
        super().__init__(containers)
        self.images = images

    def launch(self, name, words):
        if name in SERVERS:
            return super().launch(name, words)
        container = self.containers[name]
        instance, root, _ = self.images["gateway" if name == "admin" else name]
        # buildah has no option for a read-only root, so each folder is mounted over itself.
        mounts = {
            f"/{path.name}": f"{path}:/{path.name}:ro"
            for path in root.iterdir()
            if path.is_dir() and not path.is_symlink() and path.name not in RUNTIME_FOLDERS
        }
        for folder in container.folders:
            (volume := self.folder / name / folder[1:]).mkdir(parents=True, exist_ok=True)
            # As a new volume does, it takes the owner and mode of the image's folder.
            covered = (root / folder[1:]).stat()
            os.chown(volume, covered.st_uid, covered.st_gid)
            volume.chmod(covered.st_mode)
            mounts[folder] = f"{volume}:{folder}"
        variables = container.environment | {"INVARLAB_OFFLINE": "true"}
        options = [
            *("--isolation=chroot", "--network=host", "--cap-drop=all", "--no-hosts"),
            *(f"--volume={mount}" for mount in mounts.values()),
            *(f"--env={key}={self.readdressed(name, text)}" for key, text in variables.items()),
        ]
        arguments = [self.readdressed(name, word) for word in words]
        return ["buildah", "run", *options, instance, *arguments], {"stdin": subprocess.DEVNULL}

    def service(self, name):
        """The service's own processes, below buildah's."""
        family = psutil.Process(self.processes[name].pid).children(recursive=True)
        if name in SERVERS:
            return [psutil.Process(self.processes[name].pid), *family]
        return [each for each in family if each.uids().real == 10001]


@pytest.fixture(scope="module")
def host(checkout):
    with ExitStack() as stack:
        pattern = os.environ["INVARLAB_TEST_IMAGES"]
        images = {name: stack.enter_context(unpacked(pattern.format(name))) for name in SERVICES}
        host = stack.enter_context(ImageHost(from_compose(checkout.compose()), images))
        host.up()
        with reporting_use(host):
            yield host


@contextmanager
def reporting_use(host):
    peaks, seconds, done = Counter(), Counter(), threading.Event()

    def sample():
        while not done.wait(0.25):
            for name in (*SERVICES, *SERVERS):
                with suppress(psutil.Error):
                    family = host.service(name)
                    peaks[name] = max(peaks[name], sum(p.memory_info().rss for p in family))
                    seconds[name] = max(seconds[name], sum(sum(p.cpu_times()[:4]) for p in family))

    threading.Thread(target=sample, daemon=True).start()
    yield
    done.set()
    for name, peak in peaks.items():
        print(f"\n{name}: at most {peak >> 20} MiB, and {seconds[name]:.0f} CPU seconds", end="")


@pytest.fixture
def run(host, tmp_path):
    def run(spec):
        url, key = host.url("gateway", 8000), host.execute("admin", *NEW_KEY).strip()
        succeeded(start_run(spec, tmp_path / "out", url=url, api_key=key))
        return tmp_path / "out"

    return run


@pytest.mark.parametrize("name", SERVICES)
def test_an_image_is_restricted_and_holds_only_its_own(host, name):
    assert host.images[name][2]["Cmd"] == host.containers[name].command
    assert host.execute(name, "id", "-u") == "10001\n"
    with pytest.raises(RuntimeError, match="Read-only file system"):
        host.execute(name, "touch", "/var/tmp/file")
    script = f"from importlib.util import find_spec; print(*filter(find_spec, {list(OWNERS)}))"
    found = host.execute(name, "python", "-c", script).split()
    assert found == [module for module, owners in OWNERS.items() if name in owners]
    host.execute(name, "python", "-c", IMPORT_ALL.format(name))


def test_a_unit_study(run):
    out = run(SMALL_STUDY)
    assert table(out, "effective_range")["extent"].notna().any()
    assert list((out / "figures").iterdir())


def test_a_features_study(run, tmp_path):
    (tmp_path / "images").mkdir()
    images = np.random.default_rng(0).integers(0, 256, (40, 96, 96, 3), np.uint8)
    for place, pixels in enumerate(images):
        Image.fromarray(pixels).save(tmp_path / "images" / f"{place}.png")
    models = [{"name": "resnet18", "weights": "random", "seeds": [0]}]
    files = list(
        run({"kind": "features", "stimuli": "images", "models": models}).glob("features/*.npz")
    )
    assert files
    for file in files:
        with np.load(file) as arrays:
            assert len(arrays["ids"]) == len(arrays["responses"]) == len(images)
            assert arrays["responses"].std() > 0


def test_they_stop_on_sigterm_and_have_had_nothing_to_complain_of(host):
    for name in SERVICES:
        host.service(name)[0].terminate()
    for name in SERVICES:
        host.processes[name].wait(host.containers[name].grace_seconds)
        assert not re.search(
            r"Read-only|Permission denied|not.* writable|Traceback", host.log(name)
        )
