"""The examples of the manual, taken from its pages."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.services.small_inputs import write_objects
from tests.services.stack import clean_environment

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


@pytest.fixture
def follow(served, tmp_path):
    """Runs a program in a folder that has `objects`, as a user with a server would."""
    write_objects(tmp_path / "objects")
    environment = clean_environment(url=served.url, api_key=served.key)
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    environment |= {"no_proxy": "127.0.0.1", "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_curl(follow, tmp_path):
    shutil.make_archive(tmp_path / "objects", "zip", tmp_path / "objects")
    (script,) = blocks("api.md", "sh")
    said = follow("bash", "-euo", "pipefail", "-c", script + "".join(blocks("provenance.md", "sh")))
    assert said.startswith("succeeded\n")
    rows = pd.read_csv(tmp_path / "invariance.csv")
    assert list(rows["layer"].dropna()[-2:]) == ["layer1", "layer4"]
    assert rows.equals(pd.read_csv(tmp_path / "again/tables/invariance.csv"))
    assert "Conwell &amp; Alvarez (2020)" in (tmp_path / "report.html").read_text()


def test_python(follow, tmp_path):
    found = "[len(invariance), len(figure.png) > 0, class_means.shape, float(distance) > 0]"
    script = "".join(blocks("python.md", "python")) + f"import json; print(json.dumps({found}))"
    said = follow(sys.executable, "-W", "error::UserWarning", "-c", script)
    assert json.loads(re.search(r"^\[.*", said, re.M)[0]) == [3, True, [2, 512], True]
    assert (tmp_path / "out/tables/invariance.parquet").exists()


def test_snakemake(follow, tmp_path):
    *files, command = blocks("pipelines.md")
    (tmp_path / "specs").mkdir()
    for text in files:
        (tmp_path / text.split()[1]).write_text(text)
    follow("bash", "-c", command)
    rows = pd.read_csv(tmp_path / "results/invariance.csv")
    assert rows.groupby("factor")["invariance"].count().to_dict() == {"rotation": 3, "scale": 3}
