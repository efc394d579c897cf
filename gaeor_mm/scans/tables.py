"""Rows of cells in and out of CSV, TSV and Excel files."""

import csv
import errno
import io
import re
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

from gaeor_mm.errors import InputError
from gaeor_mm.scans.cells import shown, uncalculated
from gaeor_mm.scans.text import read_text
from gaeor_mm.utils.files import PathLike, whole_file
from gaeor_mm.utils.outputs import IsOurs

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
Rows = Iterator[tuple[int, list[str]]]  # each with its line's number
Cell = str | float | int | None
Row = Sequence[object]
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_SHEET_ROWS = 2**20


def yes_or_no(flag: bool | None) -> str:
    return "unknown" if flag is None else "yes" if flag else "no"


def _guard(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _text_rows(path: Path, text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [_unguard(cell.strip()) for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}: is not a CSV or TSV table: {error}") from error


def _workbook(path: Path, values: bool) -> Any:
    """Return a workbook with its formulas, or with the ``values`` that were stored for them."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # on styles and extensions that it cannot keep
            return load_workbook(io.BytesIO(path.read_bytes()), data_only=values)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: is damaged, or not an Excel workbook") from error


def _sheets(path: Path) -> dict[str, Rows]:
    book = _workbook(path, values=False)

    @cache
    def stored() -> tuple[Any, tuple[int | None, ...]]:
        """Return the values, and those that stand for none: some programs store 0, and say so."""
        with zipfile.ZipFile(path) as archive:
            parts = [archive.read(n) for n in archive.namelist() if n.endswith("/workbook.xml")]
        is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', b"".join(parts))
        return _workbook(path, values=True), (None, 0) if is_stale else (None,)

    def text(cell: Any) -> str:
        if cell.data_type != "f":
            return shown(cell)
        values, blanks = stored()
        result = values[cell.parent.title][cell.coordinate]
        if result.data_type == "n" and result.value in blanks:
            return uncalculated(cell.value)
        return shown(result)

    def rows(sheet: Any) -> Rows:
        # A cell that is merged down several rows speaks for each.
        merged = {
            (line, span.min_col): sheet.cell(span.min_row, span.min_col)
            for span in sheet.merged_cells.ranges
            for line in range(span.min_row, span.max_row + 1)
        }
        for line, row in enumerate(sheet.iter_rows(), start=1):
            if any(cell.value is not None for cell in row):
                cells = [text(merged.get((line, cell.column), cell)) for cell in row]
                if any(cells):
                    yield line, cells

    return {sheet.title: rows(sheet) for sheet in book.worksheets}


def readings(path: Path, notes: list[str]) -> dict[str, Rows]:
    """Return the ways to read a file as rows: each sheet of a workbook, or each separator."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _sheets(path)
    text = read_text(path, notes)
    return {delimiter: _text_rows(path, text, delimiter) for delimiter in ",;\t|"}


def _delimiter(path: PathLike) -> str:
    return "\t" if Path(path).suffix.lower() == ".tsv" else ","


def _write_rows(file: IO[str], header: Sequence[str], rows: Iterable[Row], delimiter: str) -> None:
    csv.writer(file, delimiter=delimiter).writerow(map(_guard, header))
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_guard, row) for row in rows)


def _write_text(scratch: Path, header: Sequence[str], rows: Iterable[Row], delimiter: str) -> None:
    options: dict[str, Any] = {"errors": "surrogateescape", "newline": ""}
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=scratch.parent, **options) as draft:
        _write_rows(draft, header, rows, delimiter)
        draft.seek(0)
        # Excel needs the byte order mark to show accents. Without any, it would only trip programs.
        encoding = "utf-8" if all(line.isascii() for line in draft) else "utf-8-sig"
        draft.seek(0)
        with scratch.open("w", encoding=encoding, **options) as file:
            shutil.copyfileobj(draft, file)


def _write_workbook(scratch: Path, header: Sequence[str], rows: Iterable[Row]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "nan_inf_to_errors": True, "tmpdir": scratch.parent}
    try:
        with Workbook(scratch, options) as book:
            book.set_properties({"author": "gaeor"})
            sheet = book.add_worksheet("gaeor")
            sheet.freeze_panes(1, 0)
            for line, row in enumerate(chain([header], rows)):
                if line == _SHEET_ROWS:
                    raise OSError(errno.EFBIG, f"a sheet holds {_SHEET_ROWS:,} rows; write a .csv")
                for column, value in enumerate(row):
                    if isinstance(value, str) and value:  # `write` would make formulas and links.
                        text = _CONTROL.sub("?", value).encode(errors="replace").decode()
                        sheet.write_string(line, column, text)
                    else:
                        sheet.write(line, column, value)
    except FileCreateError as error:
        raise error.args[0] from None


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Row]) -> None:
    """Write a table in the format of its name. The file appears when all of it is written."""
    with whole_file(path) as scratch:
        if Path(path).suffix.lower() == ".xlsx":
            _write_workbook(scratch, header, rows)
        else:
            _write_text(scratch, header, rows, _delimiter(path))


def table_starting(*columns: str) -> IsOurs:
    """Return a test that knows a command's tables by their first columns."""

    def is_ours(path: Path) -> bool:
        try:
            ways = readings(path, []).values()
            headers = (next(rows, (0, []))[1] for rows in ways)
            return any(tuple(header[: len(columns)]) == columns for header in headers)
        except InputError:
            return False

    return is_ours
