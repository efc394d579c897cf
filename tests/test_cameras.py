"""What phones, cameras and scanners put around a picture: colours, thumbnails and EXIF."""

import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from gaeor_mm.scans.images import full_size, opened

pillow_heif.register_heif_opener()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

GREEN = (72, 124, 50)
RGB = np.random.default_rng(0).integers(4, size=(24, 32, 3), dtype=np.uint8) * 80
# From linear light in each space to linear sRGB, as CSS Color 4 and ITU-R BT.2407 give them.
FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
FROM_2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
FROM_ADOBE = [[1.3984, -0.3984, 0], [0, 1, 0], [0, -0.0429, 1.0429]]


def light(levels):
    signal = np.divide(levels, 255)
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def levels(matrix, linear):
    return np.interp(np.dot(matrix, linear), light(np.arange(256)), np.arange(256))


def pixels(path, **options):
    with opened(path, **options) as image:
        return np.array(image).astype(int)


def save_with_codes(path, colour, primaries, curve):
    image = Image.new("RGB", (64, 64), colour)
    if path.suffix == ".heic":
        codes = dict(color_primaries=primaries, transfer_characteristics=curve)
        image.save(path, quality=95, matrix_coefficients=6, full_range_flag=1, **codes)
    elif path.suffix == ".avif":
        image.save(path, quality=95)
        content = bytearray(path.read_bytes())
        struct.pack_into(">2H", content, content.index(b"colrnclx") + 8, primaries, curve)
        path.write_bytes(content)
    else:
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([primaries, curve, 0, 1]))
        image.save(path, pnginfo=chunks)


@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
@pytest.mark.parametrize(
    ("colour", "primaries", "curve", "expected"),
    [
        (GREEN, 1, 13, GREEN),
        (GREEN, 2, 2, GREEN),
        (GREEN, 12, 13, levels(FROM_P3, light(GREEN))),
        ((100, 124, 70), 9, 13, levels(FROM_2020, light((100, 124, 70)))),
        (GREEN, 1, 8, levels(np.eye(3), np.divide(GREEN, 255))),
        # BT.2408 puts an 18% grey card at 38% of either HDR signal, and paper at 58% and 75%.
        ((97, 97, 97), 9, 16, levels(np.eye(3), [26 / 203] * 3)),
        ((149, 149, 149), 9, 16, (255, 255, 255)),
        ((97, 97, 97), 9, 18, levels(np.eye(3), [0.18] * 3)),
        ((192, 192, 192), 9, 18, (255, 255, 255)),
    ],
)
def test_colours_that_are_stated_by_codes(tmp_path, suffix, colour, primaries, curve, expected):
    save_with_codes(tmp_path / f"a.{suffix}", colour, primaries, curve)
    assert np.abs(pixels(tmp_path / f"a.{suffix}") - expected).max() <= 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif"])
def test_a_profile_counts_by_what_it_does_and_not_by_its_name(tmp_path, suffix):
    profile = imagecodecs.cms_profile(
        "rgb",
        whitepoint=(0.3127, 0.329),
        primaries=(0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
        transferfunction=np.round(65535 * light(np.arange(256))).astype(np.uint16),
    )
    profile = profile.replace("RGB ".encode("utf-16-be"), "sRGB".encode("utf-16-be"))
    path = tmp_path / f"a.{suffix}"
    options = {} if suffix == "tif" else {"quality": 95}
    Image.new("RGB", (64, 64), GREEN).save(path, icc_profile=profile, **options)
    with Image.open(path) as saved:
        assert "sRGB".encode("utf-16-be") in saved.info["icc_profile"]
    assert np.abs(pixels(path) - levels(FROM_P3, light(GREEN))).max() <= 3


def test_a_true_srgb_profile_changes_no_pixel(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=profile)
    assert np.array_equal(pixels(tmp_path / "a.png"), RGB)


@pytest.mark.parametrize("rule", ["R03", "R98"])
def test_a_camera_states_adobe_rgb_in_its_exif(tmp_path, rule):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: rule}}
    Image.new("RGB", (8, 8), (90, 124, 50)).save(tmp_path / "a.png", exif=exif)
    adobe = levels(FROM_ADOBE, np.divide((90, 124, 50), 255) ** 2.2)
    expected = adobe if rule == "R03" else (90, 124, 50)
    assert np.abs(pixels(tmp_path / "a.png") - expected).max() <= 1


def test_a_heics_thumbnail_is_never_taken_for_the_picture(tmp_path):
    image = Image.fromarray(RGB).resize((256, 192))
    image.save(tmp_path / "with.heic", thumbnails=[100])
    image.save(tmp_path / "without.heic")
    drafted = pixels(tmp_path / "with.heic", at_least=32)
    assert np.array_equal(drafted, pixels(tmp_path / "without.heic"))


