"""Pictures of the leaves that were found and the objects that were left out, for a user to check.

A picture with a few objects gets a run of tiles. A crowded one gets a sheet of its own.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from gaeor_mm.leaves.leaf import LeftOut
from gaeor_mm.scans.measured import Measured

COLUMNS = 10
MOST_TILES = 10 * COLUMNS  # on a sheet
CROWDED = 30  # objects in a picture, or more, are shown where they lie
_TILE = 160
_CAPTION = 18
_PAGE = _TILE * COLUMNS
_LINE = 26  # of a crowded picture's key
_PAPER = "#e6eee6"
_FOUND = "#ff2d95"  # a colour that no leaf has
_LEFT_OUT = "#0b5cff"


@cache
def _font_file() -> str:
    return font_manager.findfont("DejaVu Sans")


def _printable(text: str) -> str:
    return " ".join(text.encode(errors="replace").decode().split())


def _tile(picture: Image.Image, caption: str, colour: str = "black") -> Image.Image:
    tile = Image.new("RGB", (_TILE, _TILE + _CAPTION), _PAPER)
    tile.paste(picture, ((_TILE - picture.width) // 2, (_TILE - picture.height) // 2))
    font = ImageFont.truetype(_font_file(), 11)
    caption = _printable(caption)[-40:]
    while font.getlength(caption) > _TILE - 5:
        caption = "…" + caption[2:]
    ImageDraw.Draw(tile).text((3, _TILE), caption, colour, font)
    return tile


def _fitted(picture: Image.Image, side: int) -> Image.Image:
    zoom = side / max(picture.size)
    size = (max(1, round(zoom * picture.width)), max(1, round(zoom * picture.height)))
    return picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=2.0)


def _trace(picture: Image.Image, points: np.ndarray, colour: str, width: int) -> None:
    closed = np.concatenate([points, points[:1]]).ravel().tolist()
    ImageDraw.Draw(picture).line(closed, colour, width)


def _marked(found: Measured, side: int) -> Image.Image:
    """Return the picture at this size, with every object's outline."""
    picture = _fitted(found.preview, side)
    zoom = np.divide(picture.size, found.full_size)
    for blade in found.blades:
        _trace(picture, blade.in_picture * zoom, _FOUND, 1)
    for item in found.sheet.left_out:
        _trace(picture, item.outline * zoom, _LEFT_OUT, 2)
    return picture


def _close_up(found: Measured, item: LeftOut) -> Image.Image:
    """Return an object that was left out, with its outline and what lies around it."""
    zoom = np.divide(found.preview.size, found.full_size)
    corners = np.reshape(item.box, (2, 2)) * zoom
    margin = max(12, 0.15 * np.ptp(corners, axis=0).max())
    start = (corners[0] - margin).clip(0).astype(int)
    stop = np.minimum(corners[1] + margin, found.preview.size).astype(int)
    picture = _fitted(found.preview.crop((*start.tolist(), *stop.tolist())), _TILE - 4)
    _trace(picture, (item.outline * zoom - start) * picture.size / (stop - start), _LEFT_OUT, 2)
    return picture


def is_crowded(found: Measured) -> bool:
    return len(found.sheet.leaves) + len(found.sheet.left_out) >= CROWDED


def tiles_of(found: Measured, name: str) -> list[Image.Image]:
    """Return the picture with its outlines, each cut-out, and each other object with its reason."""
    whole = _marked(found, _TILE - 4)
    tiles = [_tile(whole, name) if found.blades else _tile(whole, f"{name}: no leaf", _FOUND)]
    for number, leaf in enumerate(found.sheet.leaves, start=1):
        tiles.append(_tile(_fitted(Image.fromarray(leaf.pixels), _TILE - 4), f"leaf {number}"))
    for item in found.sheet.left_out:
        tiles.append(_tile(_close_up(found, item), item.reason, _LEFT_OUT))
    return tiles


def contact_sheet(tiles: Sequence[Image.Image]) -> Image.Image:
    """Return the tiles in rows."""
    height = _TILE + _CAPTION
    rows = -(-len(tiles) // COLUMNS)
    sheet = Image.new("RGB", (_TILE * min(COLUMNS, len(tiles)), height * rows), _PAPER)
    for place, tile in enumerate(tiles):
        sheet.paste(tile, (place % COLUMNS * _TILE, place // COLUMNS * height))
    return sheet


def crowded_sheet(found: Measured, name: str) -> Image.Image:
    """Return the picture with a number at each leaf, and a letter for each reason with its key."""
    picture = _marked(found, _PAGE)
    zoom = np.divide(picture.size, found.full_size)
    reasons = Counter(item.reason for item in found.sheet.left_out)
    letters = {reason: chr(ord("A") + place) for place, reason in enumerate(reasons)}
    key = [(f"{_printable(name)[-60:]}: {len(found.blades)} leaves", "black")]
    key += [(f"{letters[why]}  {n} left out as {why}", _LEFT_OUT) for why, n in reasons.items()]
    top = _LINE * len(key) + 6
    sheet = Image.new("RGB", (max(_PAGE // 2, picture.width), top + picture.height), _PAPER)
    sheet.paste(picture, (0, top))
    pen = ImageDraw.Draw(sheet)
    for line, (text, colour) in enumerate(key):
        pen.text((6, 4 + _LINE * line), text, colour, ImageFont.truetype(_font_file(), 18))

    marks = [(leaf.box, str(n), "black") for n, leaf in enumerate(found.sheet.leaves, start=1)]
    marks += [(item.box, letters[item.reason], _LEFT_OUT) for item in found.sheet.left_out]
    font = ImageFont.truetype(_font_file(), 11)
    for (left, upper, right, lower), text, colour in marks:
        # A small object's mark goes below it, where it hides nothing of it.
        y = lower * zoom[1] + 6 if (lower - upper) * zoom[1] < 40 else (upper + lower) / 2 * zoom[1]
        place = ((left + right) / 2 * zoom[0], top + min(y, picture.height - 6))
        pen.text(place, text, colour, font, "mm", stroke_width=1, stroke_fill="white")
    return sheet
