"""Time the feature engine alone against eager PyTorch: `python -m benchmarks.network`."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
from numpy.typing import NDArray

from benchmarks import baseline_network
from benchmarks.harness import worst_error
from invarlab_core.errors import InputError
from invarlab_features.engine import Engine, Model, Readout

MODEL = Model("alexnet_caffe", "random", seed=0)
LAYER = "relu5"
TOLERANCE = 1e-4
CHUNK = 256

Images = NDArray[np.uint8]
Responses = NDArray[np.float32]


def engine_responses(
    engine: Engine, backend: str, readout: Readout, n_units: int, images: Images
) -> Responses:
    chunks = (images[start : start + CHUNK] for start in range(0, len(images), CHUNK))
    responses, filled = np.empty((len(images), n_units), np.float32), 0
    for (batch,) in engine.responses(MODEL, backend, chunks, [readout]):
        responses[filled : filled + len(batch)] = batch
        filled += len(batch)
    return responses


def measure(
    run: Callable[[Images], Responses], images: Images, repeats: int
) -> tuple[float, Responses]:
    """The median images per second after a warm-up, and the responses."""
    responses = run(images[: len(images) // 4])
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        responses = run(images)
        seconds.append(time.perf_counter() - start)
    return len(images) / median(seconds), responses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--images", type=int, help="default: 256 on the CPU, 8192 on CUDA")
    parser.add_argument("--units", type=int, help=f"read this many units of {LAYER}, not all")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    engine = Engine(options.device, baseline_network.THREADS)
    runtime = engine.runtime("auto")
    size = engine.input_size(MODEL.name)
    n_images = options.images or (8192 if runtime.device == "cuda" else 256)
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (n_images, size, size), np.uint8)
    n_units = {layer.name: layer.n_units for layer in engine.layers(MODEL.name)}[LAYER]
    units = None
    if options.units:
        units, n_units = rng.choice(n_units, options.units, replace=False), options.units

    print(
        f"{MODEL.name}, {n_units} units of {LAYER}, {n_images} images, "
        f"{runtime.device_name}, {baseline_network.THREADS} threads"
    )
    eager = partial(
        baseline_network.responses, seed=MODEL.seed, layer=LAYER, device=runtime.device, units=units
    )
    eager_rate, expected = measure(eager, images, options.repeats)
    print(f"{'eager PyTorch':<20}{eager_rate:8.0f} images/s")
    all_agree = True
    for backend in ("torch", "onnxruntime"):
        run = partial(engine_responses, engine, backend, Readout(LAYER, units), n_units)
        try:
            rate, actual = measure(run, images, options.repeats)
        except InputError as error:
            print(f"not run: {error}")
            continue
        worst = worst_error(actual, expected)
        all_agree &= worst < TOLERANCE
        print(
            f"{'engine, ' + backend:<20}{rate:8.0f} images/s {rate / eager_rate:5.1f}x   "
            f"worst image differs by {worst:.1e}"
        )
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
