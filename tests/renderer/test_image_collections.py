import io
import unicodedata

import numpy as np
import openpyxl
import pytest

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import check_image_set, check_stimulus_set
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_renderer.collections import packs


def images(*names):
    """Each is flat, at the level of its place in the list."""
    return {name: np.full((4, 4), level, np.uint8) for level, name in enumerate(names)}


def counts(summary):
    return {each.name: each.n_identities for each in summary.classes}


FILES = images("café/img2.png", "café/img10.png", "car/car_22.5.png", "car/car_22.7.png")
ROWS = [
    ["file", "class", "identity", "level", "subject", "size cm"],
    ["café/img2.png", "=1+1", "cup", "0", "007", "1.5"],
    ["café/img10.png", "=1+1", "cup", "45", "008", "2"],
    ["car/car_22.5.png", "<b>", "van", "22.5", "007", ""],
    ["car/car_22.7.png", "<b>", "bus", "45", "010", "300"],
]


def table(rows, delimiter=",", newline="\n"):
    return newline.join(delimiter.join(row) for row in rows) + newline


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for row in book.active.iter_rows():
        for cell in row:
            if cell.row > 1 and cell.column in (4, 6):
                cell.value = float(cell.value) if cell.value else None
            else:
                cell.data_type = "s"
    book.save(file)
    return file.getvalue()


def test_names_come_from_paths_in_natural_order(lab):
    summary = lab.bring(dict(reversed(FILES.items())))
    assert (summary.content, summary.n_images, summary.columns) == ("images", 4, [])
    shown = lab.show(size=8)
    assert shown.manifest[1] == {
        "id": "café/img10",
        "class": "café",
        "identity": "img10",
        "file": "café/img10.png",
    }
    assert shown.column("identity") == ["img2", "img10", "car_22.5", "car_22.7"]
    assert [pixels.max() for pixels in shown.pixels.values()] == [0, 1, 2, 3]


@pytest.mark.parametrize("files", [FILES, images("a.png", "b.png")], ids=["classes", "flat"])
def test_wrapping_and_clutter_change_nothing(lab, files):
    clutter = ["README.md", "x/.DS_Store", "__MACOSX/x/._a.png", "x/Thumbs.db"]
    wrapped = {unicodedata.normalize("NFD", f"x/v 2/{name}"): data for name, data in files.items()}
    summary = lab.bring(wrapped | dict.fromkeys(clutter, "x"))
    assert sorted(summary.ignored) == sorted(clutter)
    assert summary.model_copy(update={"ignored": []}) == lab.bring(files)


@pytest.mark.parametrize(
    ("paths", "classes", "identities"),
    [
        (["a.png", "b.png"], ["unlabelled"] * 2, ["a", "b"]),
        (["train/cat/a.png", "val/dog/b.png"], ["cat", "dog"], ["a", "b"]),
        (["cat/big/a.png", "cat/b.png", "dog/c.png"], ["cat", "cat", "dog"], ["b", "a", "c"]),
        (["a/1.png", "a/2.png", "b/1.png"], ["a", "a", "b"], ["a/1", "a/2", "b/1"]),
        (["test/1.png", "train/1.png"], ["unlabelled"] * 2, ["test/1", "train/1"]),
    ],
)
def test_classes_and_identities_are_found(lab, paths, classes, identities):
    lab.bring(images(*paths))
    shown = lab.show(size=8)
    assert (shown.column("class"), shown.column("identity")) == (classes, identities)


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ("loose.png", "beside those folders"),
        ("café/img2.JPG", "share an id"),
        ("car/phone.HEIC", "cannot be read"),
        ("car/model.fbx", "cannot be read"),
        ("manifest.xls", "save it as manifest.csv"),
    ],
)
def test_an_unclear_upload_is_refused(lab, extra, expected):
    message = lab.refusal(FILES | images(extra))
    assert expected in message
    assert extra in message


def test_equal_files_are_reported_and_stored_once(lab):
    noise = lab.saved(np.random.default_rng(0).integers(256, size=(99, 99), dtype="u1"))
    summary = lab.bring({"a/x.png": noise, "b/y.png": noise})
    assert (summary.n_images, summary.duplicates) == (2, [["a/x.png", "b/y.png"]])
    assert sum(lab.store.sizes(lab.prefix).values()) < 1.1 * len(noise)


