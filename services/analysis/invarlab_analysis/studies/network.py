"""One network, as the analyses see it: they ask it for responses and record rows about it."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import prod
from typing import Any, TypeVar

import numpy as np

from invarlab_analysis.stats.arrays import Indices, Responses
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.responses import ResponseMatrix
from invarlab_analysis.studies.stimuli import Manifest, StimulusSet, read_manifest, render
from invarlab_analysis.studies.tasks import NetworkTask
from invarlab_analysis.tables import Tables
from invarlab_core.hashing import content_key
from invarlab_proto.features.v1 import features_pb2, features_pb2_grpc
from invarlab_proto.rpc import calling

Label = TypeVar("Label")


@dataclass(frozen=True)
class Readout:
    layer: str
    units: Indices | None = None


class Network:
    def __init__(self, run: StepRun, task: NetworkTask) -> None:
        self.design, self.identity, self.shapes = task.design, task.network, task.shapes
        self.stimulus_seed = task.stimuli["selectivity"].design.seed
        self.tables = Tables()
        self.selective: dict[tuple[str, str], Indices] = {}
        """By layer and target, once the selectivity analysis has run."""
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

    def selective_responses(self, set_name: str) -> dict[tuple[str, str], ResponseMatrix]:
        """By layer and target, the responses of the selective units alone."""
        readouts = {group: Readout(group[0], units) for group, units in self.selective.items()}
        return self.responses(set_name, readouts)

    def responses(
        self, set_name: str, readouts: Mapping[Label, Readout]
    ) -> dict[Label, ResponseMatrix]:
        """Rows follow the set's manifest. One pass computes all that the cache lacks."""
        stimuli = self._stimuli[set_name]
        matrices = {label: self._matrix(stimuli, readout) for label, readout in readouts.items()}
        self._run.hold({matrix.prefix: matrix.n_bytes for matrix in matrices.values()})
        missing = [label for label, matrix in matrices.items() if not matrix.is_stored]
        if missing:
            render(self._run, stimuli, lambda _: self._advance(set_name, 0))
            self._compute(set_name, [(readouts[label], matrices[label]) for label in missing])
        self._advance(set_name, stimuli.design.n_images)
        return matrices

    def _matrix(self, stimuli: StimulusSet, readout: Readout) -> ResponseMatrix:
        units = None if readout.units is None else readout.units.tolist()
        key = content_key(stimuli.key, self.identity.model_dump(), readout.layer, units)
        n_units = prod(self.shapes[readout.layer]) if units is None else len(units)
        prefix = f"cache/responses/{key}"
        return ResponseMatrix(self._run.store, prefix, stimuli.design.n_images, n_units)

    def _compute(self, set_name: str, wanted: Sequence[tuple[Readout, ResponseMatrix]]) -> None:
        readouts, matrices = zip(*wanted, strict=True)
        ids, settings = self.manifest(set_name).ids, self._run.settings
        done = [0] * len(wanted)
        with ExitStack() as stack:
            files = [
                stack.enter_context(tempfile.TemporaryFile(dir=settings.scratch)) for _ in wanted
            ]
            channel, options = stack.enter_context(
                calling("feature service", settings.features_address, settings)
            )
            request = self._request(set_name, readouts)
            stream = features_pb2_grpc.FeaturesStub(channel).Respond(request, **options)
            for at, batch_ids, values in response_arrays(
                stream, [matrix.n_units for matrix in matrices]
            ):
                if batch_ids != ids[done[at] : done[at] + len(batch_ids)]:
                    raise ValueError(f"The response to {batch_ids[0]} is out of place")
                matrices[at].spill(files[at], done[at], values)
                done[at] += len(batch_ids)
                self._advance(set_name, done[at])
            if done != [len(ids)] * len(wanted):
                raise ValueError(f"Responses came for {min(done)} of {len(ids)} images")
            for matrix, file in zip(matrices, files, strict=True):
                matrix.keep(file)

    def _request(self, set_name: str, readouts: Sequence[Readout]) -> features_pb2.RespondRequest:
        who = self.identity
        runtime: dict[str, Any] = who.runtime
        return features_pb2.RespondRequest(
            project=self._run.project,
            model=features_pb2.Model(name=who.model, weights=who.weights, seed=who.seed),
            runtime=features_pb2.Runtime(**runtime),
            shard_keys=self._stimuli[set_name].shard_keys,
            readouts=[
                features_pb2.Readout(
                    layer=each.layer,
                    units=None if each.units is None else features_pb2.Units(indices=each.units),
                )
                for each in readouts
            ],
        )

    def _advance(self, set_name: str, n_shown: int) -> None:
        self._shown[set_name] = n_shown
        total = sum(stimuli.design.n_images for stimuli in self._stimuli.values())
        self._run.advance(sum(self._shown.values()) / total)


def response_arrays(
    stream: Iterator[features_pb2.Responses], widths: Sequence[int]
) -> Iterator[tuple[int, list[str], Responses]]:
    """Put the chunks together again: each array's read-out, image ids and values."""
    for first in stream:
        shape = (len(first.ids), widths[first.readout])
        data = bytearray(first.chunk)
        while len(data) < 4 * prod(shape):
            data += next(stream).chunk
        yield first.readout, list(first.ids), np.frombuffer(data, "<f4").reshape(shape)
