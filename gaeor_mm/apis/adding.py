"""New classes, or more leaves of known ones, without the old images."""

from typing_extensions import Unpack

from gaeor_mm.apis.fitting import MODEL_SUFFIXES, solve_and_score
from gaeor_mm.collection.extraction import extract
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.errors import InputError, listing
from gaeor_mm.evaluation.summary import Result
from gaeor_mm.scans.catalog import Catalog, Choices, Sample, bare_name
from gaeor_mm.scans.checks import check_catalog
from gaeor_mm.scans.reader import read_catalog
from gaeor_mm.utils.devices import choose_device
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import require_output
from gaeor_mm.weights.card import ModelCard, model_made_by
from gaeor_mm.weights.model_file import model_in
from gaeor_mm.weights.stored import read_stored


def _against_the_model(
    catalog: Catalog, card: ModelCard
) -> tuple[list[Sample], list[str], list[str]]:
    """The training images that are new to the model, with any problems and notes."""
    spellings = {bare_name(name): name for name in card.classes}
    problems = [
        f"the class {name!r} may be the model's {theirs!r}, spelled another way"
        for name in set(catalog.classes) - set(card.classes)
        if (theirs := spellings.get(bare_name(name)))
    ]
    new: list[Sample] = []
    known: list[Sample] = []
    for sample in catalog.training:
        labels = {
            card.classes[card.out_of_fold["label"][n]] for n in card.fitted_on.places(sample.path)
        }
        if labels and sample.label not in labels:
            name = catalog.short(sample.path)
            problems.append(f"{name} ({sample.label}) is in the model as {listing(sorted(labels))}")
        (known if sample.label in labels else new).append(sample)
    names = listing(catalog.short(sample.path) for sample in known)
    notes = (
        [f"passed over images that the model has already ({len(known)}): {names}"] if known else []
    )
    return new, problems, notes


def add(
    model: PathLike,
    data: PathLike,
    out: PathLike,
    strict: bool = True,
    device: str | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Fit again, to the new ``data`` and the features that a model from ``fit`` or ``add`` keeps.

    Args:
        strict: Stop at the problems that ``check`` finds, and at clashes with the model.
    """
    out = require_output(out, MODEL_SUFFIXES, model_made_by("add"), [data, model])
    catalog, stored = read_catalog(data, choices), read_stored(model)
    if not len(stored.card.out_of_fold):
        raise InputError(
            f"{model}: keeps no features of its images, as it is fine-tuned or of an earlier "
            "release; run `gaeor fit --base` with it on all the images once, and add to that"
        )
    extractor = model_in(stored).to(choose_device(device))
    card, old = stored.card, FeatureSet.from_gallery(stored, extractor.neck.widths)
    findings = check_catalog(catalog, learned=card.classes)
    findings.require(strict=False)
    new, problems, notes = _against_the_model(catalog, card)
    findings.problems.extend(problems)
    findings.require(strict)
    if not new:
        raise InputError(f"{data}: has no training image that the model lacks")

    added, passed_over = extract(extractor, findings, new)
    features, notes = old.joined(added), notes + passed_over
    classes = len(features.classes) - len(old.classes)
    notes.append(f"added {len(new)} images and {classes} classes")
    was_tuned = card.tuned_on.has_prints(old.fingerprints)
    if card.tuned_on.digests:  # These can't be matched now, but their images were never scored.
        was_tuned |= card.out_of_fold["rank"] < 0
    tuned = [*was_tuned.tolist(), *card.tuned_on.among(new)]
    return solve_and_score(extractor, features, tuned, findings, out, "add", notes)
