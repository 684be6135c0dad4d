from random import Random

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from invarlab_core.settings import Settings
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.store import Store
from invarlab_renderer.collections import furniture
from invarlab_renderer.collections.importing import import_collection
from invarlab_renderer.collections.orientations import CANONICAL
from invarlab_renderer.collections.posing import pose
from invarlab_renderer.collections.stored import StoredCollection

CLASSES = ["bed", "chair", "desk", "dresser", "lamp", "monitor", "sofa", "table", "toilet"]


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("furniture").as_uri(), "default")
    work = import_collection(CollectionSpec(builtin="furniture"), store, "made", Settings())
    try:
        while True:
            next(work)
    except StopIteration as finished:
        return finished.value, StoredCollection(store, "made")


def meshes(imported, name):
    _, collection = imported
    return [collection.mesh(name, identity) for identity in collection.identities(name)]


def test_the_summary_lists_nine_classes_of_320(imported):
    summary, _ = imported
    assert summary.source == "furniture"
    assert {each.name: each.n_identities for each in summary.classes} == dict.fromkeys(CLASSES, 320)


@pytest.mark.parametrize("name", CLASSES)
def test_meshes_are_posed_small_and_differ_in_structure(imported, name):
    made = meshes(imported, name)
    for mesh in made:
        low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
        np.testing.assert_allclose(low, -high, atol=1e-6)
        assert np.linalg.norm(high) == pytest.approx(1, abs=1e-6)
        assert 50 < len(mesh.faces) < 2_000
    assert len({mesh.vertices.tobytes() for mesh in made}) == 320
    # Scaled copies would share one count of faces.
    assert len({len(mesh.faces) for mesh in made}) > 20


@pytest.mark.parametrize("name", ["bed", "chair", "sofa", "toilet"])
def test_backs_are_at_the_back(imported, name):
    tops = [
        m.vertices[m.vertices[:, 1] > 0.9 * m.vertices[:, 1].max()] for m in meshes(imported, name)
    ]
    assert np.mean([top[:, 2].mean() < -0.05 for top in tops]) > 0.8


@pytest.mark.parametrize("name", CLASSES)
def test_no_part_floats(name):
    for seed in range(320):
        parts = furniture.CLASSES[name](Random(seed))
        low = np.array([part.min(axis=(0, 1)) for part in parts])
        high = np.array([part.max(axis=(0, 1)) for part in parts])
        reaches = (low[:, None] <= high[None] + 0.005).all(axis=2)
        assert connected_components(reaches & reaches.T)[0] == 1, seed


def test_a_mesh_depends_only_on_its_name(imported):
    _, collection = imported
    alone = pose(furniture.build("sofa", "sofa_0200"), CANONICAL)
    np.testing.assert_array_equal(alone.vertices, collection.mesh("sofa", "sofa_0200").vertices)
