"""The default stimulus recipe as a lab would write it: OpenGL, then SciPy's FFT and argsort.

It shares no code with the renderer, so it also serves as an oracle for the shaded views.
"""

import functools
import multiprocessing.synchronize
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import moderngl
import numpy as np
import scipy.fft
import scipy.special
from numpy.typing import NDArray

from invarlab_renderer.mesh import Mesh

SIZE = 227
TILES = 6
DISTANCE = 2.0
FIELD_OF_VIEW = 60.0

_VERTEX_SHADER = """
#version 330
uniform mat3 to_eye;
uniform mat4 projection;
uniform float distance;
in vec3 position;
in vec3 normal;
flat out float grey;
void main() {
    vec3 eye = to_eye * position - vec3(0, 0, distance);
    vec3 facing = to_eye * normal;
    if (dot(facing, eye) > 0) facing = -facing;
    grey = 0.3 + 0.7 * max(facing.z, 0);
    gl_Position = projection * vec4(eye, 1);
}
"""
_FRAGMENT_SHADER = """
#version 330
flat in float grey;
out vec4 colour;
void main() { colour = vec4(grey, 0, 0, 1); }
"""


@dataclass(frozen=True)
class Agreement:
    """Shares of the pixels that either renderer covers."""

    silhouette: float
    within_one_level: float


@contextmanager
def workers(count: int) -> Iterator[Executor]:
    """Processes with an OpenGL context each, warmed up so that a timing leaves that out."""
    context = multiprocessing.get_context("spawn")
    ready = context.Barrier(count)
    with ProcessPoolExecutor(count, context, _warm_up, (ready,)) as pool:
        list(pool.map(int, range(count)))
        yield pool


def render(
    meshes: Sequence[Mesh],
    azimuths: Sequence[Sequence[float]],
    scrambled: bool,
    seed: int,
    pool: Executor,
) -> NDArray[np.uint8]:
    """(images, SIZE, SIZE) by mesh, then azimuth; with `scrambled`, all their twins follow."""
    seeds = np.random.SeedSequence(seed).spawn(len(meshes))
    parts = pool.map(stimuli, meshes, azimuths, [scrambled] * len(meshes), seeds, chunksize=4)
    return np.concatenate(list(parts), axis=1).reshape(-1, SIZE, SIZE)


