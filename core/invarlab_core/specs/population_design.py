"""Whether a population study can run within the limits."""

from invarlab_core.errors import InputError
from invarlab_core.settings import Limits
from invarlab_core.specs.checks import require_within
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.features_study import FeaturesStudySpec
from invarlab_core.specs.stimulus_sets import Design, count_images
from invarlab_core.specs.studies import PopulationSpec
from invarlab_core.specs.unit_design import Layer, Layers

# A .mat file is written by column, in passes whose time grows with the square of its size.
MAX_MAT_BYTES = 1 << 30


def compares_images(spec: PopulationSpec) -> bool:
    return not isinstance(spec, FeaturesStudySpec) or bool(spec.readout.similarity)


def check_population(
    spec: PopulationSpec, design: Design, collection: CollectionSummary, limits: Limits
) -> int:
    """The number of images."""
    n_images = count_images(design, collection, limits)
    if compares_images(spec):
        if n_images < 2:
            raise InputError("Comparing images needs two or more.", "stimuli")
        require_within(n_images, "images in one matrix", limits, "max_similarity_images")
    return n_images


def readout_bytes(spec: PopulationSpec, layers: Layers, n_images: int) -> list[int]:
    """For each layer."""
    if isinstance(spec, FeaturesStudySpec) and not spec.readout.similarity:
        readout = spec.readout

        def width(layer: Layer) -> int:
            # Pooling leaves the channels, which are at most as many as the longest axis.
            whole = max(layer.shape) if readout.pool else layer.n_units
            return readout.projection or len(readout.units or []) or whole

        return [4 * n_images * width(layer) for layer in layers.values()]
    return [8 * n_images**2] * len(layers)


def check_readout_bytes(
    spec: PopulationSpec, layers: Layers, n_images: int, limits: Limits
) -> None:
    sizes = readout_bytes(spec, layers, n_images)
    require_within(sum(sizes), "bytes of responses per network", limits, "max_response_bytes")
    if isinstance(spec, FeaturesStudySpec) and "mat" in spec.formats and max(sizes) > MAX_MAT_BYTES:
        raise InputError(
            f"A layer's read-out takes {max(sizes):,} bytes, and a .mat file may hold "
            f"{MAX_MAT_BYTES:,}. Use hdf5, which MATLAB opens with h5read.",
            "formats",
        )
