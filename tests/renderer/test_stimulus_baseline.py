import numpy as np
import pytest

from invarlab_core.specs.stimuli import Recipe
from invarlab_renderer.mesh import Mesh
from invarlab_renderer.scene import Scene, Viewpoint
from invarlab_renderer.stimuli.camera import camera_for
from invarlab_renderer.stimuli.raster import shaded

baseline = pytest.importorskip("benchmarks.baseline_stimuli")


def test_shaded_views_agree_with_opengl():
    vertices = np.random.default_rng(0).uniform(-0.57, 0.57, (90, 3)).astype(np.float32)
    mesh, azimuths = Mesh(vertices, np.arange(90, dtype=np.int32).reshape(-1, 3)), [-70, 0, 33.3]
    try:
        theirs = baseline.shaded_views(mesh, azimuths)
    except Exception as error:  # glcontext raises nothing narrower
        if "egl" not in str(error).lower() and "libgl" not in str(error).lower():
            raise
        pytest.skip(f"no OpenGL: {error}")
    cameras = [camera_for(Recipe(), Scene(Viewpoint(azimuth, 0), 1)) for azimuth in azimuths]
    ours = np.stack([shaded(mesh, camera) for camera in cameras])
    assert baseline.agreement(theirs, ours).within_one_level > 0.995
    assert baseline.agreement(theirs, ours[::-1]).within_one_level < 0.5
