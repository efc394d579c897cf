"""Pictures of the leaves that were found, for a user to check."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.utils.files import whole_file

SOFTWARE = "gaeor leaves"
_TILE, _CAPTION, _COLUMNS = 160, 18, 8
_MARK = "#ff2d95"  # a colour that no leaf has


def save_picture(image: Image.Image, out: Path) -> None:
    text = PngInfo()
    text.add_text("Software", SOFTWARE)
    with whole_file(out) as scratch:
        image.save(scratch, "PNG", pnginfo=text, compress_level=1)


def _tile(picture: Image.Image, caption: str, colour: str = "black") -> Image.Image:
    tile = Image.new("RGB", (_TILE, _TILE + _CAPTION), "#e6eee6")
    tile.paste(ImageOps.pad(picture, (_TILE - 4, _TILE - 4), color="#e6eee6"), (2, 2))
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 11)
    caption = caption.encode(errors="replace").decode()
    ImageDraw.Draw(tile).text((3, _TILE), caption[-24:], colour, font)
    return tile


def tiles_of(image: Image.Image, views: Sequence[Leaf], name: str) -> list[Image.Image]:
    """The image with a box around each leaf, and then each cut-out."""
    small = ImageOps.contain(image, (_TILE - 4, _TILE - 4))
    for view in views:
        box = np.multiply(view.box, small.width / image.width).tolist()
        ImageDraw.Draw(small).rectangle(box, outline=_MARK)
    first = _tile(small, name) if views else _tile(small, f"{name}: no leaf", _MARK)
    cut = (
        _tile(Image.fromarray(view.pixels), f"leaf {n}") for n, view in enumerate(views, start=1)
    )
    return [first, *cut]


def contact_sheet(tiles: Sequence[Image.Image]) -> Image.Image:
    height, rows = _TILE + _CAPTION, -(-len(tiles) // _COLUMNS)
    sheet = Image.new("RGB", (_TILE * min(_COLUMNS, len(tiles)), height * rows), "#e6eee6")
    for place, tile in enumerate(tiles):
        sheet.paste(tile, (place % _COLUMNS * _TILE, place // _COLUMNS * height))
    return sheet
