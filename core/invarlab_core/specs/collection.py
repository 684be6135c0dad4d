"""A collection of meshes or images: what is asked for, and what its import found."""

from typing import Literal, Self

from pydantic import Field, model_validator

from invarlab_core.specs.base import Name, Sha256, Spec

Axis = Literal["+X", "-X", "+Y", "-Y", "+Z", "-Z"]
# The one class of a collection whose files have none.
NO_CLASS = "unlabelled"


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
    upload: Sha256 | None = Field(None, description="The id of an uploaded zip of meshes or images")
    builtin: Literal["furniture"] | None = None
    orientation: Orientation | None = Field(
        None, description="For every class; ModelNet10 and glTF files need none"
    )
    class_orientations: dict[Name, Orientation] = Field(
        {}, description="For single classes; these come before `orientation`"
    )
    white_level: float | None = Field(
        None,
        gt=0,
        description="The value of white in images of over 8 bits, such as 4095 for 12-bit data",
    )

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.upload is None) == (self.builtin is None):
            raise ValueError("give either `upload` or `builtin`")
        if self.builtin and (self.orientation or self.class_orientations or self.white_level):
            raise ValueError("a built-in collection takes no orientation or white level")
        return self


class ObjectClass(Spec):
    name: str
    n_identities: int
    orientation: Orientation | None = Field(
        None, description="Absent for images, and for meshes that keep their files' axes"
    )


class CollectionSummary(Spec):
    fingerprint: Sha256 = Field(description="A hash of every name, label, image and posed mesh")
    source: Literal["modelnet10", "furniture", "upload"]
    content: Literal["meshes", "images"] = "meshes"
    n_images: int = Field(0, description="0 for meshes")
    columns: list[str] = Field([], description="The manifest's columns, if there is one")
    classes: list[ObjectClass]
    ignored: list[str] = Field(description="Files that are no part of the collection")
    duplicates: list[list[str]] = Field(description="Groups of files with the same bytes")
    conversions: dict[str, int] = Field({}, description="What was done to how many images")
