"""Reading a scan: one picture gives the same pixels however it was saved."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from gaeor_mm.errors import InputError
from gaeor_mm.scans.paths import KINDS
from gaeor_mm.scans.tiff import NEARLY_BLACK, Tiff
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.memory import Budget, usable_memory

MAX_PIXELS = 300_000_000  # an A3 sheet at 1200 dpi is 278 million
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "JPEG2000", "HEIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DRAFT_SIDE = 512  # the least that a JPEG is decoded at for its fingerprint, and to find its leaves
_FULL_SIZE = "gaeor_mm full size"
_BYTES_A_PIXEL = 10  # at the peak: the picture, a converted copy, and what a caller makes of it
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error, ArithmeticError)

# Pillow's own guard against decompression bombs would stop an A4 scan at 1200 dpi.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@cache
def _decoding() -> Budget:
    """What all threads together may hold of full-size pictures."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return Budget(usable_memory() // 3)


def _eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep greys down, where Pillow's ``convert`` would clip them to white."""
    if not image.mode.startswith("I"):
        return image
    values = np.asarray(image)
    grey = (values >> 8).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Viewers pass over a profile that is damaged, or that an editor left from another mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile or b""))
        space = {"L": "GRAY"}.get(image.mode, image.mode)
        applies = source.profile.xcolor_space.strip() == space
        if applies and not (source.profile.profile_description or "").startswith("sRGB"):
            target = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image
    except (OSError, ImageCms.PyCMSError):
        pass
    return image


def _as_shown(image: Image.Image) -> Image.Image:
    deep = image.format == "PNG" and "16" in str(getattr(image, "tile", [[""]])[0][-1])
    ImageOps.exif_transpose(image, in_place=True)
    profile, image, alpha = image.info.get("icc_profile"), _eight_bits(image), None
    if deep and 0 < np.max(image.getextrema()) < 16:  # type: ignore[arg-type]
        raise ValueError(NEARLY_BLACK)
    if image.has_transparency_data:
        if image.mode not in ("LA", "RGBA"):
            image = image.convert("LA" if image.mode == "L" else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    image = _in_srgb(image, profile) if profile else image
    if image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is not None:
        image.paste("white", mask=ImageOps.invert(alpha))
    return image


@contextmanager
def _decoded(file: BinaryIO, at_least: int | None) -> Iterator[Image.Image]:
    budget, is_tiff = _decoding(), file.read(4) in _TIFF_STARTS
    file.seek(0)
    source = Tiff(file) if is_tiff else Image.open(file, formats=FORMATS)
    if source.size[0] * source.size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError
    full = source.size
    if isinstance(source, Image.Image) and at_least:
        source.draft(None, (at_least, at_least))
    depth = _BYTES_A_PIXEL + (source.bytes_a_pixel if isinstance(source, Tiff) else 0)
    with budget.hold(source.size[0] * source.size[1] * depth):
        decoded = source.size
        image = _as_shown(source.decode() if isinstance(source, Tiff) else source)
        if decoded != full:
            image.info[_FULL_SIZE] = full if image.size == decoded else full[::-1]
        del source
        yield image
        image.close()  # Its memory goes back before another thread may take it.


@contextmanager
def opened(path: PathLike, at_least: int | None = None) -> Iterator[Image.Image]:
    """The picture as a viewer shows it: upright, in sRGB, and on white where it is transparent.

    Args:
        at_least: A JPEG may be decoded smaller, and faster, down to this many pixels a side.
    """
    try:
        with open(path, "rb") as file, _decoded(file, at_least) as image:
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise InputError(f"{path}: is over the limit of {limit} megapixels") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: is not a {KINDS} image") from error
    except MemoryError as error:
        raise InputError(f"{path}: is too large for this machine's memory") from error
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def full_size(image: Image.Image) -> tuple[int, int]:
    """Of a picture from ``opened``, as if it had not been decoded smaller."""
    return image.info.get(_FULL_SIZE, image.size)


def shrinkage(image: Image.Image) -> int:
    """How many times smaller than that it is: 1, 2, 4 or 8."""
    return round(full_size(image)[0] / image.width)


def squash(image: Image.Image, size: int | None, interpolation: str = "bicubic") -> np.ndarray:
    """The pixels at ``size`` × ``size``, whatever the aspect ratio, as both papers resize."""
    if size is not None:
        resample = Image.Resampling[interpolation.upper()]
        image = image.resize((size, size), resample, reducing_gap=3.0)
    return np.array(image)
