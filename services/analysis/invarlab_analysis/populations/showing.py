"""Showing a set to a network, unless the cache has the read-outs."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

import pandas as pd
from pydantic import BaseModel

from invarlab_analysis.frames import frame_of
from invarlab_analysis.populations.layer_arrays import LayerArrays
from invarlab_analysis.stats.products import Products
from invarlab_analysis.step_run import StepRun
from invarlab_analysis.studies.identity import NetworkIdentity
from invarlab_analysis.studies.stimuli import AnySet, render
from invarlab_analysis.studies.streams import product_matrices, response_arrays
from invarlab_core import versions
from invarlab_core.hashing import content_key
from invarlab_core.specs.features_study import Readout
from invarlab_core.specs.unit_design import Layers
from invarlab_proto.features.v1 import features_pb2
from invarlab_proto.models import calling_features

# Of a step's progress; the rest is for what it makes of the read-outs.
_SHARE = 0.9


class Showing(BaseModel):
    network: NetworkIdentity
    layers: Layers
    stimuli: AnySet
    readout: Readout = Readout()
    zscore: bool = False

    @property
    def key(self) -> str:
        readout = self.readout.model_dump(exclude={"similarity"})
        how = [list(self.layers), readout, self.zscore]
        return content_key(self.stimuli.key, self.network.computation, how)

    def responses(self, run: StepRun, ids: list[str]) -> LayerArrays:
        def compute() -> LayerArrays:
            with calling_features(run.settings) as (features, options):
                stream = features.Respond(self._request(run), **options)
                found = response_arrays(stream, ids, len(self.layers))
                # The first batch tells how wide each read-out is.
                opening = list(islice(found, len(self.layers)))
                arrays = LayerArrays(run, len(ids), [each.shape[1] for *_, each in opening], "<f4")
                for layer, first, values in chain(opening, found):
                    arrays.write(layer, first, values)
                    run.advance(_SHARE * (first + len(values)) / len(ids))
            return arrays

        return self._cached(run, "responses", compute)

    def products(self, run: StepRun, ids: list[str]) -> Iterator[tuple[str, Products]]:
        """Each layer's name and inner products. Only one layer's are in memory at a time."""
        side, precision = len(ids) + 2, self.network.runtime["precision"]

        def compute() -> LayerArrays:
            arrays = LayerArrays(run, side, [side] * len(self.layers), "<f8")
            request = features_pb2.CompareRequest(responses=self._request(run), zscore=self.zscore)
            with calling_features(run.settings) as (features, options):
                stream = features.Compare(request, **options)
                found = product_matrices(
                    stream, ids, len(self.layers), lambda done: run.advance(_SHARE * done)
                )
                for layer, (matrix, magnitude) in enumerate(found):
                    arrays.write(layer, 0, matrix)
                    arrays.magnitudes[layer] = magnitude
            return arrays

        arrays = self._cached(run, "products", compute)
        for layer, name in enumerate(self.layers):
            run.advance(_SHARE + (1 - _SHARE) * layer / len(self.layers))
            matrix, magnitude = arrays.rows(layer, 0, side), arrays.magnitudes[layer]
            yield name, Products.of_network(matrix, precision, magnitude)

    def _cached(self, run: StepRun, kind: str, compute: Callable[[], LayerArrays]) -> LayerArrays:
        prefix = f"cache/readouts/{content_key(kind, versions.POPULATIONS, self.key)}"
        if not (arrays := LayerArrays.restored(run, prefix)):
            render(run, self.stimuli, lambda _: run.keep_going())
            arrays = compute()
            arrays.keep(prefix)
        return arrays

    def _request(self, run: StepRun) -> features_pb2.RespondRequest:
        units, size = self.readout.units, self.readout.projection
        how = features_pb2.Readout(
            units=features_pb2.Units(indices=units) if units else None,
            pool=self.readout.pool or "",
            projection=features_pb2.Projection(size=size, seed=self.readout.seed) if size else None,
        )
        readouts = [features_pb2.Readout(layer=name) for name in self.layers]
        for readout in readouts:
            readout.MergeFrom(how)
        return self.network.asked_for(run.project, self.stimuli.shard_keys, readouts)


def manifest_of(run: StepRun, stimuli: AnySet) -> pd.DataFrame:
    return frame_of(run.tables_of([stimuli.key], "manifest"))
