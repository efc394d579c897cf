"""Predictions as a page of pictures."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.pages.answers import (
    Record,
    doubted,
    lacks_ground,
    named,
    noun_for,
    record_of,
    rests_on_ground,
    standing,
    without_ground,
)
from gaeor_mm.pages.html import Words, render
from gaeor_mm.pages.pictures import embedded
from gaeor_mm.scans.paths import short_name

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


def _card(item: Prediction, side: int, is_scene: Callable[[str], bool]) -> Card:
    paths = item.path.split("; ") if item.group else [item.path]
    short = "; ".join(map(short_name, paths))
    if item.group and Path(item.group) in Path(paths[0]).parents:
        item = item._replace(group=Path(item.group).resolve().name)
    pictures = [embedded(leaf.pixels, side) for leaf in item.leaves[:_MOST_PICTURES]]
    if rests_on_ground(item) and any(map(is_scene, paths)):
        item = without_ground(item) if all(map(is_scene, paths)) else doubted(item)
    # A table's other columns show on no card, so whoever passes the page on would not see them.
    item = named(item._replace(cells=()), short)
    name = short if item.error else item.group or short
    if item.leaf:
        name = f"{short}, {noun_for(item)} {item.leaf}"
    cut_out = sum(leaf.mask is not None for leaf in item.leaves)
    return Card(name, item._replace(leaves=()), standing(item), record_of(item), pictures, cut_out)


def render_sheet(predictions: Iterable[Prediction]) -> str:
    """Return the sheet's page. It shows only the end of each path, since it gets passed around."""
    is_scene = cache(lacks_ground)
    cards: list[Card] = []
    for item in predictions:
        card = _card(item, _SIDES[len(cards) >= _LARGE], is_scene)
        # A scene fails once, and not for each thing that was cut out of it.
        is_again = item.leaf and item.leaf > 1 and cards and cards[-1].record == card.record
        if not is_again:
            cards.append(card)
    counts = Counter(card.standing for card in cards)
    names = (name for card in cards for name in card.prediction.labels)
    words = Words.of(any(card.leaves for card in cards), names)
    return render("predict", "predictions.html", words=words, cards=cards, counts=counts)
