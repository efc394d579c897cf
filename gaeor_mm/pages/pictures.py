"""Pixels as the pictures of a page."""

import base64
import io

import numpy as np
from PIL import Image


def jpeg(picture: Image.Image | np.ndarray, side: int) -> bytes:
    """Return a picture as a JPEG file, no more than ``side`` pixels wide or high."""
    image = Image.fromarray(np.asarray(picture, np.uint8))
    image.thumbnail((side, side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=80)
    return encoded.getvalue()


def embedded(picture: Image.Image | np.ndarray, side: int) -> str:
    """Return a link that holds ``jpeg`` of a picture."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(picture, side)).decode()}"
