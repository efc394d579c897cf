"""Reading a scan: one picture gives the same pixels however it was saved."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from gaeor_mm.errors import InputError
from gaeor_mm.scans.colours import in_srgb, stated_profile
from gaeor_mm.scans.exif import (
    ORIENTATION,
    SIDEWAYS,
    open_despite_exif,
    orientation_of,
    readable_exif,
    upright,
)
from gaeor_mm.scans.held import open_file
from gaeor_mm.scans.paths import KINDS
from gaeor_mm.scans.tiff import NEARLY_BLACK, Tiff
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.memory import Budget, usable_memory

MAX_PIXELS = 300_000_000  # an A3 sheet at 1200 dpi is 278 million
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "JPEG2000", "HEIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
DRAFT_SIDE = 512  # the least that a JPEG is decoded at for its fingerprint, and to find its leaves
_DRAFTED = ("JPEG", "MPO")  # A HEIC's draft is its thumbnail: another picture, at any scale.
_APPLIED = ("icc_profile", "nclx_profile", "transparency")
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


def _in_colours_shown(image: Image.Image, profile: bytes | None) -> Image.Image:
    alpha = None
    if image.has_transparency_data:
        if image.mode not in ("LA", "RGBA"):
            image = image.convert("LA" if image.mode == "L" else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    image = in_srgb(image, profile)
    if alpha is not None:
        image.paste("white", mask=ImageOps.invert(alpha))
    return image


def _as_shown(image: Image.Image, file: BinaryIO, full: tuple[int, int]) -> Image.Image:
    is_deep = image.format == "PNG" and "16" in str(getattr(image, "tile", [[""]])[0][-1])
    is_draft = image.format in _DRAFTED and image.size != full
    image.load()
    profile = stated_profile(image, file)
    orientation = orientation_of(image)
    image = upright(image, orientation)
    info = {key: value for key, value in image.info.items() if key not in _APPLIED}
    image = _eight_bits(image)
    if is_deep and 0 < np.max(image.getextrema()) < 16:  # type: ignore[arg-type]
        raise ValueError(NEARLY_BLACK)
    image = _in_colours_shown(image, profile)
    image.info = info
    if ORIENTATION in readable_exif(image):
        del image.getexif()[ORIENTATION]
    if is_draft:
        info[_FULL_SIZE] = full[::-1] if orientation in SIDEWAYS else full
    return image


@contextmanager
def _decoded(file: BinaryIO, at_least: int | None) -> Iterator[Image.Image]:
    budget = _decoding()
    is_tiff = file.read(4) in _TIFF_STARTS
    file.seek(0)
    source = Tiff(file) if is_tiff else open_despite_exif(file, FORMATS)
    if source.size[0] * source.size[1] > MAX_PIXELS:
        raise Image.DecompressionBombError
    full = source.size
    if isinstance(source, Image.Image) and source.format in _DRAFTED and at_least:
        source.draft(None, (at_least, at_least))
    depth = _BYTES_A_PIXEL + (source.bytes_a_pixel if isinstance(source, Tiff) else 0)
    with budget.hold(source.size[0] * source.size[1] * depth):
        image = _as_shown(source.decode() if isinstance(source, Tiff) else source, file, full)
        del source
        yield image
        image.close()  # Its memory goes back before another thread may take it.


@contextmanager
def opened(path: PathLike, at_least: int | None = None) -> Iterator[Image.Image]:
    """Yield the picture as a viewer shows it: upright, in sRGB, and on white where it is clear.

    It keeps its EXIF, less the orientation. ``info["dpi"]``, if the file states a resolution, is
    across and then down the upright picture at its full size.

    Args:
        path: An image file.
        at_least: A JPEG may be decoded smaller, and faster, down to this many pixels a side.
    """
    try:
        with open_file(path) as file, _decoded(file, at_least) as image:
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
    """Return the size of a picture from ``opened``, as if it had not been decoded smaller."""
    return image.info.get(_FULL_SIZE, image.size)


def shrinkage(image: Image.Image) -> int:
    """Return how many times smaller than its full size a picture was decoded: 1, 2, 4 or 8."""
    return round(full_size(image)[0] / image.width)


def squash(image: Image.Image, size: int | None, interpolation: str = "bicubic") -> np.ndarray:
    """Return the pixels at ``size`` × ``size``, whatever their shape, as both papers resize."""
    if size is not None:
        resample = Image.Resampling[interpolation.upper()]
        image = image.resize((size, size), resample, reducing_gap=3.0)
    return np.array(image)
