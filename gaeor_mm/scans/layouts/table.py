"""Tables of images and labels, as spreadsheets save them and so that spreadsheets open them."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import SPLIT_NAMES, Catalog, Sample, clean_name
from gaeor_mm.scans.paths import Locator, read_text
from gaeor_mm.utils.files import PathLike, whole_file

# A column's own name wins; failing that, exactly one of its other names must be there.
COLUMNS = {
    "image": ("path", "file", "filename", "filepath", "imagepath", "imagefile", "imagename"),
    "label": ("class", "classname", "cultivar", "variety", "species"),
    "split": ("set", "subset"),
    "group": ("plant", "plot", "photo", "groupid", "plantid", "plotid", "photoid"),
}
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_HEADER_WITHIN = 50  # rows


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield reader.line_num, cells


def _candidates(header: list[str]) -> dict[str, list[int]]:
    names = [re.sub(r"[\s_-]", "", cell.lower()) for cell in header]
    return {
        column: [place for place, name in enumerate(names) if name == column]
        or [place for place, name in enumerate(names) if name in others]
        for column, others in COLUMNS.items()
    }


def _find_header(path: Path, text: str) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The first row that names an image and a label column, and the rows below it."""
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter)
        for _, header in islice(rows, _HEADER_WITHIN):
            found = _candidates(header)
            if found["image"] and found["label"]:
                return header, rows
    raise InputError(f"{path}: has no header row with the columns 'image' and 'label'")


def _samples(path: Path) -> Iterator[tuple[int, Sample]]:
    header, rows = _find_header(path, read_text(path))
    places = _candidates(header)
    for column, found in places.items():
        if len(found) > 1:
            names = listing(repr(header[place]) for place in found)
            raise InputError(f"{path}: {names} could each be the {column}; name one '{column}'")
    locate = Locator(path.parent)
    for line, cells in rows:
        if cells == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: has more cells than the header; quote them")
        cells += [""] * len(header)
        image, label, split, group = (
            _unguard(cells[at[0]]) if at else "" for at in places.values()
        )
        if "\n" in image + label + split + group:
            raise InputError(f"{path}, line {line}: a cell spans lines; is a quote left open?")
        if not image or not label:
            raise InputError(f"{path}, line {line}: has no {'label' if image else 'image'}")
        if split and split.lower() not in SPLIT_NAMES:
            raise InputError(f"{path}, line {line}: the split {split!r} is not train, val or test")
        split = SPLIT_NAMES.get(split.lower(), "")
        yield line, Sample(locate(image), clean_name(label), split, clean_name(group).casefold())


def read_table(path: Path) -> Catalog:
    """Read a table whose image paths are absolute, or relative to the table."""
    try:
        samples = dict(_samples(path))
    except csv.Error as error:
        raise InputError(f"{path}: is not a CSV or TSV table: {error}") from error
    if not samples:
        raise InputError(f"{path}: has no rows below its header")
    unsplit = [line for line, sample in samples.items() if not sample.split]
    if 0 < len(unsplit) < len(samples):
        raise InputError(f"{path}, line {unsplit[0]}: has no split, though other rows have one")
    return Catalog(path, list(samples.values()))


def _guard(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@contextmanager
def table_writer(path: PathLike, header: list[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that writes a row. The file appears when all of it is written."""
    delimiter = "\t" if Path(path).suffix.lower() == ".tsv" else ","
    with (
        whole_file(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        csv.writer(file, delimiter=delimiter).writerow(header)
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
        yield lambda row: writer.writerow(map(_guard, row))


def write_split(path: Path, samples: Iterable[Sample]) -> None:
    """Save a split as a table that can itself be given as the data."""
    with table_writer(path, list(COLUMNS)) as write:
        for sample in samples:
            write([os.path.abspath(sample.path), *sample[1:]])
