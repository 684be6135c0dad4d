import ast
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from invarlab.spec_file import read_spec

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = [
    ROOT / path for path in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
]
PARTS = {
    "client": "client",
    "gateway": "gateway",
    "renderer": "services/renderer",
    "features": "services/features",
    "analysis": "services/analysis",
}


def names(requirements):
    return {
        name
        for each in requirements
        for name in (
            names(PROJECT["dependency-groups"][each["include-group"]])
            if isinstance(each, dict)
            else [canonicalize_name(Requirement(each).name)]
        )
    }


def test_the_wheel_holds_every_file_of_every_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info" not in name}
    assert packed == {
        path.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def test_a_plain_install_is_all_the_groups_together():
    groups = names({"include-group": group} for group in PARTS)
    assert groups == names(PROJECT["project"]["dependencies"])


@pytest.mark.parametrize("group", PARTS)
def test_a_group_holds_what_its_part_imports(group):
    imported = set()
    for path in (ROOT / PARTS[group]).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add((getattr(node, "module", None) or node.names[0].name).split(".")[0])
    # FastAPI, Celery and pydantic bring these.
    brought = {"starlette", "kombu", "pydantic_core"}
    listed, providers = names(PROJECT["dependency-groups"][group]), packages_distributions()
    assert not {
        module
        for module in imported - sys.stdlib_module_names - brought
        if not module.startswith("invarlab")
        and not listed & set(map(canonicalize_name, providers[module]))
    }


def test_help_imports_nothing_heavy():
    script = "import sys, invarlab.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "torch", "pydantic", "httpx", "sqlalchemy"} & set(loaded)


def test_the_demo_spec_is_valid():
    assert not read_spec(ROOT / "examples" / "demo.yaml").attachments
