"""Showing which leaves are found."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from gaeor_mm.errors import InputError
from gaeor_mm.leaves.leaf import Box
from gaeor_mm.pages.contact_sheet import SOFTWARE, contact_sheet, save_picture, tiles_of
from gaeor_mm.scans.images import DRAFT_SIDE, opened, shrinkage
from gaeor_mm.scans.paths import CUT_OUT, SHEET, distinct_stems
from gaeor_mm.scans.reader import Paths, as_list, read_images
from gaeor_mm.scans.sheets import read_sheet
from gaeor_mm.scans.tables import table_starting, write_table
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import holding, require_output
from gaeor_mm.utils.threads import batches, in_threads, progress

SIZE = 512
_A_SHEET = 48  # images
_HEADER = ("path", "leaf", "cutout", "left", "top", "right", "bottom")


class CutOut(NamedTuple):
    path: str  # of its image
    leaf: int  # from 1, in reading order
    cutout: Path
    box: Box


class Leaves(NamedTuple):
    leaves: list[CutOut]
    errors: list[str]  # each image that could not be read, or has no leaf
    sheets: list[Path]
    notes: list[str]


def leaves(paths: Paths, out: PathLike) -> Leaves:
    """Write each leaf's cut-out, contact sheets and ``leaves.csv`` to the folder ``out``."""
    folder, paths = Path(out).expanduser(), as_list(paths)
    table = require_output(folder / "leaves.csv", (".csv",), table_starting(*_HEADER), paths)
    for earlier in (*folder.glob(f"*{CUT_OUT}"), *folder.glob(f"*{SHEET}")):
        require_output(earlier, (".png",), holding(SOFTWARE), paths)
    catalog = read_images(paths, {})
    images = [sample.path for sample in catalog.samples]

    def cut(named: tuple[str, str]) -> tuple[list[CutOut], list[Image.Image], str | None]:
        path, stem = named
        try:
            views = read_sheet(path, SIZE).leaves
            with opened(path, at_least=DRAFT_SIDE) as image:
                shown = [
                    v._replace(box=np.floor_divide(v.box, shrinkage(image)).tolist()) for v in views
                ]
                tiles = tiles_of(image, shown, "/".join(Path(path).parts[-2:]))
        except InputError as error:
            return [], [], str(error)
        found = []
        for number, view in enumerate(views, start=1):
            found.append(CutOut(path, number, folder / f"{stem}.{number}{CUT_OUT}", view.box))
            save_picture(Image.fromarray(view.pixels), found[-1].cutout)
        return found, tiles, None if views else f"{path}: no leaf was found in it"

    result = Leaves([], [], [], catalog.notes)
    cuts = progress(in_threads(cut, zip(images, distinct_stems(images))), "Cutting", len(images))
    for batch in batches(cuts, _A_SHEET):
        result.leaves.extend(leaf for found, _, _ in batch for leaf in found)
        result.errors.extend(error for _, _, error in batch if error)
        if tiles := [tile for _, own, _ in batch for tile in own]:
            result.sheets.append(folder / f"contact-{len(result.sheets) + 1}{SHEET}")
            save_picture(contact_sheet(tiles), result.sheets[-1])
    write_table(
        table, _HEADER, ([path, n, str(file), *box] for path, n, file, box in result.leaves)
    )
    return result
