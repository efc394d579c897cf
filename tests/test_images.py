import os
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from support import noise

from gaeor_mm.errors import InputError
from gaeor_mm.scans import cache
from gaeor_mm.scans.images import read_scan

RGB = np.random.default_rng(0).integers(4, size=(24, 32, 3), dtype=np.uint8) * 80
GREY = np.repeat(RGB[..., :1], 3, axis=2)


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
    **{f"turned.{suffix}": (RGB, rotated) for suffix in ("png", "tif", "webp")},
}


@pytest.mark.parametrize("name", SAVERS)
def test_one_picture_gives_one_answer(name, tmp_path):
    pixels, save = SAVERS[name]
    save(tmp_path / name)
    Image.fromarray(pixels).save(tmp_path / "reference.png")
    scan = read_scan(tmp_path / name, None)
    assert np.array_equal(scan.pixels, pixels)
    assert scan.digest == read_scan(tmp_path / "reference.png", 8).digest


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
    assert scan.shape == (14031, 9921) and (scan.pixels == 200).all()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [18_000, 100_000])
def test_above_the_limit_is_refused_before_decoding(side, tmp_path):
    content = bytearray(noise(tmp_path / "huge.png", 0).read_bytes())
    content[16:24] = struct.pack(">2I", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(InputError, match=r"huge\.png: is over the limit of 300 megapixels"):
        read_scan(tmp_path / "huge.png", 8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_a_file_cut_short_is_named(suffix, share, tmp_path):
    path = noise(tmp_path / f"cut.{suffix}", 0, (64, 64))
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(InputError, match=f"cut.{suffix}: "):
        read_scan(path, 8)


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_KEEP_FREE", 0)
    return noise(tmp_path / "scan.bmp", 0, (90, 70))


def assert_as_uncached(path):
    cached, direct = cache.cached_scan(path, 16), read_scan(path, 16)
    assert np.array_equal(cached.pixels, direct.pixels) and cached[1:] == direct[1:]


def test_the_cache_gives_the_same_pixels_without_decoding(scan, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_as_uncached, [scan] * 8))
    monkeypatch.setattr(cache, "read_scan", None)
    assert_as_uncached(scan)


def test_the_cache_notices_a_change_that_keeps_size_and_date(scan):
    assert_as_uncached(scan)
    before = scan.stat()
    noise(scan.with_name("other.bmp"), 1, (90, 70)).replace(scan)
    os.utime(scan, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert_as_uncached(scan)


def test_the_cache_survives_a_damaged_entry_and_an_unwritable_folder(scan, tmp_path, monkeypatch):
    assert_as_uncached(scan)
    (entry,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    os.truncate(entry, 100)
    assert_as_uncached(scan)
    monkeypatch.setenv("XDG_CACHE_HOME", str(scan))
    assert_as_uncached(scan)
