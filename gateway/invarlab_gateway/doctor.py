"""Tries each part of the installation, for `invarlab doctor`."""

import math
import shutil
import struct
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from invarlab_core.db.database import now
from invarlab_core.db.schema import new_id
from invarlab_core.errors import InputError, UnavailableError
from invarlab_core.jobs.reconciler import offered_slots
from invarlab_core.scratch import scratch_root
from invarlab_core.settings import GIB
from invarlab_core.specs.models import ModelSpec, Preprocessing
from invarlab_gateway import problems
from invarlab_gateway.context import Authenticated, Caller, bearer
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import DEADLINE_SECONDS, calling_features, model_message
from invarlab_proto.rpc import CallFailedError

MIN_FREE_BYTES = GIB
_SIDE = 32
_SMALL_NETWORK = ModelSpec(
    name="shufflenet_v2_x0_5", weights="random", preprocessing=Preprocessing(size=_SIDE)
)

router = APIRouter(dependencies=[Depends(bearer)], responses={"default": problems.DOCUMENTATION})


class Check(BaseModel):
    name: str
    ok: bool
    detail: str


class Diagnosis(BaseModel):
    ok: bool
    version: str
    checks: list[Check]


@router.get("/v1/doctor")
def diagnose(request: Request, caller: Authenticated) -> Diagnosis:
    """Runs a small network, writes to the database and the store, and asks the other parts."""
    away = request.app.state.readiness.missing()
    kind_of_broker = "SQLite" if caller.settings.broker_url.startswith("sqla+") else "Redis"
    trials: dict[str, tuple[str | None, Callable[[], str]]] = {
        "device": ("features", partial(_device, caller)),
        "back end": ("features", partial(_backend, caller)),
        "renderer": ("renderer", lambda: "It answers."),
        "workers": ("database", partial(_workers, caller)),
        "database": ("database", partial(_database, caller)),
        "broker": ("broker", lambda: f"{kind_of_broker} answers."),
        "store": ("store", partial(_store, caller)),
        "disk": (None, partial(_disk, caller)),
    }

    def check(name: str) -> Check:
        needed, trial = trials[name]
        if needed in away:
            part = "feature service" if needed == "features" else needed
            return Check(name=name, ok=False, detail=f"The {part} does not answer.")
        try:
            return Check(name=name, ok=True, detail=trial())
        except (UnavailableError, CallFailedError, InputError) as error:
            return Check(name=name, ok=False, detail=str(error))
        except OSError as error:
            return Check(name=name, ok=False, detail=f"{error.strerror}.")

    with ThreadPoolExecutor(len(trials)) as pool:
        checks = list(pool.map(check, trials))
    return Diagnosis(ok=all(each.ok for each in checks), version=request.app.version, checks=checks)


def _network(caller: Caller) -> features_pb2.DescribeModelRequest:
    model = model_message(_SMALL_NETWORK)
    return features_pb2.DescribeModelRequest(project=caller.project, model=model, layers=["fc"])


def _runtime(caller: Caller) -> features_pb2.Runtime:
    with calling_features(caller.settings, wait_seconds=5) as (features, options):
        return features.DescribeModel(_network(caller), timeout=DEADLINE_SECONDS, **options).runtime


def _device(caller: Caller) -> str:
    runtime = _runtime(caller)
    return f"{runtime.device} ({runtime.device_name})"


def _backend(caller: Caller) -> str:
    pixels = bytes(place % 251 for place in range(_SIDE * _SIDE))
    asked = features_pb2.ExtractRequest(
        network=_network(caller),
        readouts=[features_pb2.Readout(layer="fc")],
        images=[features_pb2.Image(id="trial", height=_SIDE, width=_SIDE, pixels=pixels)],
    )
    with calling_features(caller.settings, wait_seconds=5) as (features, options):
        answers = features.Extract(iter([asked]), timeout=DEADLINE_SECONDS, **options)
        data = b"".join(answer.chunk for answer in answers)
    responses = {value for (value,) in struct.iter_unpack("<f", data)}
    library = _runtime(caller).library_version
    if len(responses) < 2 or not all(map(math.isfinite, responses)):
        raise UnavailableError(f"{library} ran a network, whose responses make no sense.")
    return f"{library} ran a network."


def _workers(caller: Caller) -> str:
    with caller.database.read() as session:
        slots = offered_slots(session, caller.settings)
    if not slots:
        raise UnavailableError("No worker takes steps, so studies would wait.")
    return f"{len(slots)}, with {sum(slots)} slots."


def _database(caller: Caller) -> str:
    with caller.database.write() as session:
        now(session)
    is_sqlite = caller.database.engine.name == "sqlite"
    return f"{'SQLite' if is_sqlite else 'PostgreSQL'} takes writes."


def _store(caller: Caller) -> str:
    key, data = f"doctor/{new_id()}", new_id().encode()
    caller.store.put(key, data)
    try:
        if caller.store.get(key) != data:
            raise UnavailableError("The store gave back other bytes than were written.")
    finally:
        caller.store.delete(key)
    kind = "bucket" if caller.settings.store_url.startswith("s3://") else "folder"
    return f"The {kind} was written to and read."


def _disk(caller: Caller) -> str:
    folders = {"scratch": scratch_root(caller.settings.scratch)}
    if (store := urlsplit(caller.settings.store_url)).scheme == "file":
        folders["the store"] = Path(url2pathname(store.path))
    free = {name: shutil.disk_usage(folder).free for name, folder in folders.items()}
    words = ", ".join(f"{count / 1e9:,.1f} GB free for {name}" for name, count in free.items())
    if min(free.values()) < MIN_FREE_BYTES:
        raise UnavailableError(f"Only {words}.")
    return f"{words}."
