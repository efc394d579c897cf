import os
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms
from support import noise

from gaeor_mm.errors import InputError
from gaeor_mm.scans import images, preprocess
from gaeor_mm.scans.paths import images_under
from gaeor_mm.scans.preprocess import Preprocess
from gaeor_mm.utils.memory import Budget

RGB = np.random.default_rng(0).integers(4, size=(24, 32, 3), dtype=np.uint8) * 80
GREY = np.repeat(RGB[..., :1], 3, axis=2)
DEEP = RGB.astype(np.uint16) * 257


def read_scan(path, size, cache=False):
    return Preprocess(size).load(str(path), cache)[0]


def tiff(*pages, **options):
    def save(path):
        with tifffile.TiffWriter(path, imagej=options.pop("imagej", False)) as file:
            for page in pages:
                file.write(page, **options)

    return save


def rotated(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif, lossless=True)


SAVERS = {
    "plain.BMP": (RGB, lambda path: Image.fromarray(RGB).save(path)),
    "palette.png": (RGB, lambda path: Image.fromarray(RGB).quantize(64).save(path)),
    "cmyk.tif": (RGB, lambda path: Image.fromarray(RGB).convert("CMYK").save(path)),
    "deep.png": (RGB, lambda path: cv2.imwrite(str(path), RGB[..., ::-1].astype(np.uint16) * 257)),
    "deep.tif": (RGB, lambda path: cv2.imwrite(str(path), RGB[..., ::-1].astype(np.uint16) * 257)),
    "grey.png": (GREY, lambda path: Image.fromarray(GREY[..., 0]).save(path)),
    "grey16.png": (
        GREY,
        lambda path: Image.fromarray(GREY[..., 0].astype(np.uint16) * 257).save(path),
    ),
    "grey16.tiff": (
        GREY,
        lambda path: Image.fromarray((GREY[..., 0].astype(np.uint16) * 257).astype(">u2")).save(
            path
        ),
    ),
    "float.tif": (GREY, lambda path: Image.fromarray(GREY[..., 0] / np.float32(255)).save(path)),
    "planar.tif": (RGB, tiff(DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")),
    "planar8.tif": (RGB, tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")),
    "lzw.tif": (RGB, tiff(DEEP, compression="lzw")),
    "negative.tif": (GREY, tiff(65535 - DEEP[..., 0], photometric="miniswhite")),
    "twelve.tif": (GREY, tiff(DEEP[..., 0] >> 4, extratags=[("MaxSampleValue", "H", 1, 4095)])),
    "preview.tif": (RGB, tiff(RGB[::8, ::8], RGB)),
    "imagej.tif": (RGB, tiff(RGB.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"})),
    "opaque.tif": (
        GREY,
        tiff(np.dstack([DEEP[..., 0], 65535 + 0 * DEEP[..., 0]]), extrasamples=["unassalpha"]),
    ),
    "deep_turned.tif": (RGB, tiff(np.rot90(DEEP), extratags=[("Orientation", "H", 1, 6)])),
    "bad_profile.png": (RGB, lambda path: Image.fromarray(RGB).save(path, icc_profile=bytes(200))),
    "lossless.jp2": (RGB, lambda path: Image.fromarray(RGB).save(path)),
    **{f"turned.{suffix}": (RGB, rotated) for suffix in ("png", "tif", "webp")},
}


@pytest.mark.parametrize("name", SAVERS)
def test_one_picture_gives_one_answer(name, tmp_path):
    pixels, save = SAVERS[name]
    save(tmp_path / name)
    scan = read_scan(tmp_path / name, None)
    assert np.array_equal(scan.pixels, pixels)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(mode, tmp_path):
    image = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    image.putpixel((1, 0), (50, 50, 50, 255))
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / "cut.png")
    assert read_scan(tmp_path / "cut.png", None).pixels.tolist() == [[[255] * 3, [50] * 3]]


def test_a_colour_profile_is_applied(tmp_path):
    """The profile is sRGB's with red and blue swapped, so it must swap the pixels back."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"tmp!").replace(b"bXYZ", b"rXYZ").replace(b"tmp!", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.fromarray(RGB[..., ::-1]).save(tmp_path / "swapped.png", icc_profile=profile)
    assert np.abs(read_scan(tmp_path / "swapped.png", None).pixels - RGB.astype(int)).max() <= 1


def test_an_a4_scan_at_1200_dpi_works(tmp_path):
    Image.new("L", (9921, 14031), 200).save(tmp_path / "a4.jpg")
    scan = read_scan(tmp_path / "a4.jpg", 32)
    assert scan.box == (0, 0, 9921, 14031) and (scan.pixels == 200).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [18_000, 100_000])
def test_above_the_limit_is_refused_before_decoding(side, tmp_path):
    content = bytearray(noise(tmp_path / "huge.png", 0).read_bytes())
    content[16:24] = struct.pack(">2I", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(InputError, match=r"huge\.png: is over the limit of 300 megapixels"):
        read_scan(tmp_path / "huge.png", 8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "avif", "jp2"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_file_cut_short_is_named(suffix, share, tmp_path):
    path = noise(tmp_path / f"cut.{suffix}", 0, (64, 64))
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match=f"cut.{suffix}: "):
        read_scan(path, 8)


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("gaeor_mm.utils.cache.KEEP_FREE", 0)
    return noise(tmp_path / "scan.bmp", 0, (90, 70))


def assert_as_uncached(path):
    cached, direct = read_scan(path, 16, cache=True), read_scan(path, 16)
    assert np.array_equal(cached.pixels, direct.pixels) and cached[1:] == direct[1:]


def test_the_cache_gives_the_same_pixels_without_decoding(scan, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_as_uncached, [scan] * 8))
    direct = read_scan(scan, 16)
    monkeypatch.setattr(preprocess, "opened", None)
    assert np.array_equal(read_scan(scan, 16, cache=True).pixels, direct.pixels)


def test_the_cache_notices_a_change_that_keeps_size_and_date(scan):
    assert_as_uncached(scan)
    before = scan.stat()
    noise(scan.with_name("other.bmp"), 1, (90, 70)).replace(scan)
    os.utime(scan, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_as_uncached(scan)


def test_the_cache_survives_a_damaged_entry_and_an_unwritable_folder(scan, tmp_path, monkeypatch):
    assert_as_uncached(scan)
    os.truncate(tmp_path / "cache/gaeor_mm/arrays/cache.db", 100)
    assert_as_uncached(scan)
    monkeypatch.setenv("XDG_CACHE_HOME", str(scan))
    assert_as_uncached(scan)


@pytest.mark.parametrize("name", ["a.heic", "a.avif", "a.jfif", "lab.tif"])
def test_lossy_formats_are_read_and_found(name, tmp_path):
    import pillow_heif

    pillow_heif.register_heif_opener()
    image = Image.new("RGB", (64, 48), (70, 140, 40))
    if name == "lab.tif":
        lab = np.frombuffer(image.convert("LAB").tobytes(), np.uint8).reshape(48, 64, 3)
        tiff(lab.astype(np.uint16) << 8, photometric="cielab")(tmp_path / name)
    else:
        image.save(tmp_path / name)
    assert images_under(tmp_path) == ([tmp_path / name], [])
    assert np.abs(read_scan(tmp_path / name, None).pixels - np.array([70, 140, 40])).max() < 6


@pytest.mark.parametrize(
    ("name", "save", "cause"),
    [
        ("a.tif", tiff(RGB, RGB[::-1]), "2 pages"),
        ("a.tif", tiff(DEEP >> 4), "12 bits are stored in 16"),
        ("a.png", lambda path: cv2.imwrite(str(path), DEEP >> 4), "12 bits are stored in 16"),
        ("a.tif", tiff(DEEP[..., 0].astype(np.float32)), "no known white"),
    ],
)
def test_a_picture_that_leaves_doubt_is_refused(name, save, cause, tmp_path):
    save(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / name, 8)


def test_threads_decode_no_more_than_fits(scan, monkeypatch):
    budget, held = Budget(90 * 70 * 25), []
    monkeypatch.setattr(images, "_decoding", lambda: budget)

    def hold(_):
        with images.opened(scan):
            held.append(budget.taken)
            time.sleep(0.01)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(hold, range(16)))
    assert max(held) == 2 * 90 * 70 * 10 and budget.taken == 0
