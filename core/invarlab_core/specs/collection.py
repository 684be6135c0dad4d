"""A collection of meshes: what is asked for, and what its import found."""

from typing import Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Name, Sha256, Spec

Axis = Literal["+X", "-X", "+Y", "-Y", "+Z", "-Z"]


class Orientation(Spec):
    """The file's axis that points up, and the one that the object faces."""

    up: Axis
    front: Axis

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if self.up[1] == self.front[1]:
            raise ValueError("up and front must lie on different axes")
        return self


class CollectionSpec(Spec):
    name: Name | None = None
    upload: Sha256 | None = Field(None, description="The id of an uploaded zip of meshes")
    builtin: Literal["furniture"] | None = None
    orientation: Orientation | None = Field(
        None, description="For every class; ModelNet10 and glTF files need none"
    )
    class_orientations: dict[Name, Orientation] = Field(
        {}, description="For single classes; these come before `orientation`"
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.upload is None) == (self.builtin is None):
            raise ValueError("give either `upload` or `builtin`")
        if self.builtin and (self.orientation or self.class_orientations):
            raise ValueError("a built-in collection takes no orientation")
        return self


class MeshClass(Spec):
    name: str
    n_identities: int
    orientation: Orientation


class CollectionSummary(Spec):
    fingerprint: Sha256 = Field(description="A hash of every name, mesh and orientation")
    source: Literal["modelnet10", "furniture", "upload"]
    classes: list[MeshClass]
    ignored: list[str] = Field(description="Files that are not meshes")
    duplicates: list[list[str]] = Field(description="Groups of files with the same bytes")
