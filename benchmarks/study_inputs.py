"""Made-up files and the specs that use them, for each kind of study at any size."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from invarlab.client import Json

LEVELS = [0, 45, 90, 135, 180]
TRANSFORMER = "timm:vit_tiny_patch16_224"


def pattern_study(folder: Path, n_objects: int, n_voxels: int) -> Json:
    """All layers of ResNet-18, and one region in 4 subjects with 4 runs."""
    rng, names = np.random.default_rng(n_objects), _names(n_objects)
    (folder / "objects").mkdir()
    for name in names:
        picture, outline = _picture(rng, (400, 400)), Image.new("L", (400, 400))
        ImageDraw.Draw(outline).polygon(rng.uniform(40, 360, 14).tolist(), fill=255)
        picture.putalpha(outline)
        picture.save(folder / f"objects/{name}.png")
    signal = rng.standard_normal((4, n_objects, 1, 1, n_voxels), np.float32)
    noise = rng.standard_normal((4, n_objects, len(LEVELS), 4, n_voxels), np.float32)
    np.save(folder / "region.npy", signal + noise)
    axes = ["subject", "identity", "level", "run", "channel"]
    region = {"region": "LOC", "axes": axes, "identities": names, "levels": LEVELS}
    return {
        "kind": "pattern_invariance",
        "collection": str(folder / "objects"),
        "transform": {"rotation": LEVELS},
        "models": [{"name": "resnet18", "weights": "random"}],
        "recordings": [region | {"path": str(folder / "region.npy")}],
    }


def rsa_study(folder: Path, n_images: int, n_voxels: int) -> Json:
    """The blocks of ResNet-50, and one region in 8 subjects."""
    rng = np.random.default_rng(n_images)
    signal = rng.standard_normal((n_images, n_voxels), np.float32)
    np.save(folder / "region.npy", signal + rng.standard_normal((8, *signal.shape), np.float32))
    axes = ["subject", "condition", "channel"]
    region = {"region": "IT", "axes": axes, "conditions": _names(n_images)}
    return {
        "kind": "rsa",
        "stimuli": _photographs(folder, n_images),
        "models": [{"name": "resnet50", "weights": "random"}],
        "layers": "blocks",
        "recordings": [region | {"path": str(folder / "region.npy")}],
    }


def features_study(folder: Path, n_images: int) -> Json:
    """The mean token in each block of a transformer."""
    return {
        "kind": "features",
        "stimuli": _photographs(folder, n_images),
        "models": [{"name": TRANSFORMER, "weights": "random"}],
        "layers": "blocks",
        "readout": "mean",
    }


def _photographs(folder: Path, n_images: int) -> str:
    rng = np.random.default_rng(n_images)
    (folder / "images").mkdir()
    for name in _names(n_images):
        _picture(rng, (500, 375)).save(folder / f"images/{name}.jpg", quality=90)
    return str(folder / "images")


def _picture(rng: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    patches = Image.fromarray(rng.integers(0, 256, (40, 40, 3), np.uint8))
    return patches.resize(size, Image.Resampling.BILINEAR)


def _names(count: int) -> list[str]:
    return [f"item{number}" for number in range(count)]
