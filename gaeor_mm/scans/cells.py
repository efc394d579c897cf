"""A spreadsheet's cells as it shows them, and the ones that cannot be trusted as a name."""

import datetime
import re
from decimal import Decimal
from typing import Any

# As a spreadsheet saves an error in text, in any language, or a column too narrow for its number.
_ERROR = re.compile(r"#[¡¿]?[^\W\d_a-z][^\sa-z]*[!?]|#N/[ABD]|#NV|#I/T|#Н/Д|Err:\d{3}|###+")
_SHORTENED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_AS_TEXT = "format the column as Text, and type it again"
# A number format's pieces: quoted or escaped text, a currency, what shows nothing, or one sign.
_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[A-Za-z]+\d*\]|(General|.)')
_DIGITS = ("0", "#", "?")


class Doubtful(str):
    """A cell's text, which will do as a remark, but not as a name. ``doubt`` says why."""

    doubt: str


def _doubtful(text: str, doubt: str) -> Doubtful:
    cell = Doubtful(text)
    cell.doubt = doubt
    return cell


def doubt_about(cell: str) -> str | None:
    """Return why a cell cannot name an image, a class, a split or a group, if it cannot."""
    if isinstance(cell, Doubtful):
        return cell.doubt
    if _ERROR.fullmatch(cell):
        return f"holds a spreadsheet's error, {cell}; correct it, or delete the row"
    if _SHORTENED.fullmatch(cell):
        return f"holds {cell}, which a spreadsheet made of a longer name; {_AS_TEXT}"
    return None


def _formatted(number: Decimal, number_format: str) -> str | None:
    """Return a number in its format, or None if that hides digits or is no plain decimal one."""
    sections: list[list[tuple[str, str]]] = [[]]  # of pieces, each a sign or a literal text
    for *texts, sign in _PIECE.findall(number_format):
        if sign == ";":
            sections.append([])
        else:
            sections[-1].append((sign, "".join(texts)))
    place = 1 if number < 0 else 2 if number == 0 else 0
    pieces = sections[place if place < len(sections) else 0]
    minus = "-" if number < 0 and len(sections) == 1 else ""
    signs = [sign for sign, _ in pieces]
    if "[" in signs or "/" in signs or re.search("[Ee][+-]", "".join(signs)):
        return None

    number = abs(number) * 100 ** signs.count("%")
    point = signs.index(".") if "." in signs else len(signs)
    before = [n for n, sign in enumerate(signs) if sign in _DIGITS and n < point]
    after = [n for n, sign in enumerate(signs) if sign in _DIGITS and n > point]
    shown = [text or sign.replace(",", "") for sign, text in pieces]
    if "General" in signs or "@" in signs:
        shown[signs.index("@" if "@" in signs else "General")] = f"{number.normalize():f}"
        return minus + "".join(shown).strip()
    if not before or number != round(number, len(after)):
        return None

    whole, _, fraction = f"{number:.{len(after)}f}".partition(".")
    whole = whole.lstrip("0").zfill(signs[:point].count("0"))
    if "," in signs:
        if signs[before[-1] + 1 : before[-1] + 2] == [","]:  # It counts in thousands.
            return None
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    for n in reversed(before[1:]):
        shown[n] = whole[-1:]
        whole = whole[:-1]
    shown[before[0]] = whole
    fraction = fraction.rstrip("0").ljust(signs[point:].count("0"), "0")
    for digit, n in enumerate(after):
        shown[n] = fraction[digit : digit + 1]
    return minus + "".join(shown).strip()


def _number(value: float, number_format: str) -> str:
    number = Decimal(f"{value:.15g}")  # Excel keeps 15 digits.
    if not abs(value) < 10**15:
        return _doubtful(str(value), f"is a number with more digits than Excel keeps; {_AS_TEXT}")
    if (text := _formatted(number, number_format)) is not None:
        return text
    doubt = f"holds {number:f}, but its format {number_format} shows something else; {_AS_TEXT}"
    return _doubtful(f"{number:f}", doubt)


def shown(cell: Any) -> str:
    """Return a workbook's cell as Excel shows it, so that 007 and 1.10 stay what they are.

    A date is written as 2026-05-31, since Excel shows it differently in each country.
    """
    value = cell.value
    number_format = cell.number_format or "General"
    if value is None:
        return ""
    if cell.data_type == "e":
        return _doubtful(value, f"holds the error {value}; correct it, or delete the row")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, number_format)
    if isinstance(value, str):
        return value.strip()
    text = str(value).removesuffix(" 00:00:00")
    # Typed names such as 1-2, MAR1 and 3:4 become a time, or a date that shows no day or no year.
    if isinstance(value, datetime.date) and {"d", "y"} <= set(number_format.lower()):
        return text
    return _doubtful(text, f"is a date or time, {text}, as Excel makes of 1-2 or MAR1; {_AS_TEXT}")


def uncalculated(formula: object) -> str:
    """Return what stands for a formula that a program wrote, and no spreadsheet has worked out."""
    doubt = "is a formula with no stored value; open the workbook in a spreadsheet, and save it"
    return _doubtful(str(getattr(formula, "text", formula)), doubt)
