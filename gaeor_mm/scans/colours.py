"""Bringing a picture's colours to sRGB, from whichever way its file states them."""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms

from gaeor_mm.scans.exif import exif_entry

_D65 = (0.3127, 0.3290)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_SRGB = (0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_ADOBE = (0.640, 0.330, 0.210, 0.710, 0.150, 0.060)
# The x and y of red, green and blue, and of white, by their code in ITU-T H.273.
_PRIMARIES = {
    5: ((0.640, 0.330, 0.290, 0.600, 0.150, 0.060), _D65),
    6: ((0.630, 0.340, 0.310, 0.595, 0.155, 0.070), _D65),
    7: ((0.630, 0.340, 0.310, 0.595, 0.155, 0.070), _D65),
    9: ((0.708, 0.292, 0.170, 0.797, 0.131, 0.046), _D65),
    11: (_P3, (0.314, 0.351)),
    12: (_P3, _D65),
}
# Where AVIF and PNG state those codes, which Pillow doesn't report. Both precede the pixels.
_CODES = {
    "AVIF": (re.compile(rb"colrnclx\0(.)\0(.)", re.DOTALL), b"mdat"),
    "PNG": (re.compile(rb"\0\0\0\x04cICP(.)(.)", re.DOTALL), b"IDAT"),
}
_HEAD = 2**16  # bytes
_ROUNDING = 2  # levels, by which the many copies of the sRGB profile differ
Curve = Callable[[np.ndarray], np.ndarray]


def _srgb_light(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _pq_light(signal: np.ndarray) -> np.ndarray:
    """Return BT.2100's PQ light, as a share of BT.2408's paper white of 203 cd/m²."""
    root = signal ** (1 / 78.84375)
    light = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    return light * 10000 / 203


def _hlg_light(signal: np.ndarray) -> np.ndarray:
    """Return BT.2100's HLG light, as a share of BT.2408's paper white at a signal of 75%."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright) / 0.26496256


def _adobe_light(signal: np.ndarray) -> np.ndarray:
    return signal ** (563 / 256)


# By their code in H.273. Browsers show the curves of ordinary video as sRGB's.
_CURVES: dict[int, Curve] = {
    4: lambda signal: signal**2.2,
    5: lambda signal: signal**2.8,
    8: lambda signal: signal,
    16: _pq_light,
    17: lambda signal: signal**2.6,
    18: _hlg_light,
}


@lru_cache
def _profile(primaries: tuple[float, ...], white: tuple[float, float], curve: Curve) -> bytes:
    from imagecodecs import cms_profile

    light = curve(np.linspace(0, 1, 1021)).clip(0, 1)
    table = np.round(65535 * light).astype(np.uint16)
    return cms_profile("rgb", whitepoint=white, primaries=primaries, transferfunction=table)


def _codes(image: Image.Image, file: BinaryIO) -> tuple[int, int] | None:
    """Return the H.273 codes of a picture's primaries and curve, if its file has them."""
    if stated := image.info.get("nclx_profile"):
        return stated["color_primaries"], stated["transfer_characteristics"]
    if image.format not in _CODES:
        return None
    pattern, pixels = _CODES[image.format]
    file.seek(0)
    found = pattern.search(file.read(_HEAD).partition(pixels)[0])
    return (ord(found[1]), ord(found[2])) if found else None


def stated_profile(image: Image.Image, file: BinaryIO) -> bytes | None:
    """Return the ICC profile of a loaded picture, or one made from what else its file says."""
    if profile := image.info.get("icc_profile"):
        return profile
    if codes := _codes(image, file):
        if codes[0] not in _PRIMARIES and codes[1] not in _CURVES:
            return None
        primaries, white = _PRIMARIES.get(codes[0], (_SRGB, _D65))
        return _profile(primaries, white, _CURVES.get(codes[1], _srgb_light))
    # A camera that is set to Adobe RGB embeds no profile, and says so in these two entries.
    is_uncalibrated = exif_entry(image, ExifTags.Base.ColorSpace, ExifTags.IFD.Exif) == 0xFFFF
    if is_uncalibrated and exif_entry(image, 1, ExifTags.IFD.Interop) == "R03":
        return _profile(_ADOBE, _D65, _adobe_light)
    return None


def _converted(image: Image.Image, profile: bytes) -> Image.Image:
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    target = ImageCms.createProfile("sRGB")
    return ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image


@lru_cache(maxsize=32)
def _changes_colours(profile: bytes, mode: str) -> bool:
    """Try a profile on a lattice of colours. Its name says nothing: phones call P3 "sRGB …"."""
    bands = Image.getmodebands(mode)
    lattice = 17 * np.indices([16] * bands, np.uint8).reshape(bands, -1).T
    probe = Image.frombytes(mode, (len(lattice), 1), lattice.tobytes())
    try:
        converted = np.asarray(_converted(probe, profile), int)
    except (OSError, ImageCms.PyCMSError):
        return False  # Viewers too pass over one that is damaged, or left from another mode.
    return np.abs(converted - np.asarray(probe.convert("RGB"))).max() > _ROUNDING


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Return a grey, RGB or CMYK picture in sRGB."""
    if isinstance(profile, bytes) and _changes_colours(profile, image.mode):
        return _converted(image, profile)
    return image if image.mode == "RGB" else image.convert("RGB")
