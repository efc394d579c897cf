"""The one reader behind every command."""

import os
from collections.abc import Iterable
from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Catalog, Choices, Sample
from gaeor_mm.scans.layouts.fgvc import LAYOUTS
from gaeor_mm.scans.layouts.folders import read_folders
from gaeor_mm.scans.layouts.table import read_table
from gaeor_mm.scans.layouts.ufg import is_ufg, read_ufg
from gaeor_mm.scans.paths import KINDS, images_under, is_image
from gaeor_mm.scans.tables import TABLE_SUFFIXES
from gaeor_mm.utils.files import PathLike

Paths = PathLike | Iterable[PathLike]


def _read_folder(source: Path, choices: Choices) -> Catalog:
    if is_ufg(source):
        return read_ufg(source)
    for marker, read in LAYOUTS.items():
        if (source / marker).is_file():
            try:
                return read(source)
            except InputError:
                raise
            except (KeyError, ValueError, OSError) as error:
                message = f"{source}: the lists that go with {marker} are incomplete: {error!r}"
                raise InputError(message) from error
    return read_folders(source, choices)


def read_catalog(data: PathLike | Catalog, choices: Choices | None = None) -> Catalog:
    """Read labelled images: class folders, a table or a benchmark's layout."""
    if isinstance(data, Catalog):
        return data
    source, choices = Path(data).expanduser(), choices or {}
    if unknown := choices.keys() - Choices.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    if not source.exists():
        raise InputError(f"{source}: no such folder or table")
    if source.is_dir():
        if choices.get("label_column") or choices.get("group_column"):
            raise InputError(f"{source}: is a folder, and only a table has columns to choose")
        return _read_folder(source, choices)
    if is_image(source) or source.suffix.lower() in (".xls", ".ods", ".numbers", ".zip"):
        raise InputError(f"{source}: the data must be a folder, or a CSV, TSV or .xlsx table")
    if choices.get("class_level"):
        raise InputError(f"{source}: is a table, and only folders have a class level to choose")
    return read_table(source, choices)


def as_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def read_images(paths: Paths | Catalog, choices: Choices) -> Catalog:
    """Images that need no label: files, folders to search, and tables that list them.

    A file that is named outright counts as an image, so that reading it says what is wrong.
    """
    if isinstance(paths, Catalog):
        return paths
    whole, ways = Catalog(Path(), []), []
    for given in as_list(paths):
        path = Path(given).expanduser()
        if path.is_dir():
            found, notes = images_under(path)
            if not found:
                raise InputError(f"{path}: holds no {KINDS} image")
            part = Catalog(path, [Sample(str(image), "") for image in found], (), notes)
        elif path.is_file() and path.suffix.lower() in (*TABLE_SUFFIXES, ".txt"):
            part = read_table(path, choices, labelled=False)
            ways.append(f"{path.name} as {part.read_as}")
        else:
            part = Catalog(path, [Sample(str(path), "")])
        whole.samples += part.samples
        whole.cells += part.cells or [{} for _ in part.samples]
        whole.notes += part.notes
    # Rows of one table lack the columns of another, and images that no table lists lack them all.
    empty = dict.fromkeys((name for row in whole.cells for name in row), "")
    whole.cells, whole.read_as = [empty | row for row in whole.cells], "; ".join(ways)
    return whole
