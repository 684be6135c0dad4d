"""A copy of the deployment files, in which an admin's commands can be tried."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.servers import server_program

ROOT = Path(__file__).parents[2]
SERVICES = ("gateway", "renderer", "features", "analysis")
OVERLAYS = sorted(path.name for path in (ROOT / "k8s" / "overlays").iterdir())
REGISTRY = "registry.test:5000/lab"


def bare_environment(home):
    """Nothing of the developer's own clusters, engines, clouds or settings."""
    return {"PATH": os.environ["PATH"], "HOME": str(home)}


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr}")
    return done.stdout


class Checkout:
    def __init__(self, path):
        self.path = path
        for folder in ("k8s", "deploy"):
            private = shutil.ignore_patterns("*.env", "release")
            shutil.copytree(ROOT / folder, path / folder, ignore=private)
        dockerfiles = [ROOT / "gateway" / "Dockerfile", *ROOT.glob("services/*/Dockerfile")]
        for file in (ROOT / "Makefile", ROOT / "docker-compose.yml", *dockerfiles):
            (path / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, path / file.relative_to(ROOT))

    def run(self, *command, **variables):
        return output_of(*command, cwd=self.path, env=bare_environment(self.path) | variables)

    def release(self, tag, *options, engine="echo"):
        """`make images` with an engine that only says what it was asked."""
        settings = [f"ENGINE={engine}", f"REGISTRY={REGISTRY}", f"TAG={tag}", *options]
        return self.run("make", "--silent", "images", *settings)

    def compose(self, **variables):
        command = [server_program("docker-compose"), "config", "--format", "json"]
        return json.loads(self.run(*command, **variables))
