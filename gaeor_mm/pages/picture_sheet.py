"""Predictions as a page of pictures."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.inference.rows import as_table
from gaeor_mm.pages.html import embedded, render, thumbnail
from gaeor_mm.scans.tables import csv_bytes

_MOST_PICTURES = 6  # of the leaves that one answer pools


class Card(NamedTuple):
    name: str
    prediction: Prediction
    pictures: list[str]
    error: str


def _card(item: Prediction) -> Card:
    short = "; ".join("/".join(PurePath(path).parts[-2:]) for path in item.path.split("; "))
    group = item.group
    if group and item.path.startswith(group):  # a folder
        group = PurePath(group).name
    name = f"{short}, leaf {item.leaf}" if item.leaf else group or short
    pictures = [thumbnail(view.pixels, 160) for view in item.views[:_MOST_PICTURES]]
    # Only the boxes are kept of the views, so that a long sheet holds no full-size pixels.
    views = tuple(view._replace(pixels=view.pixels[:0].copy()) for view in item.views)
    error = (item.error or "").removeprefix(f"{item.path}: ")
    return Card(name, item._replace(path=short, views=views, group=group), pictures, error)


def render_sheet(
    template: str, title: str, predictions: Iterable[Prediction], **values: object
) -> str:
    """The page shows only the end of each path, since it gets passed around."""
    cards = [_card(item) for item in predictions]
    header, rows = as_table(card.prediction for card in cards)
    download = embedded(csv_bytes(header, rows), "text/csv") if header else None
    return render("predict", template, title=title, cards=cards, download=download, **values)
