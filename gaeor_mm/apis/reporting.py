"""Scoring a model on labelled data, as a page."""

import os
from pathlib import Path
from typing import Any

from gaeor_mm.evaluation.scores import summarise
from gaeor_mm.inference.opening import open_predictor
from gaeor_mm.scans.checks import check_catalog, require_known_classes
from gaeor_mm.scans.held_out import for_scoring, leave_out_seen
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.files import PathLike, require_output, write_text
from gaeor_mm.visualization.report import render_report


def report(
    model: Any, data: PathLike, out: PathLike, strict: bool = True, device: str | None = None
) -> dict[str, Any]:
    """Write the HTML report, and return its scores.

    It scores the data's test split or, if the data has no split, all of it. Either way it leaves
    out the images that the model trained on.

    Args:
        model: A model file, an ONNX export, or a model from ``load_model``.
        strict: Stop at the problems that ``check`` finds in the images to score.
    """
    out = require_output(out, (".html", ".htm"))
    whole = read_catalog(data)
    predictor = open_predictor(model, device)
    card, catalog = predictor.card, for_scoring(whole, predictor.card.classes)
    require_known_classes(catalog.samples, card.classes)
    findings = check_catalog(catalog, card.pipeline[0].get("size"))
    findings.require(strict)
    samples = leave_out_seen(findings, card.trained_on)
    outcomes = predictor.outcomes(samples)

    summary = findings.summary()
    name = Path(model).name if isinstance(model, str | os.PathLike) else "The model"
    title = f"{name} on {whole.source.resolve().name}"
    # The page gets passed around, and where the data lies on this machine is nobody's business.
    folder = whole.source if whole.source.is_dir() else whole.source.parent
    notes = [note.replace(f" {folder}{os.sep}", " ") for note in summary["notes"]]
    scored = list(zip(samples, outcomes))
    write_text(out, render_report(title, card.classes, scored, whole.samples, notes))
    return {**summarise(outcomes), **summary}
