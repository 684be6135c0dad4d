"""A stimulus set as its step's parameters give it: where it is stored, and how to ask for it."""

import math

from pydantic import BaseModel

from invarlab_core import versions
from invarlab_core.hashing import content_key
from invarlab_core.specs.stimuli import StimulusDesign
from invarlab_core.specs.stimulus_sets import Design
from invarlab_proto.renderer.v1 import renderer_pb2


class StoredSet(BaseModel):
    """A design applied to a collection. Its shards live in the cache, and can be made again."""

    fingerprint: str
    collection_prefix: str
    design: Design
    n_images: int
    version: int = versions.STIMULI

    @property
    def key(self) -> str:
        design = self.design.model_dump(mode="json")
        return content_key("stimulus_set", self.version, self.fingerprint, design)

    @property
    def prefix(self) -> str:
        return f"cache/stimuli/{self.key}"

    @property
    def n_bytes(self) -> int:
        return self.n_images * math.prod(self.image_shape)

    @property
    def image_shape(self) -> tuple[int, ...]:
        if isinstance(self.design, StimulusDesign):
            return self.design.recipe.image_shape
        return self.design.size, self.design.size, 3

    def request(self, project: str) -> renderer_pb2.StimulusSet:
        return renderer_pb2.StimulusSet(
            project=project,
            collection_prefix=self.collection_prefix,
            design_json=self.design.model_dump_json(),
            prefix=self.prefix,
            version=self.version,
        )
