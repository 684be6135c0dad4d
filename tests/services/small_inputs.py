"""The cheapest studies that still go through every service."""

import json

import numpy as np
from PIL import Image

from tests.services.stack import start

MODEL = {"name": "squeezenet1_1", "weights": "random", "preprocessing": {"size": 32}}
IDS = ["007", "08", "1e3", "=a", "tasse à\u2028café"]


def pixels(n, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (n, 6, 6, 3), np.uint8)
    return coarse.repeat(8, axis=1).repeat(8, axis=2)


def write_objects(folder, seed=0):
    folder.mkdir()
    for place, image in enumerate(pixels(5, seed)):
        Image.fromarray(image).save(folder / f"{place:03}.png")
    return folder


def features_of(stimuli, **more):
    layers = ["features.2", "features.5"]
    return {"kind": "features", "stimuli": stimuli, "models": [MODEL], "layers": layers} | more


def as_json(*arguments, code=0, **settings):
    """What a command prints with --json, which must be all that it prints."""
    process = start(*arguments, "--json", **settings)
    output, errors = process.communicate()
    assert process.returncode == code, errors
    return json.loads(output)
