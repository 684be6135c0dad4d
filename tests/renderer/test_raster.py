import itertools
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.spatial import ConvexHull

from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.camera import camera_for
from invarlab_renderer.stimuli.raster import shaded

SIZE = 227
FOCAL = SIZE / 2 / np.tan(np.radians(30))
DOWN, RIGHT = np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2


def shaded_view(mesh, azimuth, recipe):
    scene = Scene(Viewpoint(azimuth, recipe.elevation or 0), recipe.camera_diameter)
    return shaded(mesh, camera_for(recipe, scene))


def mesh_of(vertices, faces):
    return Mesh(np.asarray(vertices, np.float32), np.asarray(faces, np.int32))


def hull(points):
    return mesh_of(points, ConvexHull(points).simplices)


def box(half, centre=(0, 0, 0)):
    return hull(np.array(list(itertools.product((-1, 1), repeat=3))) * half + centre)


def quad(corners):
    return mesh_of(corners, [[0, 1, 2], [0, 2, 3]])


def joined(a, b):
    return mesh_of([*a.vertices, *b.vertices], [*a.faces, *(b.faces + len(a.vertices))])


def soup(seed, count=60):
    points = np.random.default_rng(seed).uniform(-0.57, 0.57, (3 * count, 3))
    return mesh_of(points, np.arange(3 * count).reshape(-1, 3))


def grey(cosine, ambient=0.3):
    return np.floor(255 * (ambient + (1 - ambient) * np.maximum(cosine, 0)) + 0.5)


def centroid(mask):
    return RIGHT[mask].mean(), DOWN[mask].mean()


def ray_cast(mesh, azimuth, recipe):
    """Intersects each pixel's ray with each triangle, in three dimensions."""
    turn, tilt = np.radians([azimuth, recipe.elevation or 0])
    back = np.array([-np.sin(turn) * np.cos(tilt), np.sin(tilt), np.cos(turn) * np.cos(tilt)])
    right = np.cross([0, 1, 0], back) / np.cos(tilt)
    reach = np.tan(np.radians(recipe.field_of_view / 2))
    steps = ((np.arange(recipe.size) + 0.5) / recipe.size * 2 - 1) * reach
    rays = steps[None, :, None] * right - steps[:, None, None] * np.cross(back, right) - back
    light = back if recipe.light == "camera" else recipe.light / np.linalg.norm(recipe.light)
    nearest, layer = np.zeros(rays.shape[:2]), np.full(rays.shape[:2], -1)
    for corners in mesh.vertices[mesh.faces] - recipe.distance * back:
        weights = rays @ np.linalg.inv(corners)
        hit = (weights >= 0).all(axis=2) & (weights.sum(axis=2) > nearest)
        normal = np.cross(corners[1] - corners[0], corners[2] - corners[0])
        normal *= -np.sign(normal @ corners[0]) / np.linalg.norm(normal)
        nearest[hit] = weights.sum(axis=2)[hit]
        layer[hit] = grey(normal @ light, recipe.ambient)
    return layer


@pytest.mark.parametrize("radius", [0.6, 1.0])
def test_sphere_has_the_analytic_outline_and_shading(radius):
    index = np.arange(20_000)
    height, angle = 1 - (2 * index + 1) / len(index), index * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - height**2)
    sphere = hull(radius * np.c_[ring * np.cos(angle), height, ring * np.sin(angle)])
    layer = shaded_view(sphere, 37, Recipe())

    outline, off_centre = FOCAL * radius / np.sqrt(4 - radius**2), np.hypot(RIGHT, DOWN)
    assert (layer[off_centre < outline - 0.1] >= 0).all()
    assert (layer[off_centre > outline] < 0).all()
    inner = off_centre < 0.95 * outline
    ray = np.arctan(off_centre[inner] / FOCAL)
    error = layer[inner] - grey(np.cos(np.arcsin(2 * np.sin(ray) / radius) - ray))
    assert np.abs(error).max() <= 3
    assert abs(error.mean()) < 0.1


def test_cube_from_the_front_is_an_exact_square():
    half = 3**-0.5
    inside = np.maximum(abs(RIGHT), abs(DOWN)) < FOCAL * half / (2 - half)
    assert np.array_equal(shaded_view(box(half), 0, Recipe()), np.where(inside, 255, -1))


def test_turned_cube_has_the_projected_corners_and_exact_greys():
    cos, sin = np.cos(np.radians(35)), np.sin(np.radians(35))
    layer = shaded_view(box(0.5), -35, Recipe())
    expected = np.full((SIZE, SIZE), -1)
    for cosine, edges in [(cos, [(-0.5, 0.5), (0.5, 0.5)]), (sin, [(0.5, 0.5), (0.5, -0.5)])]:
        x, z = np.transpose(edges)
        scale = FOCAL / (2 - x * sin - z * cos)
        columns = (x * cos - z * sin) * scale
        inside = abs(DOWN) < np.interp(RIGHT, columns, 0.5 * scale, left=-1, right=-1)
        expected[inside] = grey(cosine)
    assert np.array_equal(layer, expected)


