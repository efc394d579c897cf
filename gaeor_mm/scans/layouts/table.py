"""A table of images and labels, as spreadsheets save it."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Catalog, Choices, Sample, clean_name, split_named
from gaeor_mm.scans.cells import doubt_about
from gaeor_mm.scans.layouts.columns import assign_columns, is_header
from gaeor_mm.scans.paths import Locator
from gaeor_mm.scans.tables import readings, write_table

_HEADER_WITHIN = 50  # rows
Lines = dict[int, list[str]]


def _find_table(
    path: Path, choices: Choices, labelled: bool, notes: list[str]
) -> tuple[list[str], Lines]:
    """The first row that names the columns that are needed, and the rows below it."""
    tables, widest = {}, [""]
    for way, rows in readings(path, notes).items():
        top = list(islice(rows, _HEADER_WITHIN))
        widest = max([widest, *(cells for _, cells in top)], key=lambda row: sum(map(bool, row)))
        # With no label to look for, a title such as "Scan" could pass for the header.
        for wanted in dict.fromkeys([True, labelled]):
            found = [n for n, (_, cells) in enumerate(top) if is_header(cells, choices, wanted)]
            if found and way not in tables:
                tables[way] = top[found[0]][1], top[found[0] + 1 :], rows
    if not tables:
        needed = "an image column and a label column" if labelled else "an image column"
        raise InputError(
            f"{path}: has no header row with {needed}. It has {listing(map(repr, widest), 12)}; "
            "name one 'image', and one 'label' or give --label-column"
        )
    if path.suffix.lower().startswith(".xls") and len(tables) > 1:
        raise InputError(
            f"{path}: the sheets {listing(map(repr, tables))} each list images; keep one"
        )
    header, first, rest = max(tables.values(), key=lambda table: len(table[0]))
    lines = {}
    for line, cells in (*first, *rest):
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: has more cells than the header; quote them")
        if cells != header:
            lines[line] = (cells + [""] * len(header))[: len(header)]
    if not lines:
        raise InputError(f"{path}: has no rows below its header")
    return header, lines


def _require_names(row: list[str], line: int, places: dict[str, int], labelled: bool) -> None:
    """Refuse a cell that is needed, and that a spreadsheet has spoiled."""
    for part, place in places.items():
        if (labelled or part in ("image", "group")) and (doubt := doubt_about(row[place])):
            from openpyxl.utils import get_column_letter

            raise InputError(f"the {part} in cell {get_column_letter(place + 1)}{line} {doubt}")


def _sample(cells: dict[str, str], labelled: bool, locate: Locator) -> Sample:
    image, label, split, group = (cells.get(n, "") for n in ("image", "label", "split", "group"))
    if "\n" in image + label + split + group:
        raise InputError("a cell spans lines; is a quote left open?")
    if not image or (labelled and not clean_name(label)):
        raise InputError(f"has no {'label' if image else 'image'}")
    if labelled and split and not split_named(split):
        raise InputError(f"the split {split!r} is not train, val or test")
    return Sample(locate.image(image), clean_name(label), split_named(split), clean_name(group))


def read_table(path: Path, choices: Choices, labelled: bool = True) -> Catalog:
    """Read a table whose image paths are absolute, or relative to the table."""
    notes: list[str] = []
    header, lines = _find_table(path, choices, labelled, notes)
    try:
        places = assign_columns(header, list(lines.values()), choices)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    locate, samples = Locator(path.parent), {}
    spellings: dict[str, str] = {}  # of each group, as it is first written
    names: dict[str, str] = {}  # of each file, likewise
    for line, row in lines.items():
        cells = {part: row[place] for part, place in places.items()}
        try:
            _require_names(row, line, places, labelled)
            sample = _sample(cells, labelled, locate)
            name = cells["image"].replace("\\", "/").casefold()
            other = names.setdefault(sample.path, name)
            if name not in other and other not in name:
                raise InputError(f"{cells['image']} is not here, or is the file of an earlier line")
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        samples[line] = sample._replace(
            group=spellings.setdefault(sample.group.casefold(), sample.group)
        )
    unsplit = [line for line, sample in samples.items() if not sample.split]
    if labelled and 0 < len(unsplit) < len(samples):
        raise InputError(f"{path}, line {unsplit[0]}: has no split, though other rows have one")

    used = ", ".join(f"{header[place]!r} as the {part}" for part, place in places.items())
    ignored = [repr(name) for n, name in enumerate(header) if name and n not in places.values()]
    read_as = f"a table, with {used}"
    if ignored and labelled:
        read_as += f"; ignored {listing(ignored, 20)}"
    cells_by_name = [
        {name: str(row[n]) for n, name in enumerate(header) if name and n != places["image"]}
        for row in lines.values()
    ]
    return Catalog(path, list(samples.values()), (), notes, read_as, cells=cells_by_name)


def write_split(path: Path, samples: Iterable[Sample]) -> None:
    """Save a split as a table that can itself be given as the data."""
    rows = ([os.path.abspath(s.path), s.label, s.split, s.group] for s in samples)
    write_table(path, ["image", "label", "split", "group"], rows)
