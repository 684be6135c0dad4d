import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps

from invarlab_core.pixels import GREY, squared
from invarlab_renderer.images.png import SIGNATURE, chunk

SIZE = 16
GREYS = np.arange(256, dtype=np.uint8).reshape(SIZE, SIZE)
COLOURS = np.dstack([GREYS, GREYS.T, ~GREYS])
DEEP = GREYS.astype(np.uint16) * 257


def deep_colour_png(values):
    """Pillow cannot write one."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = struct.pack(">IIBBBBB", SIZE, SIZE, 16, 2, 0, 0, 0)
    parts = {b"IHDR": header, b"IDAT": zlib.compress(rows), b"IEND": b""}
    return SIGNATURE + b"".join(chunk(*part) for part in parts.items())


def assert_all_show(lab, files, expected, **options):
    lab.bring(files, **options)
    shown = lab.show(size=SIZE).pixels
    assert len(shown) == len(files)
    for name, pixels in shown.items():
        np.testing.assert_array_equal(pixels, expected, err_msg=name)


def test_every_mode_and_depth_of_grey_gives_the_same_pixels(lab):
    plain = Image.fromarray(GREYS)
    files = {f"{mode}.png": plain.convert(mode) for mode in ("L", "LA", "P", "RGB", "RGBA")}
    files |= {
        "deep.png": DEEP,
        "deep colour.png": deep_colour_png(np.dstack([DEEP] * 3)),
        "little.TIF": lab.saved(DEEP, "TIFF", compression="tiff_lzw"),
        "big.tiff": lab.saved(DEEP.astype(">u2"), "TIFF"),
        "wide.tif": lab.saved(DEEP.astype(np.int32), "TIFF"),
        "inverse.tif": lab.saved(~DEEP, "TIFF", tiffinfo={262: 0}),
        "float.tif": lab.saved(GREYS / np.float32(255), "TIFF"),
        "twelve.pgm": b"P5 16 16 4095\n" + np.rint(GREYS / 255 * 4095).astype(">u2").tobytes(),
    }
    assert_all_show(lab, files, np.dstack([GREYS] * 3))
    assert lab.summary.conversions == {"scaled to 8 bits": 8}


def test_every_format_of_colour_gives_the_same_pixels(lab):
    plain = Image.fromarray(COLOURS)
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    files = {
        "palette.png": plain.quantize(256),
        "palette gif.gif": lab.saved(plain, "GIF"),
        "inks.tif": lab.saved(plain.convert("CMYK"), "TIFF"),
        "profile.png": lab.saved(plain, icc_profile=profile),
        "misnamed.jpg": plain,
        "bitmap.bmp": lab.saved(plain, "BMP"),
        "web.webp": lab.saved(plain, "WEBP", lossless=True),
        "deep.png": deep_colour_png(COLOURS.astype(np.uint16) * 257),
    }
    assert_all_show(lab, files, COLOURS)


def test_inks_go_through_their_profile(lab):
    """In this profile every ink prints neutral grey, and only black darkens it."""
    identity = struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    curve, corners = bytes(range(256)), bytes([255, 128, 128, 0, 128, 128]) * 8
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + identity + curve * 4 + corners + curve * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    cyan = Image.new("CMYK", (SIZE, SIZE), (255, 0, 0, 128))
    lab.bring({"a.tif": lab.saved(cyan, "TIFF", icc_profile=profile)})
    # A lightness of 50 is 119 in sRGB.
    np.testing.assert_allclose(lab.show(size=SIZE).pixels["a"], 119, atol=2)


def test_images_are_shown_upright(lab):
    files = {}
    stored = {2: COLOURS[:, ::-1], 3: np.rot90(COLOURS, 2), 6: np.rot90(COLOURS)}
    for orientation, pixels in (stored | {8: np.rot90(COLOURS, -1)}).items():
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        for kind in ("PNG", "TIFF"):
            files[f"{kind}{orientation}.{kind}"] = lab.saved(pixels, kind, exif=exif)
    assert_all_show(lab, files, COLOURS)
    assert lab.summary.conversions == {"turned upright": 8}


def test_transparency_lies_on_grey(lab):
    opacity = GREYS.T[..., None]
    expected = np.rint(COLOURS * (opacity / 255) + GREY[0] * (1 - opacity / 255))
    assert_all_show(lab, {"a.png": np.dstack([COLOURS, opacity])}, expected)
    keyed = {
        "palette.png": lab.saved(Image.fromarray(GREYS).convert("P"), transparency=3),
        "grey.png": lab.saved(GREYS, transparency=3),
        "deep.png": lab.saved(DEEP, transparency=3 * 257),
    }
    assert_all_show(lab, keyed, np.dstack([np.where(GREYS == 3, GREY[0], GREYS)] * 3))


def test_an_unclear_white_is_asked_for(lab):
    twelve_bit = np.rint(GREYS / 255 * 4095).astype(np.uint16)
    for data, white in [
        (lab.saved(twelve_bit), 4095),
        (lab.saved(GREYS.astype(np.int32), "TIFF"), 255),
        (lab.saved(GREYS.astype(np.float32), "TIFF"), 255),
    ]:
        message = lab.refusal({"a.tif": data})
        assert "a.tif" in message
        assert "white_level" in message
        assert_all_show(lab, {"a.tif": data}, np.dstack([GREYS] * 3), white_level=white)
    assert "up to 4095" in lab.refusal({"a.png": twelve_bit}, white_level=1023)
    colour = {"a.png": deep_colour_png(np.dstack([twelve_bit] * 3))}
    assert "nearly black" in lab.refusal(colour)
    assert "16-bit colour" in lab.refusal(colour, white_level=4095)


def test_a_dark_image_among_bright_ones_stays_dark(lab):
    lab.bring({"bright.png": DEEP, "dark.png": DEEP // 17})
    assert lab.show(size=SIZE).pixels["dark"].max() == 15


def test_every_faulty_image_is_named(lab):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="u1"))
    frames = {"save_all": True, "append_images": [ImageOps.invert(noise)]}
    cut_short = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF")
    faults = {f"cut {kind}.{kind}": (lab.saved(noise, kind)[:-200], "") for kind in cut_short}
    faults |= {
        f"film {kind}.{kind}": (lab.saved(noise, kind, **frames), "is an animation or a stack")
        for kind in ("GIF", "PNG", "TIFF")
    }
    inks = lab.saved(noise.convert("CMYK"), "TIFF", icc_profile=b"damaged")
    faults |= {
        "empty.png": (b"", "is none of PNG"),
        "inks.tif": (inks, "has a CMYK profile"),
        "nan.tif": (lab.saved(np.full((4, 4), np.nan, "f4"), "TIFF"), "has pixels that are not"),
        "signed.tif": (lab.saved(np.full((4, 4), -1, "f4"), "TIFF"), "has values down to -1"),
    }
    good = {"good.png": noise, "camera.jpg": lab.saved(noise, "MPO", **frames)}
    message = lab.refusal(good | {name: data for name, (data, _) in faults.items()})
    assert f"{len(faults)} of {len(faults) + 2} images" in message
    for name, (_, cause) in faults.items():
        assert f"{name}: it {cause}" in message


def test_a_check_without_the_pixels_finds_what_decoding_would(lab):
    noise = np.random.default_rng(0).integers(256, size=(200, 300, 3), dtype="u1")
    jpeg, plain = lab.saved(noise, "JPEG", restart_marker_rows=1), lab.saved(noise)
    middle, table = len(jpeg) // 2, jpeg.index(b"\xff\xc4") + 5
    faults = {
        "table.jpg": jpeg[:table] + b"\xff" * 16 + jpeg[table + 16 :],
        "marker.jpg": jpeg[:middle] + b"\xff\xd8" + jpeg[middle:],
        "bit.png": plain[:-99] + bytes([plain[-99] ^ 1]) + plain[-98:],
    }
    assert "3 of 3 images" in lab.refusal(faults)

    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    late_tag = chunk(b"eXIf", sideways.tobytes()[6:])
    size = plain[16:24]
    one_frame = chunk(b"acTL", b"\0\0\0\1" + bytes(4)) + chunk(b"fcTL", bytes(4) + size + bytes(14))
    files = {
        "late tag.png": plain[:-12] + late_tag + plain[-12:],
        "one frame.png": plain[:33] + one_frame + plain[33:],
        "progressive.jpg": lab.saved(noise, "JPEG", progressive=True),
        "trailer.jpg": jpeg + b"a phone's own data",
    }
    assert lab.bring(files).conversions == {"turned upright": 1}
    assert len(lab.show(size=SIZE).pixels) == 4


def test_the_pixel_limit_names_its_setting(lab):
    assert "INVARLAB_MAX_PIXELS" in lab.refusal({"a.png": GREYS}, {"max_pixels": 255})
    assert lab.bring({"a.png": GREYS}, {"max_pixels": 256}).n_images == 1


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_mixed_sizes_are_resized_as_torchvision_does(lab, interpolation):
    from torchvision.transforms import InterpolationMode, Resize

    random = np.random.default_rng(0)
    shapes = [(300, 211, 3), (9, 40, 3), (32, 32, 3), (70, 90)]
    files = {
        f"{n}.jpg": lab.saved(random.integers(256, size=shape, dtype="u1"), "JPEG")
        for n, shape in enumerate(shapes)
    }
    lab.bring(files)
    resize = Resize((32, 32), InterpolationMode(interpolation))
    shown = lab.show(size=32, interpolation=interpolation).pixels
    for data, pixels in zip(files.values(), shown.values(), strict=True):
        np.testing.assert_array_equal(pixels, resize(Image.open(io.BytesIO(data)).convert("RGB")))


def test_padding_and_cropping_keep_proportions(lab):
    wide = Image.fromarray(np.hstack([GREYS] * 3))
    lab.bring({"a.png": wide})
    padded = ImageOps.pad(wide.convert("RGB"), (20, 20), Image.Resampling.BILINEAR, GREY)
    np.testing.assert_array_equal(lab.show(size=20, fit="pad").pixels["a"], padded)
    np.testing.assert_array_equal(lab.show(size=SIZE, fit="crop").pixels["a"][..., 0], GREYS)
    assert np.asarray(squared(Image.new("L", (900, 1)), 8, "bilinear", "pad")).min() == 0
