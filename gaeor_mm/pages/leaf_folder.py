"""The pictures in the folder of `gaeor leaves`, which a new run replaces as a whole."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.paths import CUT_OUT, SHEET
from gaeor_mm.utils.files import whole_file
from gaeor_mm.utils.outputs import holding, require_output
from gaeor_mm.utils.receipts import is_unchanged

_SOFTWARE = "gaeor leaves"
_LONGEST = 235  # bytes of a stem; file systems take 255, with the number and the ending


def cutout_path(folder: Path, stem: str, number: int) -> Path:
    return folder / f"{stem}.{number}{CUT_OUT}"


def sheet_path(folder: Path, number: int) -> Path:
    return folder / f"contact-{number}{SHEET}"


def _signature(path: Path) -> str:
    """Return a mark of the file's name, by which a copy that a user has named is the user's."""
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:24]


def save_picture(image: Image.Image, out: Path) -> None:
    """Write a cut-out or a contact sheet."""
    text = PngInfo()
    text.add_text("Software", _SOFTWARE)
    text.add_text("Comment", _signature(out))
    with whole_file(out) as scratch:
        image.save(scratch, "PNG", pnginfo=text, compress_level=1)


def _pictures(folder: Path) -> list[Path]:
    return sorted([*folder.glob(f"*{CUT_OUT}"), *folder.glob(f"*{SHEET}")])


def require_free(folder: Path, stems: Sequence[str], images: Sequence[str]) -> None:
    """Refuse if the pictures of a run could replace one of the user's, or one of its ``images``."""
    for stem, image in zip(stems, images):
        if len(os.fsencode(stem)) > _LONGEST:
            raise InputError(
                f"{image}: its name is over {_LONGEST} bytes, too long for its cut-outs"
            )
    taken = {stem.casefold() for stem in stems}
    inputs = {os.path.realpath(image) for image in images}
    for path in _pictures(folder):
        if os.path.realpath(path) in inputs:
            raise InputError(f"{path}: is an input too; give --out another name")
        cutout = re.fullmatch(rf"(.*)\.\d+{re.escape(CUT_OUT)}", path.name, re.DOTALL)
        is_sheet = re.fullmatch(rf"contact-\d+{re.escape(SHEET)}", path.name)
        if is_sheet or (cutout and cutout[1].casefold() in taken):
            require_output(path, (".png",), holding(_signature(path)))


def remove_stale(folder: Path, written: set[Path]) -> list[str]:
    """Remove the pictures of earlier runs that nobody has changed, and return notes on them."""
    removed = 0
    kept = []
    for path in _pictures(folder):
        if path in written or not path.is_file():
            continue
        if path.stat().st_size and holding(_signature(path))(path) and is_unchanged(path):
            path.unlink()
            removed += 1
        else:
            kept.append(path.name)
    notes = [f"removed pictures of an earlier run ({removed})"] if removed else []
    if kept:
        what = "kept pictures that are not of this run, as they were edited or renamed"
        notes.append(f"{what} ({len(kept)}): {listing(kept)}")
    return notes
