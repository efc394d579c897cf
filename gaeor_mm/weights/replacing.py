"""A model file is replaced only by the command that made it, from inputs that hold all of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from safetensors import safe_open

from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.checks import Findings
from gaeor_mm.scans.fingerprints import WHOLE, digest
from gaeor_mm.scans.learned import Learned
from gaeor_mm.utils.files import PathLike
from gaeor_mm.utils.outputs import require_output
from gaeor_mm.utils.threads import in_threads
from gaeor_mm.weights.card import ModelCard, card_in


def require_model_output(out: PathLike, command: str, inputs: Iterable[object]) -> Path:
    """Refuse, before any work, an output that is an input or that another command wrote."""

    def is_ours(path: Path) -> bool:
        card = card_in(path)
        return card is not None and card.made_by == command

    return require_output(out, (".safetensors", ""), is_ours, inputs)


def require_no_picture_lost(out: Path, findings: Findings, models: Sequence[ModelCard]) -> None:
    """Refuse to replace a model that learned a picture which no input holds.

    Args:
        out: The model file to be written, which may exist.
        findings: The check of the data that goes into it.
        models: The models that go into it.
    """
    if (old := card_in(out)) is None:
        return
    # A fine-tuned backbone keeps what it learned of a picture; only a gallery keeps its vector.
    held = tuned = Learned(np.array(list(findings.fingerprints.values())))
    for card in models:
        held |= card.fitted_on
        tuned |= card.trained_on
    rows = old.pictures
    found = held.has_prints(old.fitted_on.fingerprints)
    # The print of a whole picture may be that of other leaves in a like frame, unless it is equal.
    wholes = {own[WHOLE].tobytes() for own in held.fingerprints}
    for place in np.flatnonzero(old.fitted_on.unconfirmed):
        found[place] = old.fitted_on.fingerprints[place, WHOLE].tobytes() in wholes
    missing = ~found & (rows["predicted"] >= 0)
    count = missing.sum() + (~tuned.has_prints(old.tuned_on.fingerprints)).sum()
    if digests := old.tuned_on.digests - tuned.digests:
        count += len(digests - set(in_threads(digest, findings.fingerprints)))
    if count:
        classes = sorted({old.classes[label] for label in rows["label"][missing]})
        of_classes = f" (of {listing(classes)})" if classes else ""
        way = f"`gaeor add {out} DATA --out NEW` keeps them" if old.is_collection else "move it"
        raise InputError(
            f"{out}: has learned pictures that the inputs lack, and replacing it would lose "
            f"{count}{of_classes}. Give --out another name, or {way}; to let them go, delete it"
        )


def _entries(path: Path) -> Counter[tuple[bytes, str, int]]:
    """Return the fingerprint, label and group of each picture in a collection's file."""
    card = card_in(path)
    assert card is not None
    with safe_open(path, "numpy") as file:
        groups = file.get_tensor("gallery.groups").tolist()
    labels = (card.classes[label] for label in card.pictures["label"])
    return Counter(zip(map(np.ndarray.tobytes, card.fitted_on.fingerprints), labels, groups))


def require_same_labels(out: Path, source: Path) -> None:
    """Refuse to replace a model that has the pictures of another under other labels or groups.

    Args:
        out: The model file to be written, which may exist.
        source: The model that is being added to.
    """
    if card_in(out) is None:
        return
    there = _entries(out)
    pictures = {fingerprint for fingerprint, _, _ in there}
    if labels := {label for own, label, _ in _entries(source) - there if own in pictures}:
        raise InputError(
            f"{out}: has other labels than {source} for pictures of {listing(sorted(labels))}, "
            "which replacing it would lose. Give --out another name; to let them go, delete it"
        )


def require_no_edit_lost(out: Path, source: Path, gallery: Gallery) -> None:
    """Refuse to replace a model that has pictures or corrections which the new one would lack.

    Args:
        out: The model file to be written, which may exist.
        source: The model that is being edited.
        gallery: Its pictures after the edit.
    """
    if card_in(out) is None:
        return
    before = _entries(source)
    there = _entries(out)
    pictures = zip(gallery.fingerprints, gallery.samples)
    edited = Counter((row.tobytes(), own.label, int(own.group or 0)) for row, own in pictures)
    if (there - before) - edited or (before - there) - (before - edited):
        raise InputError(
            f"{out}: holds pictures or corrections that this edit would lose. To build on them, "
            f"run `gaeor edit {out} --out NEW`; to let them go, delete it"
        )
