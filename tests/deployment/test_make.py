"""`make secrets`, `make images`, and the script that the Dockerfiles share."""

import os
import re
import shlex
import sys
import tomllib
import zipfile
from importlib.util import find_spec

import pytest

from deploy.prepare_image import install, requirements_of
from tests.deployment.checkout import REGISTRY, ROOT, SERVICES, Checkout, output_of

SECRET_FILES = (".env", "k8s/secrets/services.env", "k8s/secrets/jobs.env")


def secrets_in(checkout):
    texts = [(checkout.path / name).read_text() for name in SECRET_FILES]
    return set(re.findall(r"[0-9a-f]{40}", "".join(texts)))


def test_secrets_have_no_defaults_and_are_made_once(tmp_path, checkout, cluster):
    new = Checkout(tmp_path)
    new.release("1.0")
    with pytest.raises(RuntimeError, match="run make secrets"):
        new.compose()
    with pytest.raises(RuntimeError, match=r"services\.env"):
        cluster.apply(tmp_path / "k8s" / "overlays" / "in-cluster")

    new.run("make", "secrets")
    made = secrets_in(new)
    assert len(made) == 10
    assert not made & secrets_in(checkout)
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in SECRET_FILES} == {0o600}
    new.run("make", "secrets")
    assert secrets_in(new) == made
    ignored = output_of("git", "check-ignore", *SECRET_FILES, cwd=ROOT)
    assert tuple(ignored.split()) == SECRET_FILES


def test_images_are_built_and_pushed_before_the_overlays_name_them(tmp_path):
    checkout, release = Checkout(tmp_path), tmp_path / "k8s" / "release"
    (engine := tmp_path / "engine").write_text('[ "$1" != push ]')
    with pytest.raises(RuntimeError):
        checkout.release("2", engine=f"sh {engine}")
    assert not release.exists()

    said = checkout.release("2", "BASE_IMAGE=base", "TORCH_INDEX_URL=slim").splitlines()
    for name in SERVICES:
        image = f"{REGISTRY}/invarlab-{name}:2"
        build, push = (shlex.split(line) for line in said if image in line)
        assert push == ["push", image]
        assert "BASE_IMAGE=base" in build
        assert ("TORCH_INDEX_URL=slim" in build) == (name == "features")
        dockerfile = (tmp_path / build[build.index("--file") + 1]).read_text()
        assert f"prepare_image.py {name}\n" in dockerfile
    assert release.exists()


def test_only_the_feature_image_gets_torch():
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
    assert [name for name in SERVICES if "torch" in requirements_of(name, groups)] == ["features"]
    assert all("pydantic" in requirements_of(name, groups) for name in SERVICES)


def publish(index, name, version, *needs):
    stem = f"{name.replace('-', '_')}-{version}"
    (folder := index / name).mkdir(parents=True)
    (folder / "index.html").write_text(f'<a href="{stem}-py3-none-any.whl"></a>')
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        text = "\n".join([*fields, *(f"Requires-Dist: {each}" for each in needs)])
        wheel.writestr(f"{stem}.dist-info/METADATA", text)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def test_another_source_of_torch_replaces_the_cuda_libraries(tmp_path, monkeypatch):
    usual, other, python = tmp_path / "usual", tmp_path / "other", tmp_path / "venv/bin/python"
    publish(usual, "torch", "2.0", "nvidia-cublas", "sympy")
    publish(usual, "torchvision", "0.2", "torch")
    publish(usual, "nvidia-cublas", "13.0")
    publish(usual, "sympy", "1.0")
    publish(other, "torch", "2.0+cpu", "sympy")
    publish(other, "torchvision", "0.2+cpu", "torch")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", usual.as_uri())
    # The new environment borrows this one's pip, which saves seconds.
    output_of(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "borrowed"))
    (tmp_path / "borrowed").mkdir()
    (tmp_path / "borrowed" / "pip").symlink_to(find_spec("pip").submodule_search_locations[0])

    pins = ["torch==2.0", "torchvision==0.2", "nvidia-cublas==13.0", "sympy==1.0"]
    install(python, ["torch", "torchvision"], pins, other.as_uri())
    installed = {path.stem for path in tmp_path.glob("venv/lib/*/site-packages/*.dist-info")}
    assert installed == {"torch-2.0+cpu", "torchvision-0.2+cpu", "sympy-1.0"}
