import csv
import io
import json
import os
import re
import secrets
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

from invarlab.stack.processes import reserve_port
from invarlab_core import versions
from invarlab_core.errors import InputError
from invarlab_core.settings import Settings
from invarlab_core.shards import shard_keys
from invarlab_core.specs.collection import CollectionSpec
from invarlab_core.specs.image_sets import AsTheyAre, Transformed
from invarlab_proto.renderer.v1 import renderer_pb2, renderer_pb2_grpc
from invarlab_proto.rpc import calling
from invarlab_renderer.export import zipped_set
from invarlab_renderer.images.png import png

SIZE = 32
NAMES = ["=1+1", "'=x", "-a", "@b", "../é/..", "CON", "con", 'a, "b"', "猫", "犬"]
TEXTURES = np.random.default_rng(0).integers(0, 256, (len(NAMES), 40, 50, 3), np.uint8)
VIEWS = {"classes": ["+c"], "factor": "scale", "recipe": {"size": SIZE}}


def bring(lab):
    table = io.StringIO()
    rows = [
        [f"{at}.png", *[f"'{name}" if "=" in name else name] * 3, "+c"]
        for at, name in enumerate(NAMES)
    ]
    csv.writer(table).writerows([["file", "id", "identity", "=note", "class"], *rows])
    files = {f"{at}.png": texture for at, texture in enumerate(TEXTURES)}
    lab.bring(files | {"manifest.csv": table.getvalue()})


@pytest.mark.parametrize(
    "design",
    [
        {"size": SIZE},
        {"size": SIZE, "transform": {"rotation": [-22.5, 0]}},
        VIEWS | {"n_identities": len(NAMES), "levels": {"within": 1}, "scrambled": True},
    ],
    ids=["as they are", "transformed", "views"],
)
def test_an_exported_set_imports_with_the_same_ids_and_pixels(lab, design):
    bring(lab)
    shown, images = lab.show(**design), lab.open(**design)
    assert set(shown.column("identity")) == set(NAMES)
    list(images.render())
    chunks = list(zipped_set(shown.manifest, images.records(), 2, 5000))
    assert max(map(len, chunks)) == 5000
    with zipfile.ZipFile(io.BytesIO(b"".join(chunks))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    table = list(csv.reader(io.StringIO(files["manifest.csv"].decode("utf-8-sig"))))
    assert [row[0] for row in table[1:]] == sorted(files.keys() - {"manifest.csv"})
    assert all(re.fullmatch(r"images/\d+_[\w.-]*\.png", row[0], re.ASCII) for row in table[1:])
    assert not [cell for row in table for cell in row if re.match(r"[=+@]|-\D", cell)]

    lab.bring(files)
    again = lab.show(size=SIZE)
    assert again.pixels.keys() == shown.pixels.keys()
    rows = {row["id"]: row for row in again.manifest}
    for row in shown.manifest:
        assert (again.pixels[row["id"]] == np.atleast_3d(shown.pixels[row["id"]])).all()
        for column in row.keys() & {"class", "identity", "level", "=note"}:
            assert rows[row["id"]][column] == pytest.approx(row[column])


def test_single_images_need_only_their_own_shards(lab):
    bring(lab)
    design = VIEWS | {"n_identities": 1, "levels": list(np.linspace(1, 2, 130)), "scrambled": True}
    whole, images = list(lab.show(**design).pixels.values()), lab.open(**design)
    for row in (259, 256):
        assert np.array_equal(images.image(row), whole[row])
    assert list(lab.store.sizes(images.prefix)) == shard_keys(images.prefix, 260)[1:]
    for row in (-1, 260):
        with pytest.raises(InputError, match="from 0 to 259"):
            images.image(row)


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize("pixels", [TEXTURES[0], TEXTURES[1, ..., 0], TEXTURES[2, :1, :1]])
def test_pillow_reads_the_pngs(pixels):
    opened(png(pixels)).verify()
    assert np.array_equal(opened(png(pixels)), pixels)


def test_the_service_imports_renders_describes_and_exports(lab, tmp_path, monkeypatch):
    address = f"127.0.0.1:{reserve_port()}"
    monkeypatch.setenv("INVARLAB_SERVICE_TOKEN", secrets.token_hex(16))
    environment = os.environ | {
        "INVARLAB_STORE_URL": (tmp_path / "store").as_uri(),
        "INVARLAB_RENDERER_ADDRESS": address,
    }
    spec = CollectionSpec(upload=lab.upload({"a.png": TEXTURES[0], "b.png": TEXTURES[1]}))
    importing = renderer_pb2.ImportCollectionRequest(
        project="default",
        spec_json=spec.model_dump_json(),
        prefix="c",
        version=versions.COLLECTIONS,
    )

    def stimuli(design, prefix):
        return renderer_pb2.StimulusSet(
            project="default",
            collection_prefix="c",
            design_json=design.model_dump_json(),
            prefix=prefix,
            version=versions.STIMULI,
        )

    turned = Transformed(transform={"rotation": list(range(0, 360, 45))})
    with subprocess.Popen([sys.executable, "-m", "invarlab_renderer"], env=environment) as server:
        try:
            with calling("renderer", address, Settings()) as (channel, options):
                renderer = renderer_pb2_grpc.RendererStub(channel)
                *_, last = renderer.ImportCollection(importing, **options)
                assert json.loads(last.summary_json)["content"] == "images"
                listing = renderer_pb2.ListImagesRequest(project="default", collection_prefix="c")
                (part,) = renderer.ListImages(listing, **options)
                assert [row["file"] for row in json.loads(part.manifest_json)] == ["a.png", "b.png"]
                for design, n_images in [(AsTheyAre(), 2), (turned, 16)]:
                    request = stimuli(design, design.kind)
                    *_, last = renderer.RenderSet(request, **options)
                    first, *_, sheet = renderer.DescribeSet(request, **options)
                    manifest = json.loads(first.manifest_json)
                    assert last.done == last.total == len(manifest) == n_images
                    assert opened(sheet.contact_sheet_png).mode == "RGB"

                parts = renderer.ExportSet(stimuli(turned, "evicted"), **options)
                chunks = [part.zip_chunk for part in parts]
                assert max(map(len, chunks)) == 1 << 20
                for side in (0, 50):
                    ask = renderer_pb2.GetImageRequest(set=request, row=9, thumbnail_size=side)
                    image = renderer.GetImage(ask, **options)
                    assert opened(image.png).width == (side or 224)
                    with zipfile.ZipFile(io.BytesIO(b"".join(chunks))) as archive:
                        exported = archive.read("images/10_b_rotation_45.png")
                    assert (image.png == exported) == (side == 0)
        finally:
            server.terminate()
