"""Which of a table's columns holds what, from the headers that breeders write."""

import re
from collections.abc import Sequence

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Choices, bare_name

_ID = "(id|no|nr|num|number|name|code)?"
# For each part, the headers that can name it. One of an earlier pattern beats one of a later.
_HEADERS = {
    "image": (
        "image",
        "(image|img|photo|picture|scan)?(path|file|filename|filepath)|imagename",
        f"(image|img|photo|picture|scan|file){_ID}",
    ),
    "label": (
        "label",
        "(class|cultivar|variety)(name)?",
        f"(accession|genotype|cultigen|clone|line|label|class|cultivar|variety){_ID}",
    ),
    "split": ("split", "set|subset"),
    "group": ("group", f"(group|plant|plot|vine|tree|individual|specimen){_ID}|photo(id)?"),
}
_SPECIES = "(species|taxon)(name)?"  # the label in one table, and merely its context in another
_OPTIONS = {"label": "; give --label-column", "group": "; give --group-column"}


def _key(header: str) -> str:
    """Without what stands between words, or in brackets after them."""
    return re.sub(r"[\W_]", "", re.sub(r"\s*\(.*\)$", "", bare_name(header)))


def _matching(header: Sequence[str], patterns: Sequence[str], taken: set[int]) -> list[int]:
    keys = [(place, _key(cell)) for place, cell in enumerate(header) if place not in taken]
    found = ([place for place, key in keys if re.fullmatch(p, key)] for p in patterns)
    return next(filter(None, found), [])


def is_header(row: Sequence[str], choices: Choices, labelled: bool) -> bool:
    images = _matching(row, _HEADERS["image"], set())
    if name := choices.get("label_column"):
        return bool(images) and _key(name) in map(_key, row)
    labels = _matching(row, (*_HEADERS["label"], _SPECIES), set())
    return bool(images and (labels or not labelled))


def _named(header: Sequence[str], name: str) -> list[int]:
    places = [place for place, cell in enumerate(header) if cell == name]
    if places := places or [place for place, cell in enumerate(header) if _key(cell) == _key(name)]:
        return places
    raise InputError(f"has no column {name!r}; its columns are {listing(map(repr, header), 20)}")


def _labels(header: Sequence[str], rows: Sequence[Sequence[str]], taken: set[int]) -> list[int]:
    if own := _matching(header, _HEADERS["label"][:1], taken):
        return own
    found = _matching(header, _HEADERS["label"], taken) + _matching(header, [_SPECIES], taken)
    # One species throughout tells no two images apart.
    return [place for place in found if len({row[place] for row in rows}) > 1] or found


def assign_columns(
    header: Sequence[str], rows: Sequence[Sequence[str]], choices: Choices
) -> dict[str, int]:
    """The place of each part that the table has. Raises an error where there is any doubt."""
    asked = {"label": choices.get("label_column"), "group": choices.get("group_column")}
    found = {part: _named(header, name) for part, name in asked.items() if name and name != "none"}
    for part, patterns in _HEADERS.items():
        taken = {place for places in found.values() for place in places}
        if not asked.get(part):
            is_label = part == "label"
            found[part] = (
                _labels(header, rows, taken) if is_label else _matching(header, patterns, taken)
            )
    for part, places in found.items():
        if len(places) > 1:
            names = listing(repr(header[place]) for place in places)
            remedy = _OPTIONS.get(part, f"; name one {part!r}")
            raise InputError(f"{names} could each be the {part}{remedy}")
    return {part: found[part][0] for part in _HEADERS if found.get(part)}
