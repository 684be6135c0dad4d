"""What the four Dockerfiles share: a user, and an environment with one dependency group."""

import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
ENVIRONMENT, CODE = Path("/opt/venv"), Path("/app")
USER_ID = 10001
VOLUMES = (Path("/scratch"), Path("/weights"))
# Each build of PyTorch names its own versions of these.
CUDA_LIBRARIES = ("cuda-", "nvidia-", "triton==")


def requirements_of(group: str, groups: dict[str, list[Any]]) -> list[str]:
    return [
        requirement
        for entry in groups[group]
        for requirement in (
            [entry] if isinstance(entry, str) else requirements_of(entry["include-group"], groups)
        )
    ]


def install(python: Path, requirements: list[str], pins: list[str], torch_index: str) -> None:
    if torch_index:
        pins = [pin for pin in pins if not pin.startswith(CUDA_LIBRARIES)]
    with tempfile.NamedTemporaryFile("w") as constraints:
        print(*pins, sep="\n", file=constraints, flush=True)
        pip = [str(python), "-m", "pip", "install", "--constraint", constraints.name]
        pip += ["--only-binary=:all:", "--no-cache-dir", "--disable-pip-version-check"]
        if torch_index:
            # Only these two come from there. The next call finds them, and adds what they need.
            only_torch = ["--index-url", torch_index, "--no-deps", "torch", "torchvision"]
            subprocess.run([*pip, *only_torch], check=True)
        subprocess.run([*pip, *requirements], check=True)


def register_code(version: str) -> None:
    """The Dockerfile copies the code later, so that changing it does not repeat the install."""
    (packages,) = ENVIRONMENT.glob("lib/python*/site-packages")
    (packages / "invarlab.pth").write_text(f"{CODE}\n")
    (record := packages / f"invarlab-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: invarlab\nVersion: {version}\n")


def add_user() -> None:
    # The root is read-only, and Numba, Matplotlib and PyTorch keep caches in the home folder.
    home = ["--home-dir", "/tmp", "--no-create-home"]
    subprocess.run(["groupadd", f"--gid={USER_ID}", "invarlab"], check=True)
    subprocess.run(["useradd", f"--uid={USER_ID}", "--gid=invarlab", *home, "invarlab"], check=True)
    # A new Docker volume takes the owner of the folder that it covers.
    for folder in VOLUMES:
        folder.mkdir()
        os.chown(folder, USER_ID, USER_ID)


def main(group: str) -> None:
    project = tomllib.loads((HERE / "pyproject.toml").read_text())
    add_user()
    venv.create(ENVIRONMENT, symlinks=True, with_pip=True)
    install(
        ENVIRONMENT / "bin" / "python",
        requirements_of(group, project["dependency-groups"]),
        (HERE / "requirements.lock").read_text().splitlines(),
        os.environ.get("TORCH_INDEX_URL", ""),
    )
    register_code(project["project"]["version"])


if __name__ == "__main__":
    main(*sys.argv[1:])
