"""Showing which leaves are found, and measuring them."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gaeor_mm.errors import InputError, listing
from gaeor_mm.leaves.leaf import BOX_SIDES, Box
from gaeor_mm.leaves.measuring import POINTS, Measures
from gaeor_mm.leaves.scale import Scale, given_scale
from gaeor_mm.pages.contact_sheet import (
    MOST_TILES,
    contact_sheet,
    crowded_sheet,
    is_crowded,
    tiles_of,
)
from gaeor_mm.pages.leaf_folder import (
    cutout_path,
    remove_stale,
    require_free,
    save_picture,
    sheet_path,
)
from gaeor_mm.scans.images import opened
from gaeor_mm.scans.measured import measure_file, rounded
from gaeor_mm.scans.paths import distinct_stems, short_name
from gaeor_mm.scans.preprocess import NoLeafError, leaves_of
from gaeor_mm.scans.reader import Paths, as_list, read_images
from gaeor_mm.scans.tables import Cell, readings, table_starting, write_table, yes_or_no
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import require_output
from gaeor_mm.utils.threads import in_threads, progress

_LEAVES = ("path", "leaf", "cutout", *BOX_SIDES)
_LEFT_OUT = ("path", "reason", *BOX_SIDES, "contact_sheet")
_OUTLINES = ("path", "leaf", "unit")


class CutOut(NamedTuple):
    path: str  # of its image
    leaf: int  # from 1, in reading order
    cutout: Path
    box: Box
    measures: Measures
    at_edge: bool  # whether it touches the picture's edge, so that some of it may be missing
    unit: str  # "mm" or "px"
    scale: str  # where that came from, or why there is none
    outline: np.ndarray  # (200, 2) x and y of the blade, in that unit


class Unused(NamedTuple):
    path: str  # of its image
    reason: str
    box: Box
    contact_sheet: Path  # the one that shows it


class Leaves(NamedTuple):
    leaves: list[CutOut]
    errors: list[str]  # each image that could not be read, or has no leaf
    sheets: list[Path]
    notes: list[str]
    left_out: list[Unused]


class _Picture(NamedTuple):
    """What is kept of an image once its cut-outs are written."""

    path: str
    leaves: Sequence[CutOut] = ()
    left_out: Sequence[tuple[str, Box]] = ()
    tiles: Sequence[Image.Image] = ()
    own_sheet: Image.Image | None = None  # in place of tiles
    error: str | None = None


def _cut(path: str, stem: str, folder: Path, scale: Scale | None) -> _Picture:
    try:
        found = measure_file(path, scale)
    except InputError as error:
        return _Picture(path, error=str(error))
    cutouts = []
    for number, (leaf, blade) in enumerate(zip(found.sheet.leaves, found.blades), start=1):
        file = cutout_path(folder, stem, number)
        save_picture(Image.fromarray(leaf.pixels), file)
        at_edge = min(*leaf.box[:2], *np.subtract(found.full_size, leaf.box[2:]).tolist()) <= 0
        measured = (blade.measures, at_edge, found.scale.unit, found.scale.source, blade.outline)
        cutouts.append(CutOut(path, number, file, leaf.box, *measured))
    picture = _Picture(path, cutouts, [(item.reason, item.box) for item in found.sheet.left_out])
    try:
        leaves_of(found.sheet, path)
    except NoLeafError as error:
        picture = picture._replace(error=str(error))
    name = short_name(path)
    if is_crowded(found):
        return picture._replace(own_sheet=crowded_sheet(found, name))
    return picture._replace(tiles=tiles_of(found, name))


def _by_sheet(pictures: Iterator[_Picture]) -> Iterator[list[_Picture]]:
    """Yield the pictures that share each contact sheet, in their order."""
    waiting: list[_Picture] = []
    for picture in pictures:
        tiles = sum(len(own.tiles) for own in [*waiting, picture])
        if waiting and (picture.own_sheet or tiles > MOST_TILES):
            yield waiting
            waiting = []
        if picture.own_sheet:
            yield [picture]
        else:
            waiting.append(picture)
    yield waiting


def _leaf_row(leaf: CutOut) -> list[Cell]:
    measures = leaf.measures._asdict()
    values = [value if name == "lobes" else rounded(value) for name, value in measures.items()]
    last = [leaf.unit, leaf.scale, yes_or_no(leaf.at_edge)]
    return [leaf.path, leaf.leaf, str(leaf.cutout), *leaf.box, *values, *last]


def _outline_row(leaf: CutOut) -> list[Cell]:
    return [leaf.path, leaf.leaf, leaf.unit, *map(rounded, leaf.outline.ravel().tolist())]


def _write_tables(folder: Path, result: Leaves) -> None:
    header = [*_LEAVES, *Measures._fields, "unit", "scale", "at_edge"]
    write_table(folder / "leaves.csv", header, map(_leaf_row, result.leaves))
    header = [*_OUTLINES, *(f"{axis}{n + 1}" for n in range(POINTS) for axis in "xy")]
    write_table(folder / "outlines.csv", header, map(_outline_row, result.leaves))
    rows = ([path, reason, *box, sheet.name] for path, reason, box, sheet in result.left_out)
    write_table(folder / "left_out.csv", _LEFT_OUT, rows)


def _require_remakeable(folder: Path, images: Sequence[str]) -> None:
    """Refuse if the folder holds results that a run on these images would not make again."""
    earlier: set[str] = set()
    for table in (folder / "leaves.csv", folder / "left_out.csv"):
        if table.exists() and table.stat().st_size:
            _, *rows = readings(table, [])[","]
            earlier.update(cells[0] for _, cells in rows)
    given = {os.path.realpath(image) for image in images}
    lost = [
        path
        for path in sorted(earlier)
        if os.path.realpath(path) not in given or not _can_be_read(path)
    ]
    if lost:
        raise InputError(
            f"{folder}: holds the results of images that this run was not given or cannot read "
            f"({len(lost)}): {listing(lost)}; change --out, or delete the folder"
        )


def _can_be_read(path: str) -> bool:
    try:
        with opened(path, at_least=1):
            return True
    except InputError:
        return False


def _scale_notes(found: Sequence[CutOut]) -> list[str]:
    images = Counter((leaf.unit, leaf.scale) for leaf in found if leaf.leaf == 1)
    notes = [
        f"measured {count} image{'s' if count > 1 else ''} in {unit} (scale: {scale})"
        for (unit, scale), count in images.most_common(5)
    ]
    if len(images) > 5:
        notes.append("other images have other scales: see the column `scale`")
    if any(unit == "px" for unit, _ in images):
        notes.append("for millimetres, give the pictures' true pixels an inch as --dpi")
    return notes


def leaves(paths: Paths, out: PathLike, dpi: float | None = None) -> Leaves:
    """Find and measure the leaves of images, and write cut-outs, contact sheets and tables.

    Args:
        paths: Images, folders of them, and tables that list them.
        out: The folder for it all. It may hold an earlier run on these images, or on some of them.
        dpi: The pixels an inch of all the images, in place of what their files state.
    """
    folder = Path(out).expanduser()
    paths = as_list(paths)
    scale = None if dpi is None else given_scale(dpi)
    for name, header in (("leaves", _LEAVES), ("outlines", _OUTLINES), ("left_out", _LEFT_OUT)):
        require_output(folder / f"{name}.csv", (".csv",), table_starting(*header), paths)
    catalog = read_images(paths, {})
    images = [sample.path for sample in catalog.samples]
    stems = distinct_stems(images)
    require_free(folder, stems, images)
    _require_remakeable(folder, images)

    result = Leaves([], [], [], catalog.notes, [])
    cut = in_threads(lambda named: _cut(*named, folder, scale), zip(images, stems))
    for pictures in _by_sheet(iter(progress(cut, "Cutting", len(images)))):
        file = sheet_path(folder, len(result.sheets) + 1)
        for picture in pictures:
            result.leaves.extend(picture.leaves)
            result.left_out.extend(Unused(picture.path, *item, file) for item in picture.left_out)
            if picture.error:
                result.errors.append(picture.error)
        tiles = [tile for picture in pictures for tile in picture.tiles]
        if tiles or (pictures and pictures[0].own_sheet):
            save_picture(pictures[0].own_sheet or contact_sheet(tiles), file)
            result.sheets.append(file)
    if result.sheets:  # A mistyped name is no reason to lose an earlier run.
        _write_tables(folder, result)
        written = {*result.sheets, *(leaf.cutout for leaf in result.leaves)}
        result.notes.extend(_scale_notes(result.leaves) + remove_stale(folder, written))
    return result
