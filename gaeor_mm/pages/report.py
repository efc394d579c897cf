"""One self-contained HTML page on how a model does."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gaeor_mm.evaluation.scores import Outcome, reliability, wilson
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.inference.rows import yes_or_no
from gaeor_mm.pages.examples import Examples, Picture
from gaeor_mm.pages.html import embedded, render
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.tables import Cell, csv_bytes
from gaeor_mm.utils.threads import in_threads
from gaeor_mm.weights.card import ModelCard

MOST_PAIRS = 12
Scored = Sequence[tuple[Sample, Outcome]]


class Table(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]

    @property
    def download(self) -> str:
        return embedded(csv_bytes(self.header, self.rows), "text/csv")


class Pair(NamedTuple):
    truth: str
    taken_for: str
    forward: int
    back: int
    confidence: float
    pictures: list[Picture | None]


def _said(classes: Sequence[str], item: Outcome) -> str:
    return classes[item.predicted] if item.predicted >= 0 else "(no leaf found)"


def _by_class(classes: Sequence[str], scored: Scored) -> Table:
    members = defaultdict(list)
    for _, item in scored:
        members[classes[item.label]].append(item)
    rows = {}
    for name, items in members.items():
        hits = sum(item.rank == 0 for item in items)
        top1, top5 = 100 * hits / len(items), 100 * sum(i.rank < 5 for i in items) / len(items)
        mistakes = Counter(_said(classes, item) for item in items if item.rank).most_common(2)
        interval = "{:.0f} to {:.0f}".format(*wilson(hits, len(items)))
        taken_for = ", ".join(f"{other} ({count}×)" for other, count in mistakes)
        cells: list[Cell] = [name, len(items), round(top1), interval, round(top5), taken_for]
        rows[top1, top5, name] = cells
    header = ["Class", "Images", "Top-1 (%)", "Interval", "Top-5 (%)", "Taken for"]
    return Table(header, [rows[worst_first] for worst_first in sorted(rows)])


def _by_image(card: ModelCard, scored: Scored, catalog: Catalog) -> Table:
    rows: list[list[Cell]] = [
        [
            *(catalog.short(sample.path), sample.label, _said(card.classes, item)),
            round(100 * item.confidence),
            yes_or_no(None if card.unfamiliar_below is None else item.unfamiliar),
        ]
        for sample, item in sorted(scored, key=lambda pair: (not pair[1].rank, -pair[1].confidence))
    ]
    return Table(["Image", "Class", "Predicted", "Probability (%)", "Unfamiliar"], rows)


def _confusions(classes: Sequence[str], scored: Scored, examples: Examples) -> list[Pair]:
    """The pairs with most mistakes either way, each with its surest mistake between examples."""
    mistakes = defaultdict(list)
    for sample, item in scored:
        if item.rank and item.predicted >= 0:
            mistakes[frozenset((item.label, item.predicted))].append(
                (item.confidence, sample, item)
            )

    def pair(cases: list[tuple[float, Sample, Outcome]]) -> Pair:
        confidence, sample, item = max(cases)
        other = classes[item.predicted]
        forward = sum(case.label == item.label for _, _, case in cases)
        pictures = examples.around(sample, other)
        return Pair(sample.label, other, forward, len(cases) - forward, confidence, pictures)

    worst = sorted(mistakes.values(), key=lambda cases: (len(cases), max(cases)[0]), reverse=True)
    return list(in_threads(pair, worst[:MOST_PAIRS]))


def render_report(
    title: str, card: ModelCard, scored: Scored, whole: Catalog, scores: Result
) -> str:
    """The page for the ``scored`` images, with examples of each class from the ``whole`` data."""
    bins = reliability([item for _, item in scored])
    return render(
        "report",
        "report.html",
        title=title,
        scores=scores,
        notes=scores["notes"],
        by_class=_by_class(card.classes, scored),
        by_image=_by_image(card, scored, whole),
        pairs=_confusions(card.classes, scored, Examples(whole, card.preprocess.leaves)),
        bins=[(part, wilson(part.hits, part.images)) for part in bins],
    )
