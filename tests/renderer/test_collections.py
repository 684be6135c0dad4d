import hashlib
import io
import json
import stat
import threading
import unicodedata
import zipfile

import numpy as np
import pytest
import trimesh

from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.store import upload_key
from invarlab_renderer.collections import packs
from invarlab_renderer.collections.importing import import_collection
from invarlab_renderer.collections.stored import StoredCollection

PREFIX = "collections/one"
UPRIGHT = {"up": "+Y", "front": "+Z"}


def wedge(length):
    """A tetrahedron with edges of `length` along X, 2 along Y and 1 along Z."""
    return f"OFF\n4 4 0\n0 0 0\n{length} 0 0\n0 2 0\n0 0 1\n3 0 1 2\n3 0 1 3\n3 0 2 3\n3 1 2 3\n"


CLEAN = {"café/a 2.off": wedge(3), "café/a 10.off": wedge(4), "car/b.off": wedge(5)}


def zipped(files, method=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def start(store, files, limits=None, **options):
    data = files if isinstance(files, bytes) else zipped(files)
    upload = hashlib.sha256(data).hexdigest()
    store.put(upload_key(upload), data)
    spec = CollectionSpec(upload=upload, **{"orientation": UPRIGHT, **options})
    return import_collection(spec, store, PREFIX, Settings(**limits or {}))


def run(store, files, limits=None, **options):
    work = start(store, files, limits, **options)
    try:
        while True:
            done, total = next(work)
            assert 0 <= done <= total
    except StopIteration as finished:
        return finished.value


def refusal(store, files, limits=None, **options):
    with pytest.raises(InputError) as caught:
        run(store, files, limits, **options)
    assert store.sizes(PREFIX) == {}
    return str(caught.value)


def counts(summary):
    return {each.name: each.n_identities for each in summary.classes}


def facing(summary):
    return {each.name: each.orientation.up + each.orientation.front for each in summary.classes}


def renamed(rename):
    splits = ("train", "test", "train")
    return {
        rename(*name.split("/"), split): data
        for (name, data), split in zip(CLEAN.items(), splits, strict=True)
    }


LAYOUTS = {
    "wrapped twice": renamed(lambda kind, name, _: f"my data/v2/{kind}/{name}"),
    "wrapped in test": renamed(lambda kind, name, _: f"test/{kind}/{name}"),
    "split below": renamed(lambda kind, name, split: f"all/{kind}/{split}/{name}"),
    "split above": renamed(lambda kind, name, split: f"all/{split.title()}/{kind}/{name}"),
    "windows": renamed(lambda kind, name, _: f"all\\{kind}\\{name[:-3]}OFF") | {"all\\": ""},
    "macos": renamed(lambda kind, name, _: unicodedata.normalize("NFD", f"./{kind}/{name}")),
    "reversed": dict(reversed(CLEAN.items())),
    "deflated": zipped(CLEAN, zipfile.ZIP_DEFLATED),
    "macOS names": zipped(
        renamed(lambda kind, name, _: f"{kind.replace('é', '??')}/{name}")
    ).replace(b"caf??", "café".encode()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_collection(store, layout):
    summary = run(store, LAYOUTS[layout])
    assert counts(summary) == {"café": 2, "car": 1}
    assert summary == run(store, CLEAN)


def test_a_name_in_a_code_page_is_refused_rather_than_garbled(store):
    archive = LAYOUTS["macOS names"].replace("café".encode(), "cafés".encode("cp850"))
    with pytest.raises(InputError, match=r"caf.s/.* is not UTF-8"):
        run(store, archive)


def test_clutter_is_listed_and_changes_nothing(store):
    clutter = [".DS_Store", "README.md", "__MACOSX/car/._b.off", "car/._b.off", "car/b.blend"]
    clutter += ["car/b.mtl", "car/maps/wood.png", "car/.backup/b.off"]
    summary = run(store, CLEAN | dict.fromkeys(clutter, "x") | {"empty/": ""})
    assert sorted(summary.ignored) == sorted(clutter)
    assert summary.fingerprint == run(store, CLEAN).fingerprint


def test_the_fingerprint_follows_names_geometry_and_orientation(store):
    summaries = [
        run(store, CLEAN),
        run(store, CLEAN | {"car/b.off": wedge(5.001)}),
        run(store, renamed(lambda kind, name, _: f"{kind}s/{name}")),
        run(store, renamed(lambda kind, name, _: f"{kind}/x{name}")),
        run(store, CLEAN, class_orientations={"car": {"up": "+Y", "front": "-Z"}}),
    ]
    assert len({summary.fingerprint for summary in summaries}) == len(summaries)
    assert run(store, CLEAN, {"threads": 1}, name="other").fingerprint == summaries[0].fingerprint


def test_each_identity_reads_back_its_own_mesh_in_natural_order(store, monkeypatch):
    monkeypatch.setattr(packs, "_PACK_BYTES", 500)
    names = ["car_2", "car_10", "car_22.5", "car_22.7", *(f"car_{n}" for n in range(100, 400))]
    files = {
        f"car/{'test' if i % 2 else 'train'}/{n}.off": wedge(i + 1) for i, n in enumerate(names)
    }
    run(store, dict(sorted(files.items())), {"threads": 3})
    collection = StoredCollection(store, PREFIX)
    assert collection.identities("car") == names
    sizes = np.array([np.ptp(collection.mesh("car", name).vertices, axis=0) for name in names])
    np.testing.assert_allclose(sizes[:, 0] / sizes[:, 2], np.arange(len(names)) + 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["set/chair/a.off", "set/chair/b.off"], {"chair": 2}),
        (["chair/train/a.off", "chair/test/b.off", "chair/c.off"], {"chair": 3}),
        (["train/chair/a.off", "test/chair/b.off"], {"chair": 2}),
        (["car/a.off", "train/a.off"], {"car": 1, "train": 1}),
        (["car/test/a.off", "train/test/a.off", "train/train/b.off"], {"car": 1, "train": 2}),
    ],
)
def test_classes_are_found(store, paths, expected):
    assert counts(run(store, dict.fromkeys(paths, wedge(1)))) == expected


def test_equal_files_are_imported_and_reported(store):
    summary = run(store, CLEAN | {"car/c.off": wedge(3)})
    assert counts(summary)["car"] == 2
    assert summary.duplicates == [["café/a 2.off", "car/c.off"]]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("loose.off", ["folder of its class", "loose.off"]),
        ("car/red/c.off", ["folder of its class", "car/red/c.off"]),
        ("car/test/b.OBJ", ["one identity", "car/b.off and car/test/b.OBJ"]),
        ("car/a.FBX", ["cannot be read", "car/a.FBX"]),
        ("car/a.obj.gz", ["cannot be read", "car/a.obj.gz"]),
        ("car/../a.off", ["`..`", "car/../a.off"]),
        ("..\\a.txt", ["`..`"]),
        ("/car/a.off", ["absolute"]),
        ("C:\\car\\a.off", ["absolute"]),
    ],
)
def test_an_unclear_layout_is_refused(store, extra, expected):
    message = refusal(store, CLEAN | {extra: wedge(1)})
    assert all(part in message for part in expected), message
    assert "café" not in message


