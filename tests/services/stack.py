"""What the tests of real processes share."""

import csv
import io
import json
import os
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime

import pandas as pd
import psutil

SMALL_STUDY = {
    "kind": "unit_invariance",
    "collection": "builtin:furniture",
    "classes": ["chair", "monitor", "sofa", "toilet"],
    "targets": ["toilet", "sofa"],
    "models": [{"name": "alexnet_caffe", "seeds": [0, 1]}],
    "selectivity": {"identities": 20, "alpha": 0.01},
    "unit_types": {"identities": 6},
    "effective_range": {"step": 45, "held_out_identities": 6},
}
TINY = {"analyses": ["selectivity"], "selectivity": {"identities": 5, "alpha": 0.05}}


def seeds(*numbers):
    return {"models": [{"name": "alexnet_caffe", "seeds": list(numbers)}]}


def clean_environment(**settings):
    settings = {"offline": 1} | settings
    ours = {f"INVARLAB_{name.upper()}": str(value) for name, value in settings.items()}
    return {k: v for k, v in os.environ.items() if not k.startswith(("INVARLAB_", "AWS_"))} | ours


def start(*arguments, **settings):
    return subprocess.Popen(
        [sys.executable, "-m", "invarlab", *map(str, arguments)],
        env=clean_environment(**settings),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
    )


def start_run(spec, out, **settings):
    path = out.with_suffix(".json")
    path.write_text(json.dumps(spec))
    return start("run", path, "--out", out, **settings)


def succeeded(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output


def failed(process):
    _, errors = process.communicate()
    assert process.returncode == 1, errors
    assert "Traceback" not in errors
    return errors


def tables_in(out):
    return {path.stem: path.read_text() for path in (out / "tables").glob("*.csv")}


def table(out, name):
    return pd.read_csv(out / "tables" / f"{name}.csv")


def rows_in(out, name):
    return list(csv.DictReader(io.StringIO(tables_in(out)[name])))


def eventually(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(pause)
    return found


def processes_of(home):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("INVARLAB_HOME") == str(home):
                found.append(process)
    return found


@contextmanager
def worker_paused(home):
    """Meanwhile no job of that stack can end, however quick it is."""
    main = next(each for each in processes_of(home) if "invarlab_analysis" in each.cmdline())
    processes = [main, *main.children()]
    try:
        with ExitStack() as locks:
            # So that it has neither while it stands still.
            for path in (home / "invarlab.db", home / "invarlab.run" / "broker.db"):
                locks.enter_context(closing(sqlite3.connect(path, 60))).execute("BEGIN IMMEDIATE")
            for process in processes:
                process.suspend()
            eventually(lambda: all(each.status() == psutil.STATUS_STOPPED for each in processes))
        yield
    finally:
        for process in processes:
            process.resume()


def began_after(step, job):
    return datetime.fromisoformat(step["started_at"]) >= datetime.fromisoformat(job["created_at"])


def box(width, depth, height):
    corners = [(x, y, z) for x in (0, width) for y in (0, depth) for z in (0, height)]
    quads = ["0 1 3 2", "4 6 7 5", "0 4 5 1", "2 3 7 6", "0 2 6 4", "1 5 7 3"]
    lines = ["OFF", "8 6 0", *(f"{x} {y} {z}" for x, y, z in corners), *(f"4 {q}" for q in quads)]
    return "\n".join(lines) + "\n"


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()
