import signal
from types import SimpleNamespace

import httpx
import pytest

from invarlab.client import Client
from tests.services.stack import SMALL_STUDY, processes_of, start, start_run, succeeded


@pytest.fixture(scope="package")
def served(tmp_path_factory):
    """`invarlab serve`, for all the tests that need no stack of their own."""
    home = tmp_path_factory.mktemp("home") / "é ?%41 #"
    process = start("serve", "--port", 0, home=home, max_upload_bytes=150_000_000)
    line = process.stdout.readline()
    assert "is ready at" in line, process.communicate()
    url, key = line.split()[4], (home / "api_key").read_text().strip()
    headers = {"Authorization": f"Bearer {key}"}
    with (
        httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as http,
        Client(url, key) as client,
    ):
        yield SimpleNamespace(home=home, url=url, key=key, http=http, client=client)
    process.send_signal(signal.SIGINT)
    succeeded(process)
    assert processes_of(home) == []


@pytest.fixture(scope="package")
def small_study(served, tmp_path_factory):
    """The output folder of SMALL_STUDY, run against the server's URL."""
    out = tmp_path_factory.mktemp("small") / "out"
    succeeded(start_run(SMALL_STUDY, out, url=served.url, api_key=served.key))
    return out
