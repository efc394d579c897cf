"""What a camera noted with a picture. However odd that is, the picture is still read."""

import io
import struct
import warnings
from contextlib import suppress
from typing import BinaryIO

from PIL import ExifTags, Image, UnidentifiedImageError

ORIENTATION = ExifTags.Base.Orientation
SIDEWAYS = (5, 6, 7, 8)  # the orientations that swap width and height
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DAMAGE = (SyntaxError, ValueError, TypeError, LookupError, OSError, OverflowError, struct.error)

# These name no file, and are about entries that we pass over.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def open_despite_exif(file: BinaryIO, formats: tuple[str, ...]) -> Image.Image:
    """Open a picture, even a JPEG that Pillow gives up on for a damaged resolution in its EXIF."""
    try:
        return Image.open(file, formats=formats)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(2) != b"\xff\xd8":
            raise
    file.seek(0)
    image = Image.open(io.BytesIO(file.read().replace(b"Exif\0\0", b"Hid-\0\0", 1)), "r", ["JPEG"])
    for _, segment in getattr(image, "applist", []):
        if segment.startswith(b"Hid-"):
            image.info["exif"] = b"Exif" + segment[4:]
    return image


def readable_exif(image: Image.Image) -> Image.Exif:
    """Return as much of a loaded picture's EXIF as can be read."""
    with suppress(*_DAMAGE):
        image.getexif()  # Pillow tries once, and then keeps what it got.
    return image.getexif()


def exif_entry(image: Image.Image, tag: int, directory: int | None = None) -> object:
    """Return an entry of a loaded picture's EXIF, or None if it is missing or damaged."""
    exif = readable_exif(image)
    with suppress(*_DAMAGE):
        return (exif.get_ifd(directory) if directory else exif).get(tag)
    return None


def orientation_of(image: Image.Image) -> int:
    """Return a loaded picture's orientation from 1 to 8, whichever type it was written as."""
    stated = exif_entry(image, ORIENTATION)
    return next((n for n in _TURNS if stated in (n, str(n), bytes([n]))), 1)


def upright(image: Image.Image, orientation: int) -> Image.Image:
    """Return the picture turned upright. The one that was given is closed if they differ.

    Pillow's ``exif_transpose`` writes every entry again, and fails on any that is out of the norm.
    """
    if orientation not in _TURNS:
        return image
    turned = image.transpose(_TURNS[orientation])
    image.close()
    turned.info["sideways"] = orientation in SIDEWAYS
    if orientation in SIDEWAYS and "dpi" in turned.info:
        turned.info["dpi"] = turned.info["dpi"][::-1]
    return turned
