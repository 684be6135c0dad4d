"""Inputs past the default limits, sent to services that have little memory and time to spare."""

import io
import json
import resource
import stat
import struct
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.operations.deployment import COLLECTION, SHAPES, STUDY
from tests.services.stack import box, eventually, seeds, zipped

SPARE_BYTES = {"gateway": 150 << 20, "renderer": 500 << 20}
SPARE_SECONDS = 15
CUBE = box(1, 1, 1)


@pytest.fixture
def capped(deployed):
    """The kernel refuses them more memory, and ends them after more processor time."""
    before = {}
    for name, spare_bytes in SPARE_BYTES.items():
        process = psutil.Process(deployed.processes[name].pid)
        for kind, cap in (
            (resource.RLIMIT_DATA, process.memory_info().data + spare_bytes),
            (resource.RLIMIT_CPU, int(sum(process.cpu_times()[:2])) + SPARE_SECONDS),
        ):
            _, hard = before[process, kind] = process.rlimit(kind)
            process.rlimit(kind, (cap, hard))
    yield
    for (process, kind), limits in before.items():
        process.rlimit(kind, limits)


def zip_of_zeros(n_entries, declared_size):
    """Each entry unpacks to 1 GiB, whatever it declares."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    stream, data = block * 1024 + packer.flush(), io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for n in range(n_entries):
            archive.writestr(info := zipfile.ZipInfo(f"a/{n}.off"), stream if n == 0 else b"")
            info.compress_type, info.file_size = zipfile.ZIP_DEFLATED, declared_size
    return data.getvalue()


def zip_declaring(n_entries):
    plain = zipped({"a/0.off": CUBE})
    end = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, n_entries, n_entries, 0, 0)
    return plain[:-22] + end + struct.pack("<4sIQI", b"PK\6\7", 0, len(plain) - 22, 1) + plain[-22:]


def link_to(path):
    info = zipfile.ZipInfo("a/link.off")
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({info: str(path)})


def glb_with_buffer_at(path):
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 36}],
        "buffers": [{"uri": str(path), "byteLength": 36}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON")
    return zipped({"a/outside.glb": header + text})


def png_of(side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + zlib.crc32(content).to_bytes(4)

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(side)))


ARCHIVES = {
    "unpacked size": (lambda _: zip_of_zeros(33, 1 << 30), "INVARLAB_MAX_UNPACKED_BYTES"),
    "mesh size": (lambda _: zip_of_zeros(1, (1 << 30) + 1), "INVARLAB_MAX_MESH_BYTES"),
    "a size that lies": (lambda _: zip_of_zeros(1, 100), "a/0.off: the zip is damaged"),
    "file count": (lambda _: zip_declaring(50_000_000), "INVARLAB_MAX_FILES"),
    "faces": (lambda _: zipped({"a/0.off": "OFF\n8 2000000000 0\n"}), "INVARLAB_MAX_FACES"),
    "pixels": (lambda _: zipped({"a/0.png": png_of(60_000)}), "INVARLAB_MAX_PIXELS"),
    "dots": (lambda _: zipped({"../a/0.off": CUBE}), "contains `..`"),
    "absolute path": (lambda outside: zipped({f"{outside}.off": CUBE}), "absolute"),
    "link": (link_to, "it is a link"),
    "outside buffer": (glb_with_buffer_at, "a/outside.glb"),
}


@pytest.mark.parametrize("case", ARCHIVES)
def test_an_archive_is_refused_with_its_cause(capped, deployed, member, case, tmp_path):
    make, cause = ARCHIVES[case]
    outside = tmp_path / "outside"
    outside.write_bytes(struct.pack("<9f", 0, 0, 0, 1, 0, 0, 0, 1, 0))
    upload = member.client.upload(io.BytesIO(make(outside)))
    spec = {"upload": upload} | ({} if case == "pixels" else COLLECTION)
    status = member.ended(member.client.submit("collections", spec)["id"], "collections", 0.05)
    assert cause in status["error"]["detail"]
    assert [each.attempt for each in deployed.steps(member)] == [1]
    assert list(tmp_path.iterdir()) == [outside]
    assert list((deployed.folder / "renderer").iterdir()) == []


def test_specs_that_would_explode_are_refused(capped, member):
    levels = (f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 10)}]\n" for n in range(12))
    collection = member.import_boxes()
    member.ended(collection, "collections")
    study = STUDY | {"collection": collection}
    many_views = {"collection": collection, "classes": list(SHAPES), "n_identities": 15}
    many_views["levels"] = [n / 200 for n in range(30_000)]
    for noun, body, cause in [
        ("studies", "l0: &l0 x\n" + "".join(levels), "100,000 values"),
        ("studies", "a: " + "[" * 100_000, "16 levels"),
        ("studies", " " * (1 << 20) + "{}", "INVARLAB_MAX_SPEC_BYTES"),
        ("studies", study | seeds(*range(1001)), "INVARLAB_MAX_NETWORKS"),
        ("stimulus-sets", many_views, "INVARLAB_MAX_IMAGES"),
    ]:
        refusal = member.http.post(noun, **{"json" if isinstance(body, dict) else "content": body})
        assert refusal.is_client_error
        assert cause in refusal.json()["detail"]
    deep = member.http.post(
        "studies", content="[" * 100_000, headers={"Content-Type": "application/json"}
    )
    assert deep.status_code == 422


def test_an_upload_larger_than_the_spare_memory_passes_through(capped, member):
    size = SPARE_BYTES["gateway"] + (32 << 20)
    upload = member.http.post("uploads", content=(bytes(1 << 20) for _ in range(size >> 20))).json()
    assert member.client.get("uploads")["items"] == [upload] == [upload | {"size": size}]
    member.http.delete(f"uploads/{upload['id']}")


def test_each_project_has_its_own_limits_on_uploads_and_on_queued_work(spare):
    spare.database.migrate()
    limits = {"max_upload_bytes": 50, "max_stored_upload_bytes": 100, "max_running_jobs": 3}
    spare.start("gateway", **limits)
    eventually(lambda: spare.probe("gateway", "healthz"))
    first, second = spare.member(), spare.member()
    first.client.get("uploads")

    def upload(member, n, size=40):
        return member.http.post("uploads", content=bytes([n] * size))

    def submit(member, n):
        return member.http.post("collections", json={"builtin": "furniture", "name": str(n)})

    assert "INVARLAB_MAX_UPLOAD_BYTES" in upload(first, 0, 51).text
    with ThreadPoolExecutor(6) as pool:
        uploads = list(pool.map(upload, [first] * 6, range(6)))
        jobs = list(pool.map(submit, [first] * 6, range(6)))
    for answers, expected, setting in (
        (uploads, [201] * 2 + [413] * 4, "INVARLAB_MAX_STORED_UPLOAD_BYTES"),
        (jobs, [202] * 3 + [429] * 3, "INVARLAB_MAX_RUNNING_JOBS"),
    ):
        assert sorted(answer.status_code for answer in answers) == expected
        assert all(setting in answer.text for answer in answers if answer.is_error)
    assert upload(second, 0).is_success
    assert submit(second, 0).is_success

    kept = [next(n for n, each in enumerate(both) if each.is_success) for both in (uploads, jobs)]
    assert upload(first, kept[0]).is_success
    assert submit(first, kept[1]).is_success
    for made in (uploads[kept[0]], jobs[kept[1]]):
        assert first.http.delete(spare.url + made.headers["location"]).status_code == 204
    assert upload(first, 9).is_success
    assert submit(first, 9).is_success
