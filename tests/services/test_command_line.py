import hashlib
import json
import os
import signal
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from tests.services.stack import (
    SMALL_STUDY,
    TINY,
    box,
    eventually,
    failed,
    processes_of,
    rows_in,
    seeds,
    start,
    start_run,
    succeeded,
    tables_in,
    zipped,
)

MODELNET10 = "bathtub bed chair desk dresser monitor night_stand sofa table toilet"


def read_until(process, words):
    assert any(words in line for line in process.stderr)


def attempts(home, where="true"):
    with closing(sqlite3.connect(home / "invarlab.db")) as database:
        return dict(database.execute(f"SELECT label, attempt FROM steps WHERE {where}"))


def test_an_empty_home_with_no_room_for_a_cache_gives_identical_tables(small_study, tmp_path):
    home, out = tmp_path / "home", tmp_path / "out"
    output = succeeded(start_run(SMALL_STUDY, out, home=home, cache_bytes=1, threads=1))
    assert tables_in(out) == tables_in(small_study)
    assert str(out / "report.html") in output
    assert processes_of(home) == []
    assert not [path for path in (home / "store/default/cache").rglob("*") if path.is_file()]

    # The stimuli are gone, so a new network must have them rendered again.
    (out / "tables" / "mine.csv").write_text("kept")
    succeeded(start_run(SMALL_STUDY | seeds(1) | {"analyses": ["selectivity"]}, out, home=home))
    assert rows_in(out, "selective_counts") == rows_in(small_study, "selective_counts")[4:]
    assert "effective_range" not in tables_in(out)
    assert tables_in(out)["mine"] == "kept"


@pytest.mark.parametrize("death", ["ctrl-c", "everything killed"])
def test_an_interrupted_run_leaves_nothing_behind_and_resumes(small_study, tmp_path, death):
    home, out = tmp_path / "home", tmp_path / "out"
    first = start_run(SMALL_STUDY, out, home=home)
    read_until(first, "alexnet_caffe, seed 0")
    if death == "ctrl-c":
        os.killpg(first.pid, signal.SIGINT)
        assert "again to resume" in first.communicate()[1]
        assert (first.returncode, processes_of(home)) == (130, [])
    else:
        for process in processes_of(home):
            if {"invarlab", "invarlab.stack.supervisor"} & set(process.cmdline()):
                process.kill()
        first.communicate()
        eventually(lambda: not processes_of(home))
    done, left = (attempts(home, f"state {verb} 'succeeded'") for verb in ("=", "!="))
    assert "tuning images" in done
    succeeded(start_run(SMALL_STUDY, out, home=home))
    assert tables_in(out) == tables_in(small_study)
    assert attempts(home) == done | {label: before + 1 for label, before in left.items()}


def test_two_runs_share_a_stack_that_outlives_the_one_that_started_it(small_study, tmp_path):
    home = tmp_path / "home"
    first = start_run(SMALL_STUDY, tmp_path / "first", home=home)
    read_until(first, "Study ")
    second = start_run(SMALL_STUDY, tmp_path / "second", home=home)
    read_until(second, "alexnet_caffe")
    assert sum("invarlab.stack.supervisor" in each.cmdline() for each in processes_of(home)) == 1
    os.killpg(first.pid, signal.SIGINT)
    first.communicate()
    succeeded(second)
    assert tables_in(tmp_path / "second") == tables_in(small_study)
    assert set(attempts(home).values()) == {1}
    assert processes_of(home) == []


def test_a_killed_service_is_restarted(small_study, tmp_path):
    home = tmp_path / "home"
    run = start_run(SMALL_STUDY, tmp_path / "out", home=home)
    read_until(run, "alexnet_caffe, seed 0")
    for process in processes_of(home):
        if {"invarlab_features", "invarlab_gateway"} & set(process.cmdline()):
            process.kill()
    succeeded(run)
    assert tables_in(tmp_path / "out") == tables_in(small_study)


