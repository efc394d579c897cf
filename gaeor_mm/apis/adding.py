"""New classes, or more leaves of known ones, without the old images."""

import numpy as np
from typing_extensions import Unpack

from gaeor_mm.apis.fitting import save_and_score
from gaeor_mm.collection.collection import Collection
from gaeor_mm.collection.extraction import extract
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.inference.in_collection import CollectionPredictor
from gaeor_mm.scans.catalog import Choices, Sample, bare_name
from gaeor_mm.scans.checks import check_catalog
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike
from gaeor_mm.weights.collection_file import collection_in
from gaeor_mm.weights.replacing import (
    require_model_output,
    require_no_picture_lost,
    require_same_labels,
)
from gaeor_mm.weights.stored import read_stored


def _spelled_otherwise(names: set[str], known: set[str]) -> list[str]:
    spellings = {bare_name(name): name for name in known}
    return [
        f"the class {name!r} may be the model's {theirs!r}, spelled another way; to change the "
        "model's spelling, use `gaeor edit --rename`"
        for name in sorted(names - known)
        if (theirs := spellings.get(bare_name(name)))
    ]


def add(
    model: PathLike,
    data: PathLike,
    out: PathLike,
    strict: bool = True,
    device: str | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Fit again, to new images and to the features that a model keeps, and return the score.

    Args:
        model: A model file from ``fit``, ``add`` or ``edit``.
        data: The new images, laid out as for ``fit``.
        out: The model file to write.
        strict: Stop at the problems that ``check`` finds, and at clashes with the model.
        device: By default, a GPU if there is one.
        **choices: How to read the data, where it leaves a doubt.
    """
    out = require_model_output(out, "add", [data, model])
    catalog = read_catalog(data, choices)
    stored = read_stored(model)
    collection = collection_in(stored)
    extractor, old, _ = collection
    extractor.to(choose_device(device))
    require_same_labels(out, stored.path)
    findings = check_catalog(catalog, learned=old.classes)
    findings.require(strict=False)
    require_no_picture_lost(out, findings, [stored.card])

    findings.problems.extend(_spelled_otherwise(set(catalog.classes), set(old.classes)))
    predictor = CollectionPredictor(collection, stored.card)
    new: list[Sample] = []
    known: list[str] = []
    kept = np.ones(len(old.samples), bool)
    for sample in catalog.training:
        places = predictor.learned_places(sample.path)
        labels = {old.samples[place].label for place in places if old.leaf_counts[place]}
        if sample.label in labels:
            known.append(catalog.short(sample.path))
            continue
        if labels:
            findings.problems.append(
                f"{catalog.short(sample.path)} ({sample.label}) is in the model as "
                f"{listing(sorted(labels))}; to correct the model, use `gaeor edit --relabel`"
            )
        kept[places] = old.leaf_counts[places] > 0  # One that had no leaf gets another look.
        new.append(sample)
    findings.require(strict)
    if not new:
        raise InputError(f"{data}: has no training image that the model lacks")

    added, passed_over = extract(extractor, findings, new)
    gallery = old.select(kept).join(added)
    notes = [*findings.problems, *findings.notes, *passed_over]
    if known:
        notes.append(
            f"passed over images that the model has already ({len(known)}): {listing(known)}"
        )
    classes = listing(sorted(set(gallery.classes) - set(old.classes)), 20)
    notes.append(f"images added: {len(new)}; new classes: {classes or 'none'}")
    return save_and_score(Collection.fit(extractor, gallery), "add", out, catalog, notes)