def shaded_views(mesh: Mesh, azimuths: Sequence[float]) -> NDArray[np.uint8]:
    """(azimuths, SIZE, SIZE) grey levels, 0 where there is no object."""
    context, program, target = _opengl()
    corners = mesh.vertices[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    attributes = np.concatenate([corners, np.repeat(normals[:, None], 3, axis=1)], axis=2)
    buffer = context.buffer(attributes.astype("f4").tobytes())
    triangles = context.vertex_array(program, [(buffer, "3f 3f", "position", "normal")])
    views = np.empty((len(azimuths), SIZE, SIZE), np.uint8)
    for view, azimuth in zip(views, np.radians(azimuths), strict=True):
        cos, sin = np.cos(azimuth), np.sin(azimuth)
        program["to_eye"] = (cos, 0, -sin, 0, 1, 0, sin, 0, cos)  # column by column
        target.clear(depth=1.0)
        triangles.render()
        target.read_into(view, components=1)
    triangles.release()
    buffer.release()
    return views[:, ::-1]


def agreement(baseline: NDArray[np.uint8], ours: NDArray[np.int16]) -> Agreement:
    """Compares `shaded_views` with the renderer's, which are negative where there is no object."""
    both, either = (baseline > 0) & (ours >= 0), (baseline > 0) | (ours >= 0)
    close = both & (np.abs(ours - baseline) <= 1)
    return Agreement(float(both.sum() / either.sum()), float(close.sum() / either.sum()))


def _warm_up(ready: multiprocessing.synchronize.Barrier) -> None:
    # With a process on every core, llvmpipe is faster without threads of its own.
    os.environ["LP_NUM_THREADS"] = "0"
    triangle = Mesh(np.eye(3, dtype=np.float32), np.array([[0, 1, 2]], np.int32))
    stimuli(triangle, [0], False, np.random.SeedSequence(0))
    ready.wait()


@functools.cache
def _opengl() -> tuple[moderngl.Context, moderngl.Program, moderngl.Framebuffer]:
    context = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
    context.enable(moderngl.DEPTH_TEST)
    program = context.program(vertex_shader=_VERTEX_SHADER, fragment_shader=_FRAGMENT_SHADER)
    near, far = DISTANCE - 1.01, DISTANCE + 1.01
    zoom = 1 / np.tan(np.radians(FIELD_OF_VIEW / 2))
    projection = np.diag([zoom, zoom, (far + near) / (near - far), 0])
    projection[2, 3], projection[3, 2] = 2 * far * near / (near - far), -1
    program["projection"] = tuple(projection.T.flat)
    program["distance"] = DISTANCE
    target = context.simple_framebuffer((SIZE, SIZE), components=1)
    target.use()
    return context, program, target


def stimuli(
    mesh: Mesh, azimuths: Sequence[float], scrambled: bool, seed: np.random.SeedSequence
) -> NDArray[np.uint8]:
    """(1, or 2 with twins; azimuths, SIZE, SIZE)."""
    rng = np.random.default_rng(seed)
    images = np.empty((1 + scrambled, len(azimuths), SIZE, SIZE), np.uint8)
    for index, view in enumerate(shaded_views(mesh, azimuths)):
        covered = view > 0
        layer = np.full((SIZE, SIZE), np.nan, np.float32)
        layer[covered] = _match(view[covered], _quantiles(int(covered.sum()), 25.5), rng)
        images[0, index] = _finish(layer, rng)
        if scrambled:
            images[1, index] = _finish(_scramble(layer, rng), rng)
    return images


def _quantiles(count: int, sd: float) -> NDArray[np.uint8]:
    tail = scipy.special.ndtr(-127.5 / sd)
    shares = tail + (1 - 2 * tail) * (np.arange(count) + 0.5) / count
    return np.asarray(np.rint(127.5 + sd * scipy.special.ndtri(shares)), np.uint8)


@functools.cache
def _image_quantiles() -> NDArray[np.uint8]:
    return _quantiles(SIZE * SIZE, 51)


def _match(
    levels: NDArray[np.uint8 | np.float32], quantiles: NDArray[np.uint8], rng: np.random.Generator
) -> NDArray[np.uint8]:
    """A jitter below one grey level breaks ties at random, and costs less than a second sort."""
    matched = np.empty(levels.size, np.uint8)
    matched[np.argsort(levels + rng.random(levels.size))] = quantiles
    return matched


@functools.cache
def _amplitude() -> NDArray[np.float32]:
    fy, fx = scipy.fft.fftfreq(SIZE, 1 / SIZE)[:, None], scipy.fft.rfftfreq(SIZE, 1 / SIZE)
    return np.asarray((1 + (fx / 12) ** 2 + (fy / 6) ** 2) ** -0.7, np.float32)


def _finish(layer: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.uint8]:
    phases = rng.random(_amplitude().shape, np.float32) * np.float32(2 * np.pi)
    phases[: SIZE // 2 : -1, 0] = -phases[1 : SIZE // 2 + 1, 0]  # a real image's symmetry
    noise = scipy.fft.irfft2(_amplitude() * (np.cos(phases) + 1j * np.sin(phases)), (SIZE, SIZE))
    background = np.rint(127.5 + 48.5 * (noise - noise.mean()) / noise.std(ddof=1))
    composite = np.where(np.isnan(layer), background, layer)
    return _match(composite.ravel(), _image_quantiles(), rng).reshape(SIZE, SIZE)


def _scramble(layer: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    side = SIZE // TILES
    starts = SIZE % TILES // 2 + side * np.arange(TILES)
    tiles = [np.s_[y : y + side, x : x + side] for y in starts for x in starts]
    solid = [index for index, tile in enumerate(tiles) if np.isfinite(layer[tile]).mean() > 0.3]
    staying = rng.permutation(solid)[: (len(solid) + 1) // 2]
    moving = rng.permutation(np.setdiff1d(np.arange(len(tiles)), staying))
    scrambled = layer.copy()
    for a, b in zip(moving[::2], moving[1::2], strict=False):
        scrambled[tiles[a]], scrambled[tiles[b]] = layer[tiles[b]], layer[tiles[a]]
    return scrambled
