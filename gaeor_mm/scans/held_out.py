"""No peeking: a score never counts an image that the model trained on."""

from collections.abc import Sequence
from dataclasses import replace

from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Catalog, Sample
from gaeor_mm.scans.checks import Findings


def for_scoring(catalog: Catalog, classes: Sequence[str]) -> Catalog:
    """The images that can score a finished model with these classes.

    That is the test split. A split of our own making is no reason to pass over any image.
    """
    samples = catalog.samples if catalog.seeded else catalog.split(catalog.scored_split)
    if not samples:
        raise InputError(f"{catalog.source}: has no test images")
    return replace(catalog, samples=[s._replace(split="test") for s in samples], classes=classes)


def leave_out_seen(findings: Findings, seen: frozenset[bytes], strict: bool = True) -> list[Sample]:
    """The images to score, without those whose digests are ``seen``, which it adds to the notes.

    Unless ``strict`` they are only noted, since a published split must stay as it is.
    """
    catalog = findings.catalog
    samples = catalog.split(catalog.scored_split)
    fresh = [sample for sample in samples if findings.digests[sample.path] not in seen]
    if len(fresh) == len(samples):
        return samples
    known = listing(sample.path for sample in samples if findings.digests[sample.path] in seen)
    findings.notes.append(
        f"{'left out' if strict else 'scored'} images that the model trained on "
        f"({len(samples) - len(fresh)}): {known}"
    )
    if not strict:
        return samples
    if not fresh and not catalog.split("train"):
        raise InputError(f"{catalog.source}: the model trained on every image that could score it")
    dropped = set(samples) - set(fresh)
    findings.catalog = replace(catalog, samples=[s for s in catalog.samples if s not in dropped])
    return fresh