def exif_of(*entries, tail=b""):
    """EXIF with these (tag, type, count, four bytes), which Pillow would refuse to write."""
    body = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + body + bytes(4) + tail


TURNED = (0x0112, 3, 1, b"\x06")
BELOW_SEA = struct.pack("<HHHIIIii", 1, 6, 10, 1, 56, 0, -5, 1)
ODD = {
    "resolution as text": exif_of(TURNED, (0x011A, 2, 3, b"72")),
    "negative altitude": exif_of(TURNED, (0x8825, 4, 1, b"\x26"), tail=BELOW_SEA),
    "directory beyond the end": exif_of(TURNED, (0x8769, 4, 1, b"\xff\xff")),
    "value beyond the end": exif_of(TURNED, (0x0131, 2, 99, b"\xff\xff")),
    "resolution cut short": exif_of(TURNED, (0x011A, 4, 4, b"3"), tail=bytes(28)),
    "orientation as a byte": exif_of((0x0112, 1, 1, b"\x06")),
    "orientation as text": exif_of((0x0112, 2, 2, b"6")),
    "orientation twice": exif_of((0x0112, 3, 2, b"\x06\0\x06")),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("name", ODD)
def test_odd_exif_still_turns_the_picture(tmp_path, name, suffix):
    Image.fromarray(RGB).save(tmp_path / f"odd.{suffix}", exif=ODD[name])
    Image.fromarray(RGB).save(tmp_path / f"plain.{suffix}")
    expected = np.rot90(pixels(tmp_path / f"plain.{suffix}"), -1)
    assert np.array_equal(pixels(tmp_path / f"odd.{suffix}"), expected)


TAGS = st.sampled_from([0x0112, 0x011A, 0x0128, 0x8769, 0x8825, 0xA001, 0xA005])
ENTRIES = st.tuples(TAGS, st.integers(0, 13), st.integers(0, 5), st.binary(max_size=4))
ANY_EXIF = st.lists(ENTRIES, max_size=4).map(lambda entries: exif_of(*entries, tail=bytes(40)))


@given(ANY_EXIF | st.binary(max_size=20), st.sampled_from(["jpg", "png", "webp"]))
def test_no_exif_keeps_a_picture_from_being_read(tmp_path_factory, exif, suffix):
    path = tmp_path_factory.getbasetemp() / f"any_exif.{suffix}"
    Image.fromarray(RGB).save(path, exif=exif)
    with opened(path) as image:
        assert sorted(image.size) == [24, 32] and ExifTags.Base.Orientation not in image.getexif()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["grey.jpg", "clear.png", "plain.tif", "deep.tif"])
def test_the_resolution_and_the_maker_stay_with_the_upright_picture(tmp_path, kind, orientation):
    path = tmp_path / kind
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Make: "Epson"})
    if kind == "deep.tif":
        tags = [("Orientation", "H", 1, orientation), ("Make", "s", 0, "Epson")]
        unit = dict(resolution=(300 / 2.54, 600 / 2.54), resolutionunit="centimeter")
        tifffile.imwrite(path, RGB.astype(np.uint16) * 257, extratags=tags, **unit)
    else:
        mode = {"grey.jpg": "L", "clear.png": "RGBA", "plain.tif": "RGB"}[kind]
        Image.fromarray(RGB).convert(mode).save(path, exif=exif, dpi=(300, 600))
    with Image.open(path) as saved:
        expected = ImageOps.exif_transpose(saved).convert("RGB")
    with opened(path) as image:
        assert np.array_equal(image, expected)
        dpi = (300, 600) if orientation < 5 else (600, 300)
        assert image.info["dpi"] == pytest.approx(dpi, abs=0.01)
        assert image.getexif()[ExifTags.Base.Make] == "Epson"
        assert ExifTags.Base.Orientation not in image.getexif()


def test_a_tiff_has_a_resolution_only_with_a_unit(tmp_path):
    tifffile.imwrite(tmp_path / "none.tif", RGB)
    tifffile.imwrite(
        tmp_path / "mm.tif", RGB, imagej=True, resolution=(10, 10), metadata={"unit": "mm"}
    )
    with opened(tmp_path / "none.tif") as bare, opened(tmp_path / "mm.tif") as calibrated:
        assert "dpi" not in bare.info and calibrated.info["dpi"] == (254, 254)


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_cameras_tiff_keeps_its_focal_length(tmp_path, mode):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.FocalLength: 50.0}
    Image.fromarray(RGB).convert(mode).save(tmp_path / "a.tif", exif=exif.tobytes())
    with opened(tmp_path / "a.tif") as image:
        assert image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] == 50


def test_a_turned_draft_that_comes_out_square_knows_its_full_size(tmp_path):
    Image.new("RGB", (64, 60)).save(tmp_path / "a.jpg", exif=exif_of(TURNED))
    with opened(tmp_path / "a.jpg", at_least=4) as image:
        assert image.size == (8, 8) and full_size(image) == (60, 64)