def test_each_id_keeps_its_pixels_across_packs_and_shards(lab, monkeypatch):
    monkeypatch.setattr(packs, "_PACK_BYTES", 3000)
    lab.bring({f"{n}.png": np.uint8([[[n // 256, n % 256, 0]]]) for n in range(300)})
    shown = lab.show(size=8, threads=3).pixels
    assert list(shown) == list(map(str, range(300)))
    assert [pixels[0, 0] @ [256, 1, 0] for pixels in shown.values()] == list(range(300))


def test_the_fingerprint_follows_names_pixels_and_labels(lab):
    changed = [*ROWS[:-1], [*ROWS[-1][:-1], "301"]]
    uploads = [
        FILES,
        FILES | {"café/img2.png": np.eye(4, dtype=np.uint8)},
        {name.replace("img", "pic"): data for name, data in FILES.items()},
        FILES | {"manifest.csv": table(ROWS)},
        FILES | {"manifest.csv": table(changed)},
    ]
    assert len({lab.bring(files).fingerprint for files in uploads}) == len(uploads)


def test_a_manifest_labels_the_images(lab):
    summary = lab.bring(FILES | {"manifest.csv": table(ROWS)})
    assert (summary.columns, summary.ignored) == (ROWS[0], [])
    assert counts(summary) == {"<b>": 2, "=1+1": 1}
    shown = lab.show(size=8)
    assert shown.column("identity") == ["cup", "cup", "van", "bus"]
    assert shown.column("level") == [0, 45, 22.5, 45]
    assert shown.column("subject") == ["007", "008", "007", "010"]
    assert shown.column("size cm") == [1.5, 2, None, 300]


def with_files(change):
    return table([ROWS[0], *([change(row[0]), *row[1:]] for row in ROWS[1:])])


SAVED = {
    "reversed": table([ROWS[0], *ROWS[:0:-1]]),
    "windows": "\ufeff" + table([[f" {c.title()} " for c in ROWS[0]], *ROWS[1:]], newline="\r\n"),
    "decimal commas": table([[r[0], *(c.replace(".", ",") for c in r[1:])] for r in ROWS], ";"),
    "titled": "Stimuli\n\n" + table(ROWS).replace(",45,", ",45.0,") + ",,,,,\n",
    "bare names": with_files(lambda path: path.split("/")[1]),
    "no suffixes": with_files(lambda path: path.removesuffix(".png")),
    "backslashes": with_files(lambda path: ".\\" + path.replace("/", "\\")),
    "blank id": table([[*row, "id" if row is ROWS[0] else ""] for row in ROWS]),
    "tsv": table(ROWS, "\t"),
    "xlsx": workbook(ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_reads_alike_however_it_was_saved(lab, form):
    name = f"Manifest.{form}" if form in ("tsv", "xlsx") else "manifest.csv"
    assert lab.bring(FILES | {name: SAVED[form]}) == lab.bring(
        FILES | {"manifest.csv": table(ROWS)}
    )


def test_a_manifest_gives_ids_and_may_repeat_a_file(lab):
    text = "file,id,class,identity\nb.png,t10,dog,1\na.png,t9,cat,1\nb.png,t2,dog,1\n"
    summary = lab.bring(images("a.png", "b.png") | {"manifest.csv": text})
    assert (summary.n_images, summary.duplicates) == (3, [])
    shown = lab.show(size=8)
    assert [(name, p.max()) for name, p in shown.pixels.items()] == [
        ("t2", 1),
        ("t9", 0),
        ("t10", 1),
    ]
    assert shown.column("identity") == ["dog/1", "cat/1", "dog/1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file\na/1.png\nb/2.png\n", ["line 3: 'b/2.png' is not among", "b/1.png has no row"]),
        ("file\n1.png\n", ["fits a/1.png and b/1.png"]),
        ("file,id\na/1.png,x\nb/1.png,x\n", ["share an id", "'x'"]),
        ("file,class\na/1.png,x\nb/1.png,\n", ["`class`", "line 3"]),
        ("name\na/1.png\n", ["manifest.csv", "`file`"]),
    ],
)
def test_a_faulty_manifest_is_refused(lab, text, expected):
    message = lab.refusal(images("a/1.png", "b/1.png") | {"manifest.csv": text})
    assert all(part in message for part in expected), message


def test_two_manifests_are_refused(lab):
    both = {"manifest.csv": table(ROWS), "manifest.xlsx": workbook(ROWS)}
    assert "one manifest" in lab.refusal(FILES | both)


def test_designs_that_cannot_work_are_refused(lab):
    assert "no orientation" in lab.refusal(FILES, orientation={"up": "+Y", "front": "+Z"})
    summary = lab.bring(FILES | {"manifest.csv": table(ROWS)})
    views = StimulusDesign(classes=["<b>"], n_identities=1, levels=[0])
    with pytest.raises(InputError, match="needs meshes"):
        check_stimulus_set(views, summary, Limits())
    with pytest.raises(InputError, match="INVARLAB_MAX_IMAGES"):
        check_image_set(AsTheyAre(), summary, Limits(max_images=3))
    with pytest.raises(InputError, match="`light` needs meshes"):
        lab.show(transform={"light": [0, 90]})
    with pytest.raises(InputError, match="one image per identity"):
        lab.show(transform={"rotation": [0, 90]})
