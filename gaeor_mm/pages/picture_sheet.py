"""Predictions as a page of pictures."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath
from typing import NamedTuple

from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.pages.answers import Record, named, noun_for, record_of, standing, unless_no_specimen
from gaeor_mm.pages.html import render
from gaeor_mm.pages.pictures import embedded

_MOST_PICTURES = 6  # of the leaves that one answer rests on
_LARGE = 500  # answers get larger pictures; the rest must not swell the file
_SIDES = (320, 160)


class Card(NamedTuple):
    """One answer, without the full-size pixels that a long sheet could not hold."""

    name: str
    prediction: Prediction
    standing: str
    record: Record
    pictures: list[str]
    leaves: int  # that it rests on; 0 for whole images


def _card(item: Prediction, side: int) -> Card:
    short = "; ".join("/".join(PurePath(path).parts[-2:]) for path in item.path.split("; "))
    if item.group and item.path.startswith(item.group):  # a folder
        item = item._replace(group=PurePath(item.group).name)
    pictures = [embedded(leaf.pixels, side) for leaf in item.leaves[:_MOST_PICTURES]]
    item = named(unless_no_specimen(item), short)
    name = f"{short}, {noun_for(item)} {item.leaf}" if item.leaf else item.group or short
    cut_out = sum(leaf.mask is not None for leaf in item.leaves)
    return Card(name, item._replace(leaves=()), standing(item), record_of(item), pictures, cut_out)


def render_sheet(predictions: Iterable[Prediction]) -> str:
    """Return the sheet's page. It shows only the end of each path, since it gets passed around."""
    cards = [_card(item, _SIDES[place >= _LARGE]) for place, item in enumerate(predictions)]
    counts = Counter(card.standing for card in cards)
    return render("predict", "predictions.html", cards=cards, counts=counts)
