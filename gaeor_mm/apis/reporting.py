"""Scoring a model on labelled data, as a page."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from typing_extensions import Unpack

from gaeor_mm.collection.criteria import Criteria
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.scores import Outcome, outcome_of
from gaeor_mm.evaluation.summary import Result, result
from gaeor_mm.inference.opening import ModelSource, name_of, open_model
from gaeor_mm.inference.predictor import Predictor
from gaeor_mm.pages.html import page_of
from gaeor_mm.pages.report import render_report
from gaeor_mm.scans.catalog import Choices, Sample
from gaeor_mm.scans.checks import check_catalog, torn_groups
from gaeor_mm.scans.learned import leave_out_seen
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import PathLike, write_text
from gaeor_mm.utils.outputs import require_output


def _held_out(row: np.void, criteria: Criteria | None) -> Outcome:
    """Return the outcome in a row of ``OUT_OF_FOLD``, with its trust if it is right.

    A row has no count of leaves, so it is held to what is asked of one. Nor has it the similarity
    to a wrong answer.
    """
    item = outcome_of(row)
    if criteria is None or item.rank:
        return item
    if item.unfamiliar:
        return item._replace(trust="low")
    if row["similarity"] >= criteria.needed(1) and item.confidence >= criteria.high_above:
        return item._replace(trust="high")
    return item._replace(trust="medium" if item.confidence >= criteria.medium_above else "low")


def _out_of_fold(predictor: Predictor, samples: Sequence[Sample]) -> list[tuple[Sample, Outcome]]:
    """Return what cross-validation said of the pictures that were fitted under these labels."""
    card = predictor.card
    scored = []
    for sample in samples:
        pictures = card.pictures[predictor.learned_places(sample.path)]
        for picture in pictures[pictures["label"] == card.classes.index(sample.label)][:1]:
            rows = card.out_of_fold[card.out_of_fold["image"] == picture["image"]]
            scored += [(sample, _held_out(row, card.criteria)) for row in rows if row["rank"] >= 0]
    return scored


def report(
    model: ModelSource,
    data: PathLike,
    out: PathLike,
    strict: bool = True,
    device: str | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Write the HTML report, and return its scores.

    It scores the data's test split or, if there is none, all of it, without the pictures that the
    model trained on. On the very data of a fit, it shows that fit's cross-validation.

    Args:
        model: A model file, an ONNX export, or a model from ``load_model``.
        data: Class folders, a table or a benchmark's folder.
        out: The ``.html`` file to write.
        strict: Stop at the problems that ``check`` finds in the images to score.
        device: By default, a GPU if there is one.
        **choices: How to read the data, where it leaves a doubt.
    """
    out = require_output(out, (".html", ".htm"), page_of("report"))
    whole = read_catalog(data, choices)
    predictor = open_model(model, device)
    card = predictor.card
    held_out = whole.split(whole.scored_split)
    findings = check_catalog(replace(whole, samples=held_out or whole.samples))
    findings.require(strict)
    notes = findings.problems + findings.notes + torn_groups(whole)

    known = set(card.classes)
    samples = [sample for sample in findings.catalog.samples if sample.label in known]
    if lacking := sorted({sample.label for sample in findings.catalog.samples} - known):
        if not samples:
            raise InputError(f"{data}: the model has none of its classes: {listing(lacking)}")
        count = len(findings.catalog.samples) - len(samples)
        notes.append(
            f"left out {count} images of classes that the model lacks: {listing(lacking, 50)}"
        )

    fresh, left_out = leave_out_seen(whole, samples, predictor.has_learned)
    if fresh:
        scored = list(zip(fresh, predictor.outcomes(fresh)))
        notes += left_out
    elif not held_out and (scored := _out_of_fold(predictor, samples)):
        notes += card.fold_notes
    else:
        raise InputError(f"{whole.source}: the model trained on every image that could score it")

    scores = result(scored, card.classes, whole, notes)
    scores["cross_validated"] = not fresh
    if card.unfamiliar_below is not None:
        scores["unfamiliar"] = sum(item.unfamiliar for _, item in scored)
    write_text(out, render_report(name_of(model), card, scored, whole, scores, findings.problems))
    return scores
