"""A score with all that must stand beside it."""

from collections.abc import Sequence
from typing import TypedDict, cast

import numpy as np

from gaeor_mm.errors import listing
from gaeor_mm.evaluation.scores import Outcome, outcome_of, summarise
from gaeor_mm.scans.catalog import Catalog, Sample


class Result(TypedDict, total=False):
    """What ``metrics.json`` holds, and what each command that scores a model returns."""

    top1: float | None  # in percent, as are the next five; None with nothing to score
    top1_low: float
    top1_high: float
    top5: float
    top5_low: float
    top5_high: float
    ece: float
    images: int
    cross_validated: bool
    unfamiliar: int  # how many of the images were flagged
    classes: int
    untested_classes: list[str]
    read: str  # how the data was read
    notes: list[str]
    rates: list[str]  # of a collection: what it can confirm, and what its trust means
    model: str  # the file's path
    weights: str  # of a training run: "last", or the name of the best checkpoint
    skipped_steps: int


def untested_note(untested: Sequence[str]) -> list[str]:
    note = f"untested classes, with no image to score ({len(untested)}): {listing(untested)}"
    return [note] if untested else []


def cross_validated(samples: Sequence[Sample], rows: np.ndarray) -> list[tuple[Sample, Outcome]]:
    """Return the samples that could be held out, each with the outcome in its out-of-fold row."""
    return [(samples[row["image"]], outcome_of(row)) for row in rows if row["rank"] >= 0]


def result(
    scored: Sequence[tuple[Sample, Outcome]],
    classes: Sequence[str],
    catalog: Catalog,
    notes: Sequence[str],
) -> Result:
    """Return the score of some images, with the classes that went untested and the notes."""
    tested = {sample.label for sample, _ in scored}
    untested = [name for name in classes if name not in tested]
    notes = [*dict.fromkeys(notes), *untested_note(untested)]
    if empty := [sample for sample, item in scored if item.predicted < 0]:
        names = listing(catalog.short(s.path) if s.path else f"an earlier {s.label}" for s in empty)
        notes.append(f"images with no leaf, which count as wrong ({len(empty)}): {names}")
    scores = summarise([item for _, item in scored]) if scored else {"top1": None}
    beside = {"classes": len(classes), "untested_classes": untested, "read": catalog.read_as}
    return cast(Result, {**scores, **beside, "notes": notes})
