"""What our self-contained HTML pages share. Everything from the user is escaped."""

import base64
import io
from functools import cache

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from gaeor_mm.errors import InputError
from gaeor_mm.scans.images import opened
from gaeor_mm.scans.preprocess import Preprocess
from gaeor_mm.utils.outputs import IsOurs, holding


@cache
def _templates() -> Environment:
    loader = PackageLoader("gaeor_mm.pages")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def render(command: str, template: str, **values: object) -> str:
    return _templates().get_template(template).render(command=command, **values)


def page_of(command: str) -> IsOurs:
    return holding(f'<meta name="generator" content="gaeor {command}">')


def embedded(content: bytes, kind: str) -> str:
    """A link that holds the file itself."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(pixels: np.ndarray, side: int = 224) -> str:
    image, encoded = Image.fromarray(pixels.astype(np.uint8)), io.BytesIO()
    image.thumbnail((side, side))
    image.save(encoded, "JPEG", quality=80)
    return embedded(encoded.getvalue(), "image/jpeg")


def thumbnail_of(path: str, leaves: bool, side: int = 224) -> str | None:
    """A file's first cut-out or, for a model of whole images or with no leaf, all of it."""
    try:
        with opened(path, at_least=4 * side) as image:
            if leaves and (views := Preprocess(side, leaves=True).of_image(image)):
                return thumbnail(views[0].pixels, side)
            image.thumbnail((side, side))
            return thumbnail(np.asarray(image), side)
    except InputError:
        return None  # Only an example from outside the scored split can be unreadable here.
