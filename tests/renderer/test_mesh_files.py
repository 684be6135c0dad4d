import io
import itertools
import json
import re
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from invarlab_core.errors import InputError
from invarlab_core.specs.collection import Orientation
from invarlab_renderer.collections.formats import READERS
from invarlab_renderer.collections.formats.rows import scan_rows
from invarlab_renderer.collections.formats.surface import Surface
from invarlab_renderer.collections.orientations import CANONICAL
from invarlab_renderer.collections.posing import pose

# A lopsided pyramid: one quad and four triangles.
POINTS = np.array([(0, 0, 0), (4, 0, 0), (4, 0, 2), (0, 0, 2), (1, 3, 0.5)])
POLYGONS = [(0, 1, 2, 3), (0, 4, 1), (1, 4, 2), (2, 4, 3), (3, 4, 0)]
TRIANGLES = np.array([(0, 1, 2), (0, 2, 3), *POLYGONS[1:]])


def words(values):
    return " ".join(f"{value:g}" for value in values)


def body(points=POINTS, polygons=POLYGONS, after_vertex="", after_face=""):
    lines = [words(point) + after_vertex for point in points]
    lines += [words([len(polygon), *polygon]) + after_face for polygon in polygons]
    return "\n".join(lines) + "\n"


def ply_header(encoding, on_vertex="", on_face=""):
    return (
        f"ply\nformat {encoding} 1.0\ncomment TextureFile bois-é.png\nelement vertex 5\n"
        f"property float x\nproperty float y\nproperty float z\n{on_vertex}element face 5\n"
        f"property list uchar int vertex_indices\n{on_face}end_header\n"
    )


def binary_ply(order):
    encoding = {"<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header = ply_header(encoding, "property uchar red\n", "property list ushort float texcoord\n")
    rows = [struct.pack(f"{order}3fB", *point, 9) for point in POINTS]
    rows += [struct.pack(f"{order}B{len(p)}iH2f", len(p), *p, 2, 0.5, 1) for p in POLYGONS]
    return header.encode() + b"".join(rows)


def glb(edit=lambda document: None, points=POINTS, indices=TRIANGLES):
    chunk = points.astype("<f4").tobytes() + np.array(indices, "<u4").tobytes()
    document = {
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "indices": 1}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "count": len(points)},
            {"bufferView": 1, "componentType": 5125, "count": int(np.size(indices))},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": 12 * len(points)},
            {"buffer": 0, "byteOffset": 12 * len(points), "byteLength": 4 * int(np.size(indices))},
        ],
        "buffers": [{"byteLength": len(chunk)}],
    }
    edit(document)
    text = json.dumps(document).encode()
    head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(chunk), len(text), b"JSON")
    return head + text + struct.pack("<I4s", len(chunk), b"BIN") + chunk


OFF = "OFF\n5 5 0\n" + body()
OBJ_VERTICES = "".join(f"v {words(point)}\n" for point in POINTS)
OBJ = OBJ_VERTICES + "".join(f"f {words(np.add(polygon, 1))}\n" for polygon in POLYGONS)
PLY = ply_header("ascii") + body()
STL = trimesh.Trimesh(POINTS, TRIANGLES, process=False).export(file_type="stl_ascii")
BINARY_STL = trimesh.Trimesh(POINTS, TRIANGLES, process=False).export(file_type="stl")
TEXTS = {".off": OFF, ".obj": OBJ, ".ply": PLY, ".stl": STL}
BINARIES = {".ply": binary_ply("<"), ".stl": BINARY_STL, ".glb": glb()}


def read(suffix, data, max_faces=100_000):
    return READERS[suffix](data.encode() if isinstance(data, str) else data, max_faces)


def corners(surface):
    return surface.vertices[surface.faces]


def areas(triangles):
    edges = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2


