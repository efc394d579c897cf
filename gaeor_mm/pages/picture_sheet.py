"""Predictions as a page of pictures."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.inference.rows import as_table
from gaeor_mm.leaves.leaf import Leaf
from gaeor_mm.pages.html import embedded, render, thumbnail
from gaeor_mm.scans.tables import csv_bytes

_MOST_PICTURES = 6  # of the leaves that one answer rests on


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
    pictures = [thumbnail(leaf.pixels, 160) for leaf in item.leaves[:_MOST_PICTURES]]
    # Only the boxes are kept of the leaves, so that a long sheet holds no full-size pixels.
    leaves = tuple(Leaf(leaf.pixels[:0].copy(), leaf.box) for leaf in item.leaves)
    error = (item.error or "").removeprefix(f"{item.path}: ")
    return Card(name, item._replace(path=short, leaves=leaves, group=group), pictures, error)


def render_sheet(
    template: str, title: str, predictions: Iterable[Prediction], **values: object
) -> str:
    """The page shows only the end of each path, since it gets passed around."""
    cards = [_card(item) for item in predictions]
    header, rows = as_table(card.prediction for card in cards)
    download = (
        embedded(csv_bytes(header, rows), "text/csv")
        if any(not card.error for card in cards)
        else None
    )
    return render("predict", template, title=title, cards=cards, download=download, **values)