def test_bad_archives_are_refused(store):
    link = zipfile.ZipInfo("car/c.off")
    link.external_attr = stat.S_IFLNK << 16
    encrypted = bytearray(zipped(CLEAN))
    encrypted[encrypted.rindex(b"PK\x01\x02") + 8] |= 1
    assert "car/c.off: it is a link" in refusal(store, CLEAN | {link: "b.off"})
    assert "car/b.off: it is encrypted" in refusal(store, bytes(encrypted))
    assert "not a zip" in refusal(store, b"")
    assert "not a zip" in refusal(store, zipped(CLEAN)[:-30])
    assert "car/b.off: the zip is damaged" in refusal(
        store, zipped(CLEAN).replace(b"5 0 0", b"6 0 0")
    )
    assert "Deflate" in refusal(store, zipped(CLEAN, zipfile.ZIP_BZIP2))
    assert "no meshes" in refusal(store, {"car/a.mtl": ""})


def test_a_damaged_directory_loses_no_mesh(store):
    data = zipped(CLEAN)
    assert "damaged" in refusal(store, b"b.oxf".join(data.rsplit(b"b.off", 1)))
    swallowing = bytearray(data)
    swallowing[data.index(b"PK\x01\x02") + 33] = 1  # the first entry's comment covers the others
    assert "damaged" in refusal(store, bytes(swallowing))


def test_all_bad_meshes_are_named_and_the_good_ones_removed(store, monkeypatch):
    monkeypatch.setattr(packs, "_PACK_BYTES", 1)
    message = refusal(store, CLEAN | {"car/x.off": wedge("nan"), "car/y.off": wedge(1)[:-8]})
    assert "2 of 5" in message
    assert "car/x.off: line 4" in message
    assert "car/y.off: it is truncated" in message


@pytest.mark.parametrize(
    ("limit", "needed"),
    [
        ("max_files", 3),
        ("max_faces", 4),
        ("max_mesh_bytes", len(wedge(1))),
        ("max_unpacked_bytes", 3 * len(wedge(1))),
    ],
)
def test_limits_name_their_setting(store, limit, needed):
    assert f"INVARLAB_{limit.upper()}" in refusal(store, CLEAN, {limit: needed - 1})
    assert counts(run(store, CLEAN, {limit: needed})) == {"café": 2, "car": 1}


