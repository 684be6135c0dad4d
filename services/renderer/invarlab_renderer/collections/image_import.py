"""Import an upload of images. Each is checked, and stored as it came."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Generator
from dataclasses import dataclass

from invarlab_core.errors import InputError
from invarlab_core.hashing import content_key
from invarlab_core.settings import Settings
from invarlab_core.specs.collection import CollectionSpec, CollectionSummary, ObjectClass
from invarlab_renderer.collections.archive import Archive, Member
from invarlab_renderer.collections.image_layout import image_rows
from invarlab_renderer.collections.layout import ignored_files, natural_order
from invarlab_renderer.collections.loading import Progress, load_all
from invarlab_renderer.collections.manifest import Labels, label_files
from invarlab_renderer.collections.packs import PackWriter
from invarlab_renderer.collections.problems import refuse_any
from invarlab_renderer.collections.stored_images import StoredImage
from invarlab_renderer.images.colours import eight_bit
from invarlab_renderer.images.decoding import decoded

_MOST_BYTES_PER_PIXEL = 16
_ROOM_FOR_METADATA = 16 << 20
# 4,095 of 65,535, as an 8-bit level.
_TWELVE_BIT_WHITE = 16


@dataclass(frozen=True)
class _Checked:
    data: bytes
    sha256: str
    conversions: list[str]
    brightest: int | None


def import_images(
    spec: CollectionSpec,
    archive: Archive,
    files: list[Member],
    packs: PackWriter,
    settings: Settings,
) -> Generator[Progress, None, CollectionSummary]:
    if spec.orientation or spec.class_orientations:
        raise InputError("The upload holds images, which take no orientation.", "orientation")
    manifest = label_files(archive, files, settings)
    rows = image_rows(manifest)
    members = list(dict.fromkeys(member for member, _ in rows))
    places: dict[str, tuple[int, int, int]] = {}
    hashes: dict[Member, str] = {}
    brightest: dict[str, int] = {}
    conversions: Counter[str] = Counter()

    def check(member: Member) -> _Checked:
        if member.info.file_size > _MOST_BYTES_PER_PIXEL * settings.max_pixels + _ROOM_FOR_METADATA:
            raise InputError("it is larger than any image within INVARLAB_MAX_PIXELS")
        data = archive.read(member)
        try:
            with decoded(data, settings.max_pixels, rough=True) as source:
                picture = eight_bit(source, spec.white_level)
        except InputError as error:
            raise InputError(f"it {error}") from error
        sha256 = hashlib.sha256(data).hexdigest()
        return _Checked(data, sha256, picture.conversions, picture.brightest)

    def keep(member: Member, file: _Checked) -> None:
        if file.sha256 not in places:
            places[file.sha256] = (*packs.add(file.data), len(file.data))
        hashes[member] = file.sha256
        conversions.update(file.conversions)
        if file.brightest:
            brightest[str(member.path)] = file.brightest

    yield from load_all(members, check, keep, "images", settings.threads)
    if max(brightest.values(), default=0) <= _TWELVE_BIT_WHITE:
        refuse_any(
            "These images use a sixteenth of their depth or less, and would be nearly black. Give "
            "the collection a `white_level`: 4095 for 12-bit data, or 65535 if they are that dark",
            list(brightest),
        )
    packs.finish(
        white_level=spec.white_level,
        images=[StoredImage(row=row, place=places[hashes[member]]) for member, row in rows],
    )
    copies = defaultdict(list)
    for member, sha256 in hashes.items():
        copies[sha256].append(str(member.path))
    return CollectionSummary(
        fingerprint=content_key(spec.white_level, [(row, hashes[member]) for member, row in rows]),
        source="upload",
        content="images",
        n_images=len(rows),
        columns=manifest.columns,
        classes=_classes([row for _, row in rows]),
        ignored=ignored_files(archive, manifest),
        duplicates=[paths for paths in copies.values() if len(paths) > 1],
        conversions=dict(conversions),
    )


def _classes(rows: list[Labels]) -> list[ObjectClass]:
    counts = Counter(str(name) for name, _ in {(row["class"], row["identity"]) for row in rows})
    return [ObjectClass(name=name, n_identities=counts[name]) for name in natural_order(counts)]
