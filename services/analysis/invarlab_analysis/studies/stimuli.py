"""Stimulus sets: the step that makes one, and how later steps find its images."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from invarlab_analysis.stats.arrays import Indices
from invarlab_analysis.step_run import Outcome, StepRun
from invarlab_core.shards import SHARD_IMAGES, read_shard, shard_keys
from invarlab_core.specs.collection import CollectionSummary
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.stimulus_sets import Design
from invarlab_proto.renderer.sets import StoredSet
from invarlab_proto.renderer.v1 import renderer_pb2_grpc
from invarlab_proto.rpc import calling


class AnySet(StoredSet):
    """What studies add to a stored set."""

    @property
    def shard_keys(self) -> list[str]:
        return shard_keys(self.prefix, self.n_images)

    @property
    def name(self) -> str | None:
        """Only a unit study has several sets to tell apart."""
        return self.design.name if isinstance(self.design, StimulusDesign) else None

    @property
    def labels(self) -> dict[str, Any]:
        """The columns that its tables add."""
        if isinstance(self.design, StimulusDesign):
            return {"set": self.design.name, "stimulus_seed": self.design.seed}
        return {}

    @property
    def contact_sheet(self) -> str:
        return f"figures/{'-'.join(map(str, ['stimuli', *self.labels.values()]))}.png"


class Collection:
    """The imported collection that a plan step builds on."""

    def __init__(self, run: StepRun) -> None:
        imported = run.result_of(run.params["import_step"])
        self.summary = CollectionSummary.model_validate(imported["summary"])
        self.prefix = imported["prefix"]
        self._where = {
            "fingerprint": self.summary.fingerprint,
            "collection_prefix": self.prefix,
        }

    def images(self, design: Design, n_images: int) -> AnySet:
        return AnySet(**self._where, design=design, n_images=n_images)


def render(run: StepRun, stimuli: AnySet, advance: Callable[[float], None]) -> None:
    """Make the shards that the cache lacks, and keep all of them until this step ends."""
    run.hold({stimuli.prefix: stimuli.n_bytes})
    with calling("renderer", run.settings.renderer_address, run.settings) as (channel, options):
        renderer = renderer_pb2_grpc.RendererStub(channel)
        for progress in renderer.RenderSet(stimuli.request(run.project), **options):
            advance(progress.done / progress.total)


def read_images(run: StepRun, stimuli: AnySet, rows: Indices) -> NDArray[np.uint8]:
    """The images at these rows of the manifest, as (*rows.shape, *image_shape)."""
    render(run, stimuli, lambda _: run.keep_going())
    keys = stimuli.shard_keys
    images = np.empty((*rows.shape, *stimuli.image_shape), np.uint8)
    shard_of, place = np.divmod(rows, SHARD_IMAGES)
    for shard in np.unique(shard_of):
        pixels = read_shard(run.store, keys[shard])["pixels"]
        images[shard_of == shard] = pixels[place[shard_of == shard]]
    return images


def make_stimulus_set(run: StepRun) -> Outcome:
    stimuli = AnySet.model_validate(run.params)
    render(run, stimuli, run.advance)
    outcome = Outcome({"summary": {"n_images": stimuli.n_images, "key": stimuli.key}})
    labels = stimuli.labels
    with calling("renderer", run.settings.renderer_address, run.settings) as (channel, options):
        renderer = renderer_pb2_grpc.RendererStub(channel)
        for part in renderer.DescribeSet(stimuli.request(run.project), **options):
            if part.HasField("manifest_json"):
                outcome.tables.add_records("manifest", json.loads(part.manifest_json), **labels)
            elif part.HasField("calibration_json"):
                rows = json.loads(part.calibration_json)
                outcome.tables.add_records("calibration", rows, **labels)
            else:
                outcome.artifacts[stimuli.contact_sheet] = part.contact_sheet_png
    return outcome