def test_a_huge_directory_is_refused_before_it_is_loaded(store, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    data = zipped(CLEAN)
    monkeypatch.delattr(zipfile, "ZipFile")
    assert "holds 3 files" in refusal(store, data, {"max_files": 2})


def test_closing_stops_the_work_and_leaves_nothing(store, monkeypatch):
    monkeypatch.setattr(packs, "_PACK_BYTES", 1)
    work = start(store, {f"car/{n}.off": wedge(n) for n in range(1, 200)})
    next(done for done, _ in work if done)
    assert store.sizes(PREFIX)
    work.close()
    assert store.sizes(PREFIX) == {}
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("import")]


MODELNET = {f"{name}/train/{name}_0001.off": wedge(3) for name in ("bathtub", "chair", "sofa")}


def test_modelnet10_needs_no_orientation(store):
    summary = run(store, MODELNET, orientation=None)
    assert summary.source == "modelnet10"
    assert facing(summary) == {"bathtub": "+Z-X", "chair": "+Z-Y", "sofa": "+Z-X"}
    width, height, depth = np.ptp(
        StoredCollection(store, PREFIX).mesh("sofa", "sofa_0001").vertices, axis=0
    )
    assert (width / height, depth / height) == pytest.approx((2, 3))


def test_the_users_word_comes_first(store):
    files = MODELNET | {"box/a.glb": trimesh.creation.box().export(file_type="glb")}
    sofa = {"sofa": {"up": "-Z", "front": "+X"}}
    summary = run(store, files, orientation=None, class_orientations=sofa)
    assert summary.source == "upload"
    assert facing(summary) == {"bathtub": "+Z-X", "box": "+Y+Z", "chair": "+Z-Y", "sofa": "-Z+X"}
    summary = run(store, files, orientation={"up": "+X", "front": "+Y"}, class_orientations=sofa)
    assert facing(summary) == {"bathtub": "+X+Y", "box": "+X+Y", "chair": "+X+Y", "sofa": "-Z+X"}


@pytest.mark.parametrize(
    "files",
    [
        {"chair/office.off": wedge(1), "desk/office.off": wedge(1)},
        MODELNET | {"chair/train/mine.off": wedge(1)},
        MODELNET | {"airplane/train/airplane_0001.off": wedge(1)},
        {f"ModelNet40/{name}": data for name, data in MODELNET.items()},
    ],
)
def test_orientation_is_never_guessed(store, files):
    message = refusal(store, files, orientation=None)
    assert "chair" in message
    assert "orientation: {up:" in message


def test_an_orientation_for_no_class_is_refused(store):
    assert "'cars'" in refusal(store, CLEAN, class_orientations={"cars": UPRIGHT})


def test_the_stored_form_is_as_documented(store):
    place = {"pack": 7, "offset": 3, "n_vertices": 3, "n_faces": 1, "sha256": ""}
    index = {"format": 1, "classes": {"a": {"b": place}}}
    data = np.eye(3, dtype="<f4").tobytes() + np.array([2, 0, 1], "<i4").tobytes()
    store.put(f"{PREFIX}/meshes-7.bin", b"..." + data)
    store.put(f"{PREFIX}/index.json", json.dumps(index).encode())
    mesh = StoredCollection(store, PREFIX).mesh("a", "b")
    np.testing.assert_array_equal(mesh.vertices, np.eye(3))
    np.testing.assert_array_equal(mesh.faces, [[2, 0, 1]])
    store.put(f"{PREFIX}/index.json", json.dumps(index | {"format": 2}).encode())
    with pytest.raises(ValueError, match="format 2"):
        StoredCollection(store, PREFIX)


def test_untouched_modelnet_files(store, real_data):
    root = real_data / "modelnet10" / "originals"
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.off")}
    summary = run(store, files, orientation=None)
    assert summary.source == "modelnet10"
    assert summary.duplicates == [["dresser/dresser_0231.off", "night_stand/night_stand_0193.off"]]
    collection = StoredCollection(store, PREFIX)

    # This bed has unused vertices far outside it.
    original = trimesh.load_mesh(root / "bed" / "bed_0173.off", process=False)
    size = np.ptp(original.triangles.reshape(-1, 3), axis=0)[[0, 2, 1]]
    posed = collection.mesh("bed", "bed_0173").vertices
    np.testing.assert_allclose(np.ptp(posed, axis=0), 2 * size / np.linalg.norm(size), rtol=1e-6)

    for identity in collection.identities("chair"):
        points = collection.mesh("chair", identity).vertices
        backrest = points[points[:, 1] > 0.8 * points[:, 1].max()]
        assert backrest[:, 2].mean() < 0