SAVED_AS = {
    "plain": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "padded": lambda text: "  " + text.replace("\n", " \n  "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last line feed": str.rstrip,
}


@pytest.mark.parametrize("suffix", TEXTS)
@pytest.mark.parametrize("way", SAVED_AS)
def test_text_reads_the_same_however_it_was_saved(suffix, way):
    surface = read(suffix, SAVED_AS[way](TEXTS[suffix]))
    np.testing.assert_array_equal(corners(surface), POINTS[TRIANGLES])


DIALECTS = {
    "glued header": (".off", "OFF5 5 0\n" + body()),
    "no keyword or edges": (".off", "5 5\n" + body()),
    "comments": (".off", "# a\nOFF # b\n#c\n5 5 8 # d\n" + body(after_face="# 1 2\n# e")),
    "colours": (".off", "COFF\n5 5 0\n" + body(after_vertex=" 9 9 9 255", after_face=" 1 .5 0")),
    "unset normals": (".off", "NOFF\n5 5 0\n" + body(after_vertex=" nan nan nan")),
    "a line among faces": (".off", "OFF\n5 6 0\n" + body(polygons=[(0, 1), *POLYGONS])),
    "latin-1 comment": (".obj", ("# modèle\n" + OBJ).encode("latin-1")),
    "materials": (".obj", f"mtllib ../a.mtl\nvt 0 1\nvn 0 0 1\nusemtl v\ns off\n{OBJ}l 1 2\n"),
    "slashes": (".obj", OBJ.replace("f 1 2 3 4", "f 1/9 2//9 3/9/9 4")),
    "continued line": (".obj", "# C:\\models\\\n" + OBJ.replace("f 1 2 3", "f 1 2 \\\r\n 3")),
    "relative indices": (
        ".obj",
        "".join(
            "o part\n" + "".join(f"v {words(p)}\n" for p in triangle) + "f -3 -2 -1\n"
            for triangle in POINTS[TRIANGLES]
        ),
    ),
    "text ply with extras": (
        ".ply",
        ply_header("ascii", "property float nx\n", "property list uchar float texcoord\n")
        + body(after_vertex=" -nan", after_face=" 2 0.5 1"),
    ),
    "little-endian": (".ply", binary_ply("<")),
    "big-endian": (".ply", binary_ply(">")),
    "upper-case stl": (".stl", STL.upper()),
    "binary stl that begins with solid": (".stl", b"solid" + BINARY_STL[5:]),
    "glb with an outside texture": (".glb", glb(lambda d: d.update(images=[{"uri": "a.png"}]))),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_give_the_same_triangles(dialect):
    np.testing.assert_array_equal(corners(read(*DIALECTS[dialect])), POINTS[TRIANGLES])


@given(
    st.lists(st.floats(-1e30, 1e30), min_size=1),
    st.sampled_from(["{!r}", "{:.3f}", "{:+.25E}", "{:040.30f}", "{:g}"]),
)
def test_numbers_match_pythons(numbers, spelling):
    written = [spelling.format(number) for number in numbers] + ["5.", "-.5", "0e999", "1e-999"]
    values = scan_rows(" ".join(written).encode()).numbers(0, len(written))
    np.testing.assert_allclose(values, [float(word) for word in written], rtol=1e-15, atol=1e-280)


@pytest.mark.parametrize(
    "word", ["1,5", "1.2.3", "1e", "-", ".", "nan", "1e999", "1/2", "2-1", "O"]
)
def test_a_malformed_number_is_named_with_its_line(word):
    text = OFF.replace("4 0 2", f"4 {word} 2").replace("\n", "\r\n")
    with pytest.raises(InputError, match=rf"line 5 .*'4 {re.escape(word)} 2'"):
        read(".off", text)


BROKEN = [
    (".off", "", "does not begin with OFF"),
    (".off", OFF.encode("utf-16"), "UTF-8"),
    (".off", OFF.replace("5 5 0", "5 6 0"), "truncated"),
    (".off", OFF.replace("5 5 0", "5 4 0"), "too long"),
    (".off", OFF.replace("5 5 0", "99999999999999 5 0"), "truncated"),
    (".off", OFF.replace("5 5 0", "5 99999999999999 0"), "INVARLAB_MAX_FACES"),
    (".off", OFF[:-3], "line 12 has too few numbers"),
    (".off", OFF.replace("3 1 4 2", "3 1 5 2"), "not among the 5"),
    (".off", OFF.replace("3 1 4 2", "3 1 -1 2"), "not among the 5"),
    (".off", OFF.replace("3 1 4 2", "3 1 3.5 2"), "line 10 .* whole number"),
    (".obj", OBJ_VERTICES, "no faces"),
    (".obj", OBJ + "f 0 1 2\n", "not among the 5"),
    (".obj", OBJ + "f 1 2", "fewer than three"),
    (".obj", "v\u00a00 0 9\n" + OBJ, "line 1 does not begin with an OBJ keyword"),
    (".obj", OBJ + "surf 0 1 0 1 1 2 3 4\n", "free-form"),
    (".ply", PLY[:-8], "truncated"),
    (".ply", PLY.replace("element face", "element edge"), "no faces"),
    (".ply", PLY.replace("float z", "float w"), "no x, y and z"),
    (".ply", PLY.replace("4 0 2", "4 0 2 7"), "line 13 does not have the values"),
    (".ply", binary_ply("<")[:-5], "truncated"),
    (".ply", binary_ply("<").replace(b"vertex 5", b"vertex 99999999999999"), "truncated"),
    (".stl", BINARY_STL[:-50], "truncated"),
    (".stl", STL + STL[:200], "truncated"),
    (".stl", STL.replace("vertex", "#", 3), "three vertices"),
    (".glb", glb()[:-4], "truncated"),
    (".glb", glb(points=POINTS * np.nan), "NaN"),
    (".glb", glb(indices=TRIANGLES + 1), "not among the 5"),
    (".glb", glb(lambda d: d["buffers"][0].update(uri="a.bin")), "outside"),
    (".glb", glb(lambda d: d.update(extensionsUsed=["KHR_draco_mesh_compression"])), "Draco"),
    (".glb", glb(lambda d: d["accessors"][0].update(sparse={})), "sparse"),
    (".glb", glb(lambda d: d["accessors"][0].update(count=10**12)), "malformed"),
    (".glb", glb(lambda d: d["nodes"][0].update(children=[0])), "tree"),
    (".glb", glb(lambda d: d["nodes"][0].update(skin=0)), "skin"),
]


@pytest.mark.parametrize(("suffix", "data", "cause"), BROKEN, ids=[s + c for s, _, c in BROKEN])
def test_broken_files_are_refused_with_the_cause(suffix, data, cause):
    with pytest.raises(InputError, match=cause):
        read(suffix, data)


@pytest.mark.parametrize(("suffix", "data"), [*TEXTS.items(), *BINARIES.items()], ids=range(7))
def test_the_face_limit_counts_triangles(suffix, data):
    assert len(read(suffix, data, max_faces=6).faces) == 6
    with pytest.raises(InputError, match="INVARLAB_MAX_FACES"):
        read(suffix, data, max_faces=5)


@pytest.mark.parametrize(("suffix", "data"), [*TEXTS.items(), *BINARIES.items()], ids=range(7))
def test_damage_gives_a_valid_mesh_or_an_input_error(suffix, data):
    rng = np.random.default_rng(0)
    clean = np.frombuffer(data.encode() if isinstance(data, str) else data, np.uint8)
    for trial in range(400):
        damaged = clean[: rng.integers(1, len(clean))].copy() if trial % 4 == 0 else clean.copy()
        damaged[rng.integers(len(damaged))] = rng.choice([rng.integers(256), *b"-09 \n"])
        try:
            mesh = pose(read(suffix, damaged.tobytes()), CANONICAL)
        except InputError:
            continue
        assert np.linalg.norm(np.ptp(mesh.vertices, axis=0)) == pytest.approx(2, rel=1e-6)
        assert set(mesh.faces.ravel()) == set(range(len(mesh.vertices)))


@pytest.mark.parametrize("first", range(9))
@pytest.mark.parametrize("plane", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_a_concave_polygon_is_covered_exactly(first, plane):
    outline = [(0, 0), (1, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    points = np.pad(outline, ((0, 0), (0, 1)))[:, plane]
    surface = read(".off", "OFF 9 1 0\n" + body(points, [np.roll(range(9), first)]))
    assert areas(corners(surface)).sum() == pytest.approx(7)


def test_glb_nodes_place_their_meshes_as_trimesh_does():
    def nest(document):
        shear = [1, 0, 0, 0, 0.5, 1, 0, 0, 0, 0, 2, 0, 7, 8, 9, 1]
        turn = {"rotation": [0.1, 0.5, -0.5, 0.7], "scale": [1, -2, 3], "translation": [1, 2, 3]}
        document["nodes"] = [{"mesh": 0, "children": [1], **turn}, {"mesh": 0, "matrix": shear}]
        document["accessors"][0]["type"], document["accessors"][1]["type"] = "VEC3", "SCALAR"

    data = glb(nest)
    assert_same_triangles(
        read(".glb", data), trimesh.load_mesh(io.BytesIO(data), "glb", process=False)
    )


@pytest.mark.parametrize(("mode", "indices"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_glb_strips_and_fans(mode, indices):
    data = glb(lambda d: d["meshes"][0]["primitives"][0].update(mode=mode), indices=indices)
    triangles = corners(read(".glb", data))
    np.testing.assert_allclose(areas(triangles), [4, 4])
    np.testing.assert_allclose(triangles.mean(axis=(0, 1)), (2, 0, 1))


def assert_same_triangles(surface, expected):
    ours, theirs = corners(surface), expected.triangles
    assert len(ours) == len(theirs)
    for measure in (areas, lambda triangles: triangles.mean(axis=1)):
        np.testing.assert_allclose(
            np.sort(measure(ours), axis=0), np.sort(measure(theirs), axis=0), rtol=1e-4, atol=1e-5
        )


def test_real_files_match_trimesh(real_data):
    paths = [
        path for path in (real_data / "mesh-formats").iterdir() if path.suffix.lower() in READERS
    ]
    paths += (real_data / "modelnet10" / "originals").rglob("*.off")
    assert {path.suffix.lower() for path in paths} == READERS.keys()
    for path in paths:
        surface = read(path.suffix.lower(), path.read_bytes())
        assert_same_triangles(surface, trimesh.load_mesh(path, process=False))


CLEAN = pose(Surface(POINTS, TRIANGLES), CANONICAL)
FAR = np.array([(10.1, 10.2, 10.3), (20.2, 20.4, 20.6), (70.7, 71.4, 72.1), (1e300, 0, 0)])
FLAWED = {
    "unused vertices": (np.vstack([FAR, POINTS]), TRIANGLES + 4),
    "empty faces far out": (np.vstack([POINTS, FAR]), np.vstack([(5, 6, 7), (0, 5, 5), TRIANGLES])),
    "doubled": (POINTS, np.vstack([TRIANGLES, TRIANGLES[:, ::-1]])),
    "flipped": (POINTS, np.vstack([TRIANGLES[:3, ::-1], TRIANGLES[3:]])),
    "unwelded": (POINTS[TRIANGLES].reshape(-1, 3), np.arange(18).reshape(-1, 3)),
    "tiny": (POINTS * 1e-6, TRIANGLES),
    "huge": (POINTS * 1e9, TRIANGLES),
    "far from the origin": (POINTS + 1e9, TRIANGLES),
}


@pytest.mark.parametrize("flaw", FLAWED)
def test_flaws_and_units_do_not_change_the_posed_mesh(flaw):
    mesh = pose(Surface(*FLAWED[flaw]), CANONICAL)
    np.testing.assert_array_equal(mesh.faces, CLEAN.faces)
    np.testing.assert_array_equal(mesh.vertices, CLEAN.vertices)


def test_posing_centres_and_scales_the_box():
    expected = (POINTS - (2, 1.5, 1)) / (np.sqrt(29) / 2)
    assert_same_triangles(CLEAN, trimesh.Trimesh(expected, TRIANGLES, process=False))


def test_every_orientation_is_undone_without_a_mirror():
    axes = {f"{s}{a}": float(f"{s}1") * np.eye(3)[i] for i, a in enumerate("XYZ") for s in "+-"}
    for up, front in itertools.permutations(axes, 2):
        if up[1] != front[1]:
            to_file = np.array([np.cross(axes[up], axes[front]), axes[up], axes[front]])
            assert np.linalg.det(to_file) == pytest.approx(1)
            mesh = pose(Surface(POINTS @ to_file, TRIANGLES), Orientation(up=up, front=front))
            assert mesh.vertices.tobytes() == CLEAN.vertices.tobytes()


def test_a_mesh_without_area_is_refused():
    specks = Surface(np.vstack([POINTS - 1e10, POINTS + 1e10]), np.array([(0, 1, 2), (5, 6, 7)]))
    with pytest.raises(InputError, match="vanishingly small"):
        pose(specks, CANONICAL)
    with pytest.raises(InputError, match="no extent"):
        pose(Surface(np.ones((5, 3)), TRIANGLES), CANONICAL)