def test_paths_are_relative_to_the_spec_and_a_photograph_is_used(served, tmp_path):
    for name, height in (("low", 0.3), ("tall", 3)):
        (tmp_path / "my meshes" / name).mkdir(parents=True)
        for n in range(5):
            (tmp_path / "my meshes" / name / f"{n}.OFF").write_text(box(1, 1, height + n / 20))
    (tmp_path / "my meshes" / "README.txt").write_text("boxes")
    grain = np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)
    Image.fromarray(grain).save(tmp_path / "grain.png")
    spec = {"kind": "unit_invariance", "collection": "my meshes"} | TINY | seeds(0)
    assert "orientation" in failed(start_run(spec, tmp_path / "out", home=served.home))

    spec["collection"] = {"path": "my meshes", "orientation": {"up": "+Z", "front": "-Y"}}
    run = start_run(spec, tmp_path / "plain", home=served.home)
    read_until(run, "Ignored files (1): README.txt")
    succeeded(run)
    spec["stimuli"] = {"background": {"photograph": "grain.png"}}
    succeeded(start_run(spec, tmp_path / "grain", home=served.home))
    plain, grainy = (rows_in(tmp_path / out, "selective_counts") for out in ("plain", "grain"))
    assert plain != grainy


def test_errors_are_one_line_and_exit_1(served, tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "home"
    assert "relu6" in failed(start_run(SMALL_STUDY | {"layers": ["relu6"]}, out, home=served.home))
    assert "API key" in failed(start_run(SMALL_STUDY, out, url=served.url, api_key="wrong"))
    assert "INVARLAB_THREADS" in failed(start_run(SMALL_STUDY, out, home=elsewhere, threads=0))
    port = served.url.rpartition(":")[2]
    assert f"Port {port} cannot be used" in failed(start("serve", "--port", port, home=elsewhere))
    assert "already runs" in failed(start("serve", "--port", 0, home=served.home, api_key="other"))
    assert "INVARLAB_URL" in failed(start_run(SMALL_STUDY, out, url="http://127.0.0.1:80a"))
    assert "s3cret" not in failed(start_run(SMALL_STUDY, out, url=served.url, api_key="“s3cret”"))
    joining = start_run(SMALL_STUDY | {"layers": ["x"]}, out, home=served.home, max_images=5)
    assert "ignores your INVARLAB_MAX_IMAGES" in failed(joining)
    assert "absent.yaml" in failed(start("run", tmp_path / "absent.yaml", "--out", out))
    assert processes_of(elsewhere) == []


@pytest.fixture
def mirror(tmp_path):
    """The URL and hash of a small archive laid out like ModelNet10, with too few bathtubs."""
    files = {"ModelNet10/README.txt": "", "ModelNet10/.DS_Store": ""}
    for size, name in enumerate(MODELNET10.split(), 1):
        for n in range(1, 3 if name == "bathtub" else 6):
            folder = f"ModelNet10/{name}/{'train' if n < 5 else 'test'}"
            files[f"{folder}/{name}_{n:04}.off"] = box(size, n, 4)
            files[f"__MACOSX/{folder}/._{name}_{n:04}.off"] = "\0\5\26\7"
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "m.zip").write_bytes(archive := zipped(files))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/m.zip", hashlib.sha256(archive).hexdigest()
        server.shutdown()


def test_fetch_verifies_and_imports_and_a_study_leaves_the_bathtubs_out(served, mirror, tmp_path):
    url, sha256 = mirror
    fetch = partial(start, "data", "fetch", "modelnet10", "--to", tmp_path / "d", home=served.home)
    assert f"its SHA-256 is {sha256}, not 9d867943" in failed(fetch("--url", url))
    assert "404" in failed(fetch("--url", url + "x"))
    assert list((tmp_path / "d").iterdir()) == []
    collection = succeeded(fetch("--url", url, "--sha256", sha256)).strip()
    assert succeeded(fetch("--url", url + "x", "--sha256", sha256)).strip() == collection

    spec, out = (
        {"kind": "unit_invariance", "collection": collection} | TINY | seeds(0),
        tmp_path / "o",
    )
    succeeded(start_run(spec, out, home=served.home))
    resolved = json.loads((out / "summary.json").read_text())["resolved_spec"]
    assert resolved["classes"] == MODELNET10.split()[1:]
    with_bathtubs = spec | {"classes": ["bathtub", "bed"]}
    assert "'bathtub' has 2" in failed(start_run(with_bathtubs, out, home=served.home))
