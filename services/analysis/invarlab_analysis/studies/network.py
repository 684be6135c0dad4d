"""One network, as the analyses see it: they ask it for responses and record rows about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

import numpy as np

from invarlab_analysis.stats.arrays import Floats, Indices
from invarlab_analysis.stats.connectivity import Convolution
from invarlab_analysis.stats.unit_types import UnitTypes
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_analysis.studies.stimuli import Manifest, StimulusSet, read_manifest, render
from invarlab_analysis.studies.streams import response_arrays
from invarlab_analysis.studies.tasks import NetworkTask
from invarlab_analysis.tables import Tables
from invarlab_core.hashing import content_key, item_seed
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import calling_features

Label = TypeVar("Label")


@dataclass(frozen=True)
class Readout:
    layer: str
    units: Indices | None = None


class Network:
    def __init__(self, run: StepRun, task: NetworkTask) -> None:
        self.design, self.identity, self.layers = task.design, task.network, task.layers
        self.stimulus_seed = task.stimuli["selectivity"].design.seed
        self.tables = Tables()
        self.selective: dict[tuple[str, str], Indices] = {}
        """By layer and class, once `selectivity` has run."""
        self.selectivity_index: dict[tuple[str, str], Floats] = {}
        self.types: dict[tuple[str, str], UnitTypes] = {}
        """Of each layer's and target's selective units, once `unit_types` has run."""
        self._matrices: dict[str, ResponseMatrix] = {}
        self.keep_going = run.keep_going
        self._run, self._stimuli = run, task.stimuli
        self._manifests: dict[str, Manifest] = {}
        self._shown = dict.fromkeys(task.stimuli, 0)

    def manifest(self, set_name: str) -> Manifest:
        if set_name not in self._manifests:
            self._manifests[set_name] = read_manifest(self._run, self._stimuli[set_name])
        return self._manifests[set_name]

    def record(self, table: str, layer: str, class_name: str, columns: Mapping[str, Any]) -> None:
        who = {"model": self.identity.model, "seed": self.identity.seed}
        where = {"layer": layer, "class": class_name}
        self.tables.add(table, {**who, **where, **columns, "stimulus_seed": self.stimulus_seed})

    def rng(self, *name: str) -> np.random.Generator:
        who = self.identity
        return np.random.default_rng(item_seed(who.seed, who.model, str(self.stimulus_seed), *name))

    def typed_units(
        self, layer: str, target: str, kind: str, azimuth: float | None = None
    ) -> Indices:
        """A target's invariant or specific units; with an azimuth, those that prefer it."""
        types, azimuths = self.types[layer, target], sorted(self.design.spec.unit_types.azimuths)
        chosen = (
            types.type == kind if azimuth is None else types.preferred == azimuths.index(azimuth)
        )
        return np.asarray(self.selective[layer, target][chosen])

    def selective_responses(
        self, set_name: str, layers: Sequence[str]
    ) -> dict[tuple[str, str], ResponseMatrix]:
        """By layer and target, the responses of the selective units alone."""
        groups = product(layers, self.design.targets)
        return self.responses(set_name, {g: Readout(g[0], self.selective[g]) for g in groups})

    def layer_responses(self, set_name: str, layers: Sequence[str]) -> dict[str, ResponseMatrix]:
        return self.responses(set_name, {layer: Readout(layer) for layer in layers})

    def responses(
        self, set_name: str, readouts: Mapping[Label, Readout]
    ) -> dict[Label, ResponseMatrix]:
        """Rows follow the set's manifest. One pass computes all that is not at hand."""
        stimuli = self._stimuli[set_name]
        matrices = {label: self._matrix(stimuli, readout) for label, readout in readouts.items()}
        wanted = {matrices[label].prefix: (readouts[label], matrices[label]) for label in readouts}
        # Whole early layers are gigabytes each, and would only push all else out of the cache.
        cached = {
            prefix: matrix.n_bytes
            for prefix, (readout, matrix) in wanted.items()
            if readout.layer in self.design.spec.layers or readout.units is not None
            if matrix.n_bytes <= self._run.settings.cache_bytes / 4
        }
        self._run.hold(cached)
        if missing := [pair for pair in wanted.values() if not pair[1].is_at_hand]:
            render(self._run, stimuli, lambda _: self.keep_going())
            self._compute(set_name, missing)
            for _, matrix in missing:
                if matrix.prefix in cached:
                    matrix.keep()
        self._advance(set_name, stimuli.design.n_images)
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

    def _matrix(self, stimuli: StimulusSet, readout: Readout) -> ResponseMatrix:
        units = None if readout.units is None else readout.units.tolist()
        key = content_key(stimuli.key, self.identity.computation, readout.layer, units)
        n_units = self.layers[readout.layer].n_units if units is None else len(units)
        prefix, n_images = f"cache/responses/{key}", stimuli.design.n_images
        matrix = ResponseMatrix(self._run.store, prefix, n_images, n_units)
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
                self._advance(set_name, first + len(values))

    def _request(self, set_name: str, readouts: Sequence[Readout]) -> features_pb2.RespondRequest:
        messages = [
            features_pb2.Readout(
                layer=each.layer,
                units=None if each.units is None else features_pb2.Units(indices=each.units),
            )
            for each in readouts
        ]
        shards = self._stimuli[set_name].shard_keys
        return self.identity.asked_for(self._run.project, shards, messages)

    def _advance(self, set_name: str, n_shown: int) -> None:
        self._shown[set_name] = n_shown
        total = sum(stimuli.design.n_images for stimuli in self._stimuli.values())
        self._run.advance(sum(self._shown.values()) / total)
