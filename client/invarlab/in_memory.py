"""Arrays and frames as the files that the server reads. Equal data give equal bytes."""

import io
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from invarlab.errors import SpecError

Data = bytes | pd.DataFrame | ArrayLike | Mapping[str, ArrayLike]
Images = ArrayLike | Mapping[str, ArrayLike]


@contextmanager
def as_file(data: Data) -> Iterator[IO[bytes]]:
    """A frame as CSV, an array as .npy, and arrays by name as .npz."""
    with tempfile.TemporaryFile() as file:
        if isinstance(data, bytes):
            file.write(data)
        elif isinstance(data, pd.DataFrame):
            _with_index(data).to_csv(file, index=False)
        elif isinstance(data, Mapping):
            with zipfile.ZipFile(file, "w") as archive:
                for name, values in data.items():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as to:
                        np.save(to, _plain_array(values, repr(name)))
        else:
            np.save(file, _plain_array(data, "The array"))
        yield file


@contextmanager
def as_image_zip(images: Images, labels: pd.DataFrame | None) -> Iterator[IO[bytes]]:
    from PIL import Image

    pictures, manifest = _with_manifest(images, labels)
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("manifest.csv"), manifest.to_csv(index=False))
            for name, image_id, image in zip(
                manifest["file"], manifest["id"], pictures, strict=True
            ):
                is_image = isinstance(image, Image.Image)
                picture = image if is_image else Image.fromarray(_pixels(image, image_id))
                picture.save(png := io.BytesIO(), "png", compress_level=1)
                archive.writestr(zipfile.ZipInfo(name), png.getvalue())
        yield file


def _with_manifest(images: Any, labels: pd.DataFrame | None) -> tuple[list[Any], pd.DataFrame]:
    is_named = isinstance(images, Mapping)
    if getattr(images, "ndim", 0) == 3 and images.shape[-1] in (3, 4):
        raise SpecError("That is one colour image. Give a list of images, or a mapping from ids.")
    pictures = list(images.values() if is_named else images)
    ids = [str(each) for each in (images if is_named else range(len(pictures)))]
    manifest = pd.DataFrame({"id": ids})
    if labels is not None:
        labels = _with_index(labels)
        if is_named:
            if "id" not in labels or sorted(map(str, labels["id"])) != sorted(ids):
                raise SpecError("`labels` needs a column `id` that names each image once.")
            manifest = manifest.merge(labels.astype({"id": str}), "left", "id")
        elif len(labels) != len(ids):
            raise SpecError(f"`labels` has {len(labels)} rows for {len(ids)} images.")
        else:
            manifest = labels if "id" in labels else labels.assign(id=ids)
    if "identity" not in manifest:
        manifest["identity"] = manifest["id"]
    manifest["file"] = [f"{place}.png" for place in range(len(ids))]
    return pictures, manifest


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index holds labels, and one of text holds ids. Any other only counts rows."""
    if not any(frame.index.names) and frame.index.inferred_type == "string":
        frame = frame.rename_axis("id")
    new = [name for name in frame.index.names if name and name not in frame]
    return (frame.reset_index(new) if new else frame).reset_index(drop=True)


def _pixels(image: ArrayLike, image_id: object) -> Any:
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise SpecError(
            f"Image {image_id} is {pixels.dtype} of shape {pixels.shape}. Give uint8 from 0 to "
            "255, as (height, width) or (height, width, 3 or 4)."
        )
    return pixels


def _plain_array(values: Any, name: str) -> Any:
    array = (
        np.ma.filled(values.astype(float), np.nan)
        if np.ma.isMaskedArray(values)
        else np.asarray(values)
    )
    if array.dtype != object:
        return array
    if not all(isinstance(each, str) for each in array.flat):
        raise SpecError(f"{name} must hold only numbers or only text.")
    return array.astype(str)
