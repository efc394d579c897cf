"""Reading a scan: one picture gives the same pixels however it was saved."""

import hashlib
import io
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from gaeor_mm.errors import InputError
from gaeor_mm.utils.files import PathLike

MAX_PIXELS = 300_000_000  # an A3 sheet at 1200 dpi is 278 million
DIGEST_BYTES = 8
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")

# Pillow's own guard against decompression bombs would stop an A4 scan at 1200 dpi.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Scan(NamedTuple):
    pixels: np.ndarray  # (H, W, 3), RGB, uint8
    digest: bytes  # of the picture at full size, to recognise it under another name or format
    shape: tuple[int, int]  # its height and width at full size


def _eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep greys down, where Pillow's ``convert`` would clip them to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    values = np.asarray(image)
    if not (values.min() >= 0 and values.max() <= (1 if image.mode == "F" else 65535)):
        raise ValueError("its 32-bit values have no known white; save it with 8 or 16 bits")
    grey = (values * 255).round() if image.mode == "F" else values >> 8
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey.astype(np.uint8))


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    image = _eight_bits(image)
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = {"L": "GRAY"}.get(image.mode, image.mode)
        # Editors leave a profile behind when they change the mode; viewers pass over it too.
        applies = source.profile.xcolor_space.strip() == space
        if applies and not (source.profile.profile_description or "").startswith("sRGB"):
            target = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, source, target, outputMode="RGB") or image
    if image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    return image


def open_image(path: PathLike) -> Image.Image:
    """The picture as a viewer shows it: upright, in sRGB, and on white where it is transparent."""
    too_large = f"is over the limit of {MAX_PIXELS // 10**6} megapixels"
    try:
        with open(path, "rb") as file:
            image = Image.open(file, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            return _to_srgb(image)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: {too_large}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: is not a JPEG, PNG, TIFF, BMP or WebP image") from error
    except (OSError, ValueError, SyntaxError, EOFError, ImageCms.PyCMSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


def squash(image: Image.Image, size: int | None, interpolation: str = "bicubic") -> np.ndarray:
    """The pixels at ``size`` × ``size``, whatever the aspect ratio, as both papers resize."""
    if size is not None:
        image = image.resize(
            (size, size), Image.Resampling[interpolation.upper()], reducing_gap=3.0
        )
    return np.array(image)


def read_scan(path: PathLike, size: int | None, interpolation: str = "bicubic") -> Scan:
    image = open_image(path)
    digest = hashlib.sha256(repr(image.size).encode())
    for top in range(0, image.height, 256):
        digest.update(image.crop((0, top, image.width, min(top + 256, image.height))).tobytes())
    return Scan(
        squash(image, size, interpolation), digest.digest()[:DIGEST_BYTES], image.size[::-1]
    )
