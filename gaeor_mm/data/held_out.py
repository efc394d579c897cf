"""No peeking: a score never counts an image that the model trained on."""

from gaeor_mm.data.catalog import Sample
from gaeor_mm.data.checks import Findings
from gaeor_mm.errors import InputError, listing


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
    if strict and not fresh:
        raise InputError(f"{catalog.source}: the model trained on every image that could score it")
    return fresh if strict else samples
