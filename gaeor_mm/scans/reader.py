"""The one reader behind every command."""

from pathlib import Path

from gaeor_mm.errors import InputError
from gaeor_mm.scans.catalog import Catalog
from gaeor_mm.scans.layouts.fgvc import LAYOUTS
from gaeor_mm.scans.layouts.folders import read_folders
from gaeor_mm.scans.layouts.table import read_table
from gaeor_mm.scans.layouts.ufg import is_ufg, read_ufg
from gaeor_mm.scans.paths import is_image
from gaeor_mm.scans.splitting import seeded_split
from gaeor_mm.utils.files import PathLike


def _read_layout(source: Path) -> Catalog:
    if not source.exists():
        raise InputError(f"{source}: no such folder or table")
    if source.is_file():
        if is_image(source) or source.suffix.lower() in (".xlsx", ".xls", ".ods", ".zip"):
            raise InputError(f"{source}: the data must be a folder, or a table saved as CSV or TSV")
        return read_table(source)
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
    return read_folders(source)


def read_catalog(data: PathLike) -> Catalog:
    """Read class folders, a table or a benchmark's layout, and split it if it has no split."""
    catalog = _read_layout(Path(data).expanduser())
    if not any(sample.split for sample in catalog.samples):
        catalog.samples, catalog.seeded = seeded_split(catalog.samples), True
    return catalog
