"""A cell is read as the spreadsheet shows it, or refused with its place."""

import datetime
import zipfile

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from gaeor_mm.errors import InputError
from gaeor_mm.scans.cells import shown
from gaeor_mm.scans.layouts.table import read_table
from gaeor_mm.scans.reader import read_catalog


def workbook(folder, *cells, column="label"):
    """A table whose third column holds these (value, format) pairs."""
    book = openpyxl.Workbook()
    book.active.append(["image", "remark" if column == "label" else "label", column])
    for line, (value, number_format) in enumerate(cells, start=2):
        book.active.append([f"{line}.png", "x", value])
        book.active.cell(line, 3).number_format = number_format
    book.save(folder / "t.xlsx")
    return folder / "t.xlsx"


def labels(path):
    return [sample.label for sample in read_catalog(path).samples]


SHOWN = [
    (1.1, "0.0", "1.1"),
    (1.1, "0.00", "1.10"),
    (1, "0.0", "1.0"),
    (1.1, "00.0#", "01.1"),
    (0.5, "#.00", ".50"),
    (0, "0", "0"),
    (0, "General", "0"),
    (1200, "General", "1200"),
    (0.1 + 0.2, "General", "0.3"),
    (1.1, "@", "1.1"),
    (-7, "000", "-007"),
    (-7, "0_);[Red](0)", "(7)"),
    (548, '"PI "000000', "PI 000548"),
    (548, "\\K0", "K548"),
    (3, '"Line "General', "Line 3"),
    (12034, "000-000", "012-034"),
    (1234567, "#,##0", "1,234,567"),
    (1234.5, "#,##0.00 [$€-407]", "1,234.50 €"),
    (0.07, "0%", "7%"),
    (0.125, "0.0%", "12.5%"),
    (123456789012345, "General", "123456789012345"),
    (True, "General", "TRUE"),
    (datetime.datetime(2026, 5, 31), "mm-dd-yy", "2026-05-31"),
    ("#12", "General", "#12"),
]


def test_a_label_is_what_its_cell_shows(tmp_path):
    path = workbook(tmp_path, *(cell[:2] for cell in SHOWN))
    assert labels(path) == [cell[2] for cell in SHOWN]


@given(st.integers(-(10**12), 10**12), st.integers(1, 4), st.sampled_from(["0", "#,##0"]))
def test_decimal_formats_agree_with_pythons(digits, places, whole):
    cell = openpyxl.Workbook().active.cell(1, 1, digits / 10**places)
    cell.number_format = f"{whole}.{'0' * places}"
    assert shown(cell) == format(cell.value, f"{',' * (whole != '0')}.{places}f")


SPOILED = [
    ("#N/A", "General", "the error #N/A"),
    ("#REF!", "General", "the error #REF!"),
    ("=B2", "General", "a formula with no stored value"),
    (1.14, "0.0", "holds 1.14, but its format 0.0"),
    (12000, "0.00E+00", "holds 12000, but"),
    (0.5, "# ?/?", "holds 0.5, but"),
    (12000, "0,", "holds 12000, but"),
    (1234567890123456789, "General", "more digits than Excel keeps"),
    (datetime.datetime(2026, 1, 2), "d-mmm", "a date or time, 2026-01-02"),
    (datetime.datetime(2001, 3, 1), "mmm-yy", "a date or time"),
    (datetime.time(3, 4), "h:mm", "a date or time"),
]


@pytest.mark.parametrize(("value", "number_format", "cause"), SPOILED)
def test_a_spoiled_cell_is_refused_only_where_it_is_needed(tmp_path, value, number_format, cause):
    for column in ("label", "group", "split"):
        with pytest.raises(InputError, match=f"line 2: the {column} in cell C2 .*{cause}"):
            read_catalog(workbook(tmp_path, (value, number_format), column=column))
    assert labels(workbook(tmp_path, (value, number_format), column="yield")) == ["x"]
    assert read_table(workbook(tmp_path, (value, number_format)), {}, labelled=False).samples


@pytest.mark.parametrize(
    "text",
    ["#N/A", "#DIV/0!", "#NAME?", "#NV", "#BEZUG!", "#¡REF!", "Err:502", "#####", "1.23E+11"],
)
def test_what_a_spreadsheet_spoiled_is_refused_in_text_too(tmp_path, text):
    (tmp_path / "t.csv").write_text(f"image;label\na.png;NA\nb.png;{text}\n", "utf-8")
    with pytest.raises(InputError, match="line 3: the label in cell B3 holds") as refusal:
        read_catalog(tmp_path / "t.csv")
    assert text in str(refusal.value)


def test_a_formula_counts_by_its_stored_value(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["image", "a.png", "b.png", "c.png"])
        sheet.write("B1", "label")
        sheet.write_formula("B2", '="Sy"&"rah"', value="Syrah")
        sheet.write_formula("B3", "=1+0.1", book.add_format({"num_format": "0.00"}), 1.1)
        sheet.write_formula("B4", "=1-1")  # This writer stores 0 for any formula.
    with pytest.raises(InputError, match="cell B4 is a formula with no stored value"):
        read_catalog(tmp_path / "t.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "t.xlsx") as written,
        zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as saved,
    ):
        for name in written.namelist():
            saved.writestr(name, written.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert labels(tmp_path / "saved.xlsx") == ["Syrah", "1.10", "0"]


def test_a_merged_cell_speaks_for_each_of_its_rows(tmp_path):
    path = workbook(tmp_path, ("K1", "@"), (None, "@"), ("K2", "@"), column="plant")
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("C2:C3")
    book.save(path)
    assert [sample.group for sample in read_catalog(path).samples] == ["K1", "K1", "K2"]
