"""What our self-contained HTML pages share. Everything from the user is escaped."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from gaeor_mm.scans.tables import Cell
from gaeor_mm.utils.outputs import IsOurs, holding


class Words(NamedTuple):
    """What a page calls a class: a model of whole images may be of anything."""

    leaves: bool
    kind: str
    kinds: str
    names: Sequence[str] = ()  # of the classes

    @classmethod
    def of(cls, leaves: bool, names: Iterable[str]) -> "Words":
        """Return the words for a model of ``leaves`` or of whole images, with these classes."""
        own = sorted(set(names), key=len, reverse=True)
        if leaves:
            return cls(True, "cultivar", "cultivars", own)
        return cls(False, "class", "classes", own)

    def say(self, note: str) -> str:
        """Return a command's note as a sentence in these words. Names and paths stay the same."""
        words = {"class": self.kind, "classes": self.kinds}
        names = [re.escape(name) for name in self.names if "class" in name and name not in words]
        pattern = "|".join([*names, r"(?<!\S)class(?:es)?(?=[,:;.]?(?:\s|$))"])
        note = re.sub(pattern, lambda found: words.get(found[0], found[0]), note)
        if any(note.startswith(f"{name} is ") for name in self.names):
            return f"{note}."
        return sentence(note)


class Row(NamedTuple):
    """A row of a table on a page."""

    cells: Sequence[Cell]
    tags: Sequence[str] = ()  # the filters that keep it
    tone: str = ""  # "bad" or "care" makes it stand out


class Table(NamedTuple):
    """A table that a page's reader can search, filter, sort and download."""

    columns: dict[str, Literal["name", "word", "number", "range"]]  # A word takes the row's tone.
    rows: list[Row]

    def count_of(self, tag: str) -> int:
        """Return how many rows a filter keeps."""
        return sum(tag in row.tags for row in self.rows)


def percent(share: float) -> str:
    """Return a share as a whole percentage, which rounding never turns into a certainty."""
    if 0 < share < 0.005:
        return "<1%"
    if 0.995 <= share < 1:
        return ">99%"
    return f"{share:.0%}"


def chance(probability: float) -> str:
    """Return a model's probability as a percentage. It is never certain, though it rounds to be."""
    return percent(min(max(probability, 0.001), 0.999))


def sentence(note: str) -> str:
    """Return a note as a sentence. One that starts with a file's name keeps it."""
    first = note.partition(" ")[0]
    start = note[:1].upper() if first.isalpha() else note[:1]
    return start + note[1:] + ("" if note.endswith((".", "?")) else ".")


def wrappable(name: object) -> Markup:
    """Return a name that may wrap after a slash or an underscore, as others do at a space."""
    return Markup("<wbr>").join(re.split(r"(?<=[_/])(?=\w)", str(name)))


@cache
def source(name: str) -> Markup:
    """Return a script or style sheet of this package, to stand in a page as it is."""
    return Markup(files("gaeor_mm.pages").joinpath(name).read_text("utf-8"))


@cache
def _templates() -> Environment:
    loader = PackageLoader("gaeor_mm.pages")
    templates = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(percent=percent, sentence=sentence, number="{:,}".format)
    templates.filters.update(chance=chance, wrappable=wrappable)
    templates.globals.update(source=source)
    return templates


def render(command: str, template: str, **values: object) -> str:
    """Return a template filled with values, as a page or a part of one that ``command`` makes."""
    return _templates().get_template(template).render(command=command, **values)


def page_of(command: str) -> IsOurs:
    """Return a test that knows the pages that a command wrote."""
    return holding(f'<meta name="generator" content="gaeor {command}">')
