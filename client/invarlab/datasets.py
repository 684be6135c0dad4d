"""`invarlab data fetch`: public meshes, verified before they are used."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import httpx

from invarlab.attachments import Attachment
from invarlab.connection import connection
from invarlab.display import Display, progress_display
from invarlab.errors import InvarlabError
from invarlab.importing import attach


@dataclass(frozen=True)
class Dataset:
    file_name: str
    url: str
    sha256: str
    terms: str


DATASETS = {
    "modelnet10": Dataset(
        "ModelNet10.zip",
        "https://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
        "ModelNet10 (Wu et al., CVPR 2015) is for academic research only.",
    )
}


def fetch(dataset: Dataset, folder: Path) -> str:
    """Download the archive unless `folder` has it, import it, and give the collection's id."""
    target = folder / dataset.file_name
    with progress_display() as display:
        display.say(dataset.terms)
        if target.exists():
            _verify(target, dataset, f"{target} exists, but is not the archive")
        else:
            _download(dataset, target, display)
        display.say(f"Verified {target}")
        with connection() as client:
            meshes = Attachment((), "collections", {"upload": target}, {"name": target.name})
            return attach(client, meshes, display)


def _download(dataset: Dataset, target: Path, display: Display) -> None:
    display.show(f"Downloading {dataset.url}")
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.partial")
    try:
        with (
            httpx.stream("GET", dataset.url, follow_redirects=True, timeout=60) as response,
            partial.open("wb") as file,
        ):
            size = int(response.raise_for_status().headers.get("content-length", 0))
            for chunk in response.iter_bytes():
                file.write(chunk)
                display.advance(file.tell() / size if size else 0)
        _verify(partial, dataset, f"What {dataset.url} sent is not the archive")
        partial.replace(target)
    except httpx.HTTPError as error:
        cause = str(error).partition("\n")[0]
        raise InvarlabError(
            f"Cannot download {dataset.url}: {cause}. Give a mirror with --url, "
            f"or put the archive at {target}."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _verify(path: Path, dataset: Dataset, complaint: str) -> None:
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != dataset.sha256.lower():
        raise InvarlabError(f"{complaint}: its SHA-256 is {found}, not {dataset.sha256}.")
