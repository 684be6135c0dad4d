"""One network, as the analyses see it: they ask it for responses and record rows about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, TypeVar

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.connectivity import Convolution
from invarlab_analysis.stats.cores import Cores
from invarlab_analysis.stats.plateaus import RESOLUTIONS
from invarlab_analysis.stats.unit_types import UnitTypes
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_analysis.studies.stimuli import AnySet, render
from invarlab_analysis.studies.streams import response_arrays
from invarlab_analysis.studies.tasks import NetworkTask
from invarlab_analysis.tables import Tables
from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key, item_seed
from invarlab_core.specs.image_sets import AsTheyAre
from invarlab_core.specs.unit_axis import Level
from invarlab_core.specs.unit_layers import is_published_model
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import calling_features

Label = TypeVar("Label")


@dataclass(frozen=True)
class Readout:
    layer: str
    units: Indices | None = None


@dataclass(frozen=True)
class Chosen:
    """A class's selective units, and what the selectivity images say about each."""

    unit: Indices
    index: Floats
    baseline: Floats
    """The mean response to all classes."""
    floor: Floats
    """The lowest response, or 0 if none is negative."""


class Network:
    def __init__(self, run: StepRun, task: NetworkTask) -> None:
        self.design, self.identity, self.layers = task.design, task.network, task.layers
        self.stimulus_seed = task.shown["selectivity"].seed
        self.who = {"model": self.identity.model, "seed": self.identity.provenance["seed"]}
        self.tables = Tables()
        self.selective: dict[tuple[str, str], Chosen] = {}
        """By layer and class, once `selectivity` has run."""
        self.types: dict[tuple[str, str], UnitTypes] = {}
        """Of each layer's and target's selective units, once `unit_types` has run."""
        self._matrices: dict[str, ResponseMatrix] = {}
        self._resolutions: dict[str, float] = {}
        self.keep_going, self.cores = run.keep_going, Cores(run.settings.threads, run.keep_going)
        self.manifest = cache(lambda set_name: task.shown[set_name].manifest(run))
        self._run, self._shown = run, task.shown
        self._done = dict.fromkeys(task.shown, 0.0)

    def record(
        self, table: str, layer: str, class_name: str | None, columns: Mapping[str, Any]
    ) -> None:
        where = {**self.who, "layer": layer, "class": class_name}
        self.tables.add(table, {**where, **columns, "stimulus_seed": self.stimulus_seed})

    def rng(self, *name: str) -> np.random.Generator:
        who = self.identity
        return np.random.default_rng(item_seed(who.seed, who.model, str(self.stimulus_seed), *name))

    def typed_units(
        self, layer: str, target: str, kind: str, level: Level | None = None
    ) -> Indices:
        """A target's invariant or specific units; with a level, those that prefer it."""
        types, levels = self.types[layer, target], self.design.levels.typed
        chosen = types.type == kind if level is None else types.preferred == levels.index(level)
        return np.asarray(self.selective[layer, target].unit[chosen])

    def any_selective(self, layer: str) -> Indices:
        return np.concatenate([self.selective[layer, name].unit for name in self.design.classes])

    def selective_responses(
        self, set_name: str, layers: Sequence[str], classes: Sequence[str] = ()
    ) -> dict[tuple[str, str], ResponseMatrix]:
        """By layer and class, by default each target: the responses of the selective units."""
        groups = product(layers, classes or self.design.targets)
        return self.responses(set_name, {g: Readout(g[0], self.selective[g].unit) for g in groups})

    def layer_responses(self, set_name: str, layers: Sequence[str]) -> dict[str, ResponseMatrix]:
        return self.responses(set_name, {layer: Readout(layer) for layer in layers})

    def responses(
        self, set_name: str, readouts: Mapping[Label, Readout]
    ) -> dict[Label, ResponseMatrix]:
        """Rows follow the set's manifest. One pass computes all that is not at hand."""
        stimuli = self._stimuli(set_name)
        matrices = {label: self._matrix(stimuli, readout) for label, readout in readouts.items()}
        wanted = {matrices[label].prefix: (readouts[label], matrices[label]) for label in readouts}
        # Whole early layers are gigabytes each, and would only push all else out of the cache.
        cached = {
            prefix: matrix.n_bytes
            for prefix, (readout, matrix) in wanted.items()
            if readout.layer in self.layers.studied or readout.units is not None
            if matrix.n_bytes <= self._run.settings.cache_bytes / 4
        }
        self._run.hold(cached)
        if missing := [pair for pair in wanted.values() if not pair[1].is_at_hand]:
            render(self._run, stimuli, lambda _: self.keep_going())
            self._compute(set_name, missing)
            for _, matrix in missing:
                if matrix.prefix in cached:
                    matrix.keep()
        for readout, matrix in wanted.values():
            matrix.resolution = self._resolution(readout.layer, matrix)
        self._advance(set_name, 1)
        return matrices

    def convolution(self, layer: str) -> Convolution:
        request = features_pb2.GetConvolutionRequest(model=self.identity.model_message, layer=layer)
        with calling_features(self._run.settings) as (features, options):
            parts = list(features.GetConvolution(request, **options))
        first, kernel = parts[0], np.frombuffer(b"".join(part.chunk for part in parts), "<f4")
        return Convolution(
            kernel.reshape(first.kernel_shape), first.stride, first.padding, first.groups
        )

    def close(self) -> None:
        for matrix in self._matrices.values():
            matrix.close()

    def _stimuli(self, set_name: str) -> AnySet:
        stimuli = self._shown[set_name].stimuli
        if not isinstance(stimuli.design, AsTheyAre):
            return stimuli
        # Ready-made images are resized once, from their own size to this network's.
        wanted = {name: self.identity.preprocessing[name] for name in ("size", "interpolation")}
        return stimuli.model_copy(update={"design": stimuli.design.model_copy(update=wanted)})

    def _resolution(self, layer: str, matrix: ResponseMatrix) -> float:
        """From the first responses that are asked for: the whole layer's, for `selectivity`."""
        (model,) = (
            each for each in self.design.spec.models if each.shown_as == self.identity.model
        )
        if is_published_model(model) and not self.design.is_ready_made:
            return 0  # Every pixel is noisy and no unit has a bias, so all ties are exact zeros.
        if layer not in self._resolutions:
            energy = sum(matrix.map(lambda _, block: np.square(block, dtype=float).sum()))
            if not np.isfinite(energy):
                raise InputError(
                    f"{self.identity.model} gives responses in {layer} that are not finite. Check "
                    "its weights, or lower the gain of its initialisation.",
                    "models",
                )
            size = np.sqrt(energy / (matrix.n_images * matrix.n_units))
            self._resolutions[layer] = RESOLUTIONS[self.identity.runtime["precision"]] * size
        return self._resolutions[layer]

    def _matrix(self, stimuli: AnySet, readout: Readout) -> ResponseMatrix:
        units = None if readout.units is None else readout.units.tolist()
        key = content_key(stimuli.key, self.identity.computation, readout.layer, units)
        n_units = self.layers.known[readout.layer].n_units if units is None else len(units)
        prefix, n_images = f"cache/responses/{key}", stimuli.n_images
        matrix = ResponseMatrix(self._run.store, prefix, n_images, n_units, self.cores)
        return self._matrices.setdefault(key, matrix)

    def _compute(self, set_name: str, wanted: Sequence[tuple[Readout, ResponseMatrix]]) -> None:
        readouts, matrices = zip(*wanted, strict=True)
        ids = self.manifest(set_name).ids
        for matrix in matrices:
            matrix.begin(self._run.reserve_scratch(matrix.n_bytes))
        with calling_features(self._run.settings) as (features, options):
            stream = features.Respond(self._request(set_name, readouts), **options)
            for at, first, values in response_arrays(stream, ids, len(wanted)):
                matrices[at].spill(first, values)
                self._advance(set_name, (first + len(values)) / len(ids))

    def _request(self, set_name: str, readouts: Sequence[Readout]) -> features_pb2.RespondRequest:
        messages = [
            features_pb2.Readout(
                layer=each.layer,
                units=None if each.units is None else features_pb2.Units(indices=each.units),
            )
            for each in readouts
        ]
        shards = self._stimuli(set_name).shard_keys
        return self.identity.asked_for(self._run.project, shards, messages)

    def _advance(self, set_name: str, share: float) -> None:
        self._done[set_name] = share
        sizes = [shown.views.n_images for shown in self._shown.values()]
        self._run.advance(float(np.average(list(self._done.values()), weights=sizes)))
