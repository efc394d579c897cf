"""One self-contained HTML page on how a model does."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from gaeor_mm.evaluation.scores import Outcome, reliability, wilson
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.pages.examples import Examples
from gaeor_mm.pages.html import Row, Table, Words, render
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.utils.threads import in_threads
from gaeor_mm.weights.card import ModelCard

MOST_PAIRS = 12  # that get pictures
WEAK_BELOW = 50  # percent, for a model that states no trust
SURE_FROM = 90
Scored = Sequence[tuple[Sample, Outcome]]


class Pair(NamedTuple):
    """Two classes that were confused, and the surest such mistake."""

    sample: Sample
    taken_for: str
    forward: int  # how many of the sample's class were taken for the other
    back: int
    confidence: float


def _said(classes: Sequence[str], item: Outcome) -> str:
    return classes[item.predicted] if item.predicted >= 0 else "(no leaf found)"


def _class_row(classes: Sequence[str], items: Sequence[Outcome]) -> Row:
    hits = sum(item.rank == 0 for item in items)
    top1 = round(100 * hits / len(items))
    top5 = round(100 * sum(item.rank < 5 for item in items) / len(items))
    interval = "{:.0f} to {:.0f}".format(*wilson(hits, len(items)))
    mistakes = Counter(_said(classes, item) for item in items if item.rank).most_common()
    taken_for = ", ".join(f"{other} ({count}×)" for other, count in mistakes)
    cells = (classes[items[0].label], top1, len(items), interval, top5, taken_for)
    if 2 * hits < len(items):
        return Row(cells, ["mostly"], "bad")
    return Row(cells, ["some"], "care") if mistakes else Row(cells, ["never"])


def _by_class(classes: Sequence[str], scored: Scored, words: Words, things: str) -> Table:
    members = defaultdict(list)
    for _, item in scored:
        members[item.label].append(item)
    rows = [_class_row(classes, items) for items in members.values()]
    return Table(
        {
            words.kind.capitalize(): "name",
            "Right first (%)": "number",
            things.capitalize(): "number",
            "95% interval": "range",
            "In the first five (%)": "number",
            "Taken for": "name",
        },
        sorted(rows, key=lambda row: (row.cells[1], row.cells[4], row.cells[0])),
    )


def _image_row(classes: Sequence[str], name: str, item: Outcome) -> Row:
    probability = min(round(100 * item.confidence), 99 if item.confidence < 1 else 100)
    is_weak = item.trust == "low"
    if item.trust == "unknown":
        is_weak = item.unfamiliar or probability < WEAK_BELOW
    if item.rank and probability >= SURE_FROM:
        judged = Row(["Wrong but sure"], ["wrong", "sure"], "bad")
    elif item.rank:
        judged = Row(["Wrong"], ["wrong"], "bad")
    elif is_weak:
        judged = Row(["Right but weak"], ["weak"], "care")
    else:
        judged = Row(["Right"])
    remark = "" if item.trust == "unknown" else f"{item.trust} trust"
    if item.unfamiliar:
        remark = "like nothing known"
    cells = [name, *judged.cells, classes[item.label], _said(classes, item), probability, remark]
    tags = [*judged.tags, "unfamiliar"] if item.unfamiliar else judged.tags
    return Row(cells, tags, judged.tone)


def _by_image(classes: Sequence[str], scored: Scored, catalog: Catalog) -> Table:
    """Return the surest mistakes first, and after all mistakes the weakest right answers."""

    def place(pair: tuple[Sample, Outcome]) -> tuple[bool, float]:
        _, item = pair
        return not item.rank, -item.confidence if item.rank else item.confidence

    return Table(
        {
            "Photo": "name",
            "Answer": "word",
            "Filed as": "name",
            "Named": "name",
            "Probability (%)": "number",
            "Remark": "name",
        },
        [_image_row(classes, catalog.short(s.path), item) for s, item in sorted(scored, key=place)],
    )


def _confusions(classes: Sequence[str], scored: Scored) -> list[Pair]:
    """Return every confused pair, those with most mistakes either way first."""
    mistakes = defaultdict(list)
    for sample, item in scored:
        if item.rank and item.predicted >= 0:
            mistakes[frozenset((item.label, item.predicted))].append((sample, item))
    pairs = []
    for cases in mistakes.values():
        sample, surest = max(cases, key=lambda case: case[1].confidence)
        forward = sum(item.label == surest.label for _, item in cases)
        other = classes[surest.predicted]
        pairs.append(Pair(sample, other, forward, len(cases) - forward, surest.confidence))
    return sorted(pairs, key=lambda pair: (pair.forward + pair.back, pair.confidence), reverse=True)


def render_report(
    model: str,
    card: ModelCard,
    scored: Scored,
    whole: Catalog,
    scores: Result,
    problems: Sequence[str],
) -> str:
    """Return the report's page.

    Args:
        model: What the model is called.
        card: What its file says of it.
        scored: The images that were scored, each with what the model said.
        whole: All of the data, from which examples of each class are taken.
        scores: The sum of ``scored``, with its notes.
        problems: Those of the notes that are faults in the data.
    """
    words = Words.of(card.preprocess.leaves, [*card.classes, *whole.classes])
    mistaken = {sample.path for sample, item in scored if item.rank}
    sound = [sample for sample in whole.samples if sample.path not in mistaken]
    sound.sort(key=lambda sample: sample.split != "train")
    examples = Examples(whole, words.leaves, sound)
    pairs = _confusions(card.classes, scored)
    shown = pairs[:MOST_PAIRS]
    pictures = in_threads(lambda pair: examples.around(pair.sample, pair.taken_for), shown)
    by_pair = Table(
        {"Filed as": "name", "Taken for": "name", "Times": "number", "The reverse": "number"},
        [Row([pair.sample.label, pair.taken_for, pair.forward, pair.back]) for pair in pairs],
    )
    # A score within sheets has an outcome for each leaf.
    is_by_leaf = len({sample for sample, _ in scored}) < len(scored)
    things = "leaves" if is_by_leaf else "photos"
    outcomes = [item for _, item in scored]
    return render(
        "report",
        "report.html",
        words=words,
        thing="leaf" if is_by_leaf else "photo",
        things=things,
        model=model,
        data=whole.source.resolve().name,
        scores=scores,
        problems=problems,
        has_trust=any(item.trust != "unknown" for item in outcomes),
        weak_below=WEAK_BELOW,
        sure=SURE_FROM,
        pairs=list(zip(shown, pictures)),
        by_pair=by_pair,
        by_class=_by_class(card.classes, scored, words, things),
        by_image=_by_image(card.classes, scored, whole),
        stated=fmean(item.confidence for item in outcomes),
        bins=[(part, wilson(part.hits, part.images)) for part in reliability(outcomes)],
    )