def test_front_points_left_at_negative_azimuth_and_down_from_above():
    nose = box(0.05, (0, 0, 0.8))
    assert centroid(shaded_view(nose, -40, Recipe()) >= 0)[0] < -50
    assert centroid(shaded_view(nose, 40, Recipe()) >= 0)[0] > 50
    assert centroid(shaded_view(nose, 0, Recipe(elevation=40)) >= 0)[1] > 50


def test_picture_is_not_mirrored():
    right, down = centroid(shaded_view(box(0.05, (0.6, 0.3, 0)), 0, Recipe()) >= 0)
    assert (right, down) == pytest.approx((0.3 * FOCAL, -0.15 * FOCAL), abs=1)


def test_world_light_stays_with_the_object():
    recipe = Recipe(light=(3, 0, 4))
    for azimuth in (-30, -60):
        assert set(shaded_view(box(0.5), azimuth, recipe).flat) == {-1, grey(0.6), grey(0.8)}
    assert set(shaded_view(box(0.5), 180, recipe).flat) == {-1, grey(0)}


def test_nearer_surface_hides_the_farther():
    wall = quad([(-0.6, -0.6, 0), (0.6, -0.6, 0), (0.6, 0.6, 0), (-0.6, 0.6, 0)])
    slanted = quad([(-0.4, -0.2, -0.3), (0.4, -0.2, 0.3), (0.4, 0.2, 0.3), (-0.4, 0.2, -0.3)])
    row = shaded_view(joined(wall, slanted), 0, Recipe())[SIZE // 2]
    # They cross at the centre; depth that was not perspective-correct would move the crossing.
    assert set(row[80:113]) == {255}
    assert set(row[114:150]) == {grey(0.8)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"elevation": -25, "ambient": 0, "size": 64},
        {"distance": 1.2, "field_of_view": 120, "light": (1, 2, -1), "ambient": 0.2},
        {"distance": 1000, "field_of_view": 0.12, "elevation": 80},
    ],
)
def test_crossing_triangles_match_a_ray_caster(settings):
    recipe = Recipe(**settings)
    layer = shaded_view(soup(0), 112.5, recipe)
    assert (layer >= 0).mean() > 0.05
    assert (layer != ray_cast(soup(0), 112.5, recipe)).sum() <= 2


def test_edges_through_pixel_centres_leave_no_gap_and_no_overlap():
    fan = [(0, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0)]
    recipe = Recipe(size=65, field_of_view=90)
    vertices = [(x * 8 / 16.25, y * 8 / 16.25, 0) for x, y in fan]
    layers = [
        shaded_view(mesh_of(vertices, [[0, k + 1, (k + 1) % 8 + 1]]), 0, recipe) for k in range(8)
    ]
    expected = np.zeros((65, 65))
    expected[24:40, 24:40] = 1
    assert np.array_equal(np.sum(np.array(layers) >= 0, axis=0), expected)


def test_what_leaves_the_frame_is_cut_and_does_not_wrap():
    recipe, scene = Recipe(size=64), Scene(Viewpoint(20, 10), 1)
    whole = np.pad(shaded(soup(4), camera_for(recipe, scene)), 64, constant_values=-1)
    for right, up in [(32, 0), (-32, 0), (24, -32), (0, 32), (64, 0), (0, -64)]:
        moved = camera_for(recipe, replace(scene, right=right / 64, up=up / 64))
        assert np.array_equal(shaded(soup(4), moved), whole[64 + up :, 64 - right :][:64, :64])


def test_flipped_doubled_empty_and_reordered_faces_change_nothing():
    rng = np.random.default_rng(1)
    clean = joined(soup(2), box(0.3))
    faces = np.concatenate([clean.faces, clean.faces[::3], clean.faces[:, [0, 0, 1]]])
    faces = rng.permuted(rng.permutation(faces), axis=1)
    unshared = mesh_of(clean.vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3))
    collinear = mesh_of([(-0.5, -0.5, 0.5), (0, 0, 0.5), (0.25, 0.25, 0.5)], [[0, 1, 2]])
    for azimuth in (0, 45, -71.3):
        dirty = shaded_view(joined(unshared, collinear), azimuth, Recipe())
        assert np.array_equal(dirty, shaded_view(clean, azimuth, Recipe()))


def test_coplanar_overlaps_do_not_depend_on_order():
    triangles = soup(3)
    triangles.vertices[:, 2] = 0.4 * triangles.vertices[:, 0]
    layer = shaded_view(triangles, 20, Recipe())
    backwards = mesh_of(triangles.vertices, triangles.faces[::-1])
    assert np.array_equal(layer, shaded_view(backwards, 20, Recipe()))
    assert len(set(layer.flat)) == 2


def test_a_recipe_that_would_crop_is_refused():
    with pytest.raises(ValidationError, match=r"would crop.*at least 83\.63"):
        Recipe(distance=1.5)
    with pytest.raises(ValidationError, match=r"would crop.*at least 60 "):
        Recipe(field_of_view=59.9)
    assert Recipe(distance=1.5, field_of_view=83.63).distance == 1.5
