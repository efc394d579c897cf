"""A plant's answer as a card for the page, with its rows for the download."""

from collections import Counter
from typing import NamedTuple

from gaeor_mm.collection.verdicts import UNLIKE_THE_REST
from gaeor_mm.inference.claims import Verdict
from gaeor_mm.inference.predictions import Prediction
from gaeor_mm.leaves.leaf import summary
from gaeor_mm.pages.answers import Record, noun_for, record_of, standing
from gaeor_mm.pages.html import Words, render
from gaeor_mm.pages.photos import compared
from gaeor_mm.scans.measured import rounded
from gaeor_mm.web.asking import Answer, Part
from gaeor_mm.web.known import Known
from gaeor_mm.weights.card import ModelCard


class Specimen(NamedTuple):
    """One of a plant's leaves, numbered through all of its photos."""

    number: int
    prediction: Prediction
    part: Part
    source: str  # the address of its picture
    measures: Record
    verdict: Verdict | None

    @property
    def noun(self) -> str:
        return noun_for(self.prediction)

    @property
    def is_off_type(self) -> bool:
        """Whether it stands apart from its lot, which a mismatch of its own does not show."""
        return self.verdict is not None and UNLIKE_THE_REST in self.verdict.note

    @property
    def name(self) -> str:
        """The name that it would get alone, or nothing if it is like nothing known."""
        return "" if self.prediction.unfamiliar else self.prediction.labels[0]


class Comparison(NamedTuple):
    """A plant beside known examples."""

    pictures: list[tuple[str, str | None]]  # the known ones: each class, and an address
    columns: list[tuple[str, int]]  # whose leaves were measured, and how many
    traits: dict[str, list[tuple[str, str]]]


def _specimens(answer: Answer) -> list[Specimen]:
    found: list[Specimen] = []
    verdicts = iter(answer.leaf_verdicts)
    for part in answer.parts:
        shown = part.photo.shown
        for item in part.leaves:
            source = ""
            measures: Record = {}
            if shown and shown.boxes:
                place = shown.number_at(item.leaves[0].box)
                source = f"photos/{part.photo.key}/{place}"
                values = shown.measures[place - 1]._asdict().items()
                measures = {name: rounded(value) for name, value in values}
                measures["unit"] = shown.unit
            found.append(
                Specimen(len(found) + 1, item, part, source, measures, next(verdicts, None))
            )
    return found


def _standing(answer: Answer, specimens: list[Specimen]) -> str:
    """Return an answer's standing. Leaves of several known classes add up to none of them."""
    if answer.prediction is None:
        return "failed"
    names = {leaf.name for leaf in specimens if leaf.prediction.trust in ("high", "medium")}
    if answer.prediction.unfamiliar and len(names) > 1:
        return "mixed"
    if answer.verdict and answer.verdict.verdict == "mixed":
        return "mixed"
    return standing(answer.prediction)


def _comparison(
    answer: Answer, likeliest: list[str], known: Known, card: ModelCard
) -> Comparison | None:
    """Set the likeliest class beside the claimed one or, unless it is trusted, the next."""
    if answer.prediction is None or answer.prediction.poor or not likeliest:
        return None
    first, *others = likeliest
    names = [first]
    if answer.verdict and answer.verdict.label != first and answer.verdict.label in card.classes:
        names.append(answer.verdict.label)
    elif answer.prediction.trust != "high":
        names += others[:1]
    pictures: list[tuple[str, str | None]] = []
    for name in names:
        count = min(len(known.pictures(name)), 2 // len(names))
        sources = [f"known/{card.classes.index(name)}/{place}" for place in range(count)]
        pictures += [(name, source) for source in sources] or [(name, None)]
    own = [part.photo.shown for part in answer.parts if part.leaves and part.photo.shown]
    groups = [own, *map(known.photos, names)]
    counts = [sum(len(photo.measures) for photo in photos) for photos in groups]
    return Comparison(pictures, list(zip(["Yours", *names], counts)), compared(groups))


def _records(answer: Answer, plant: str, claim: str, specimens: list[Specimen]) -> list[Record]:
    """Return a row for the answer, one for each of several leaves, and one for each failure."""

    def record(kind: str, item: Prediction, verdict: Verdict | None = None) -> Record:
        row: Record = {"row": kind, "plant": plant, "claim": claim, "verdict": ""}
        row |= {"path": item.path, "error": "", **record_of(item)}
        if verdict:
            row |= {"verdict": verdict.verdict, "off_types": verdict.off_types}
            row["verdict_note"] = verdict.note
        return row

    records = [record("answer", answer.prediction, answer.verdict)] if answer.prediction else []
    if len(specimens) == 1:
        records[0] |= specimens[0].measures
    else:
        for leaf in specimens:
            own = record("leaf", leaf.prediction, leaf.verdict)
            records.append(own | {"leaf": leaf.number} | leaf.measures)
    failures = [part.prediction for part in answer.parts if part.prediction.error]
    return records + [record("failed", item) for item in failures]


def render_card(
    answer: Answer, plant: str, claim: str, card: ModelCard, known: Known | None
) -> str:
    """Return an answer's HTML. It names its pictures by their addresses, and holds no pixel.

    Args:
        answer: What the model said.
        plant: The name that the user gave the photos, or nothing.
        claim: The name that was to be checked, or nothing.
        card: The model's.
        known: Examples of its classes.
    """
    specimens = _specimens(answer)
    claim = answer.verdict.label if answer.verdict else claim
    records = _records(answer, plant, claim, specimens)
    stands = _standing(answer, specimens)
    tally = Counter(leaf.name for leaf in specimens).most_common()
    likeliest = answer.prediction.labels if answer.prediction else []
    if stands == "mixed":
        likeliest = [name for name, _ in tally if name]
    # The leaves that would get another name than this one are framed.
    expected = likeliest[0] if likeliest else ""
    if answer.verdict and answer.verdict.verdict == "mixed":
        expected = claim
    return render(
        "serve",
        "plant.html",
        words=Words.of(card.preprocess.leaves, card.classes),
        plant=plant,
        parts=answer.parts,
        item=answer.prediction,
        standing=stands,
        within_sheets=card.within_sheets,
        tally=tally,
        expected=expected,
        is_known_claim=claim in card.classes,
        verdict=answer.verdict,
        specimens=specimens,
        summary=summary,
        comparison=known and _comparison(answer, likeliest, known, card),
        records=[list(record.items()) for record in records],
    )
