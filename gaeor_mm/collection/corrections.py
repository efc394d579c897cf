"""Corrections to a gallery. Each returns the new gallery, and notes on what it changed."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set

import numpy as np

from gaeor_mm.collection.gallery import Gallery, group_code
from gaeor_mm.errors import InputError, listing
from gaeor_mm.scans.catalog import Sample, bare_name, clean_name

Corrected = tuple[Gallery, list[str]]


def _nearest(name: str, classes: Sequence[str]) -> str:
    bare = {bare_name(own): own for own in classes}
    nearest = difflib.get_close_matches(bare_name(name), bare, n=3, cutoff=0)
    return listing(repr(bare[own]) for own in nearest)


def known_name(name: str, classes: Sequence[str]) -> str:
    """Return a class's name as the model has it, or refuse it with the nearest ones."""
    if (clean := clean_name(name)) in classes:
        return clean
    nearest = _nearest(clean, classes)
    raise InputError(f"the model has no class {name!r}; the nearest names are {nearest}")


def corrected(
    gallery: Gallery, forgotten: Set[int], copies: Sequence[tuple[Sample, list[int]]]
) -> Corrected:
    """Take some pictures out, and give others the label and any group that they have in some data.

    Args:
        gallery: The learned pictures.
        forgotten: The places of those to take out.
        copies: Each image of the data, with the places of its copies in the gallery.
    """
    given = defaultdict(list)
    for sample, places in copies:
        for place in places:
            given[place].append(sample)
    samples = list(gallery.samples)
    for place, own in given.items():
        if len({sample.label for sample in own}) > 1:
            names = listing(f"{sample.path} ({sample.label})" for sample in own)
            raise InputError(f"the same picture is under different labels: {names}")
        group = group_code(own[0].group) or samples[place].group
        samples[place] = samples[place]._replace(label=own[0].label, group=group)

    # A picture that was learned under its wrong label and its right one is left once.
    changed = np.array([old.label != new.label for old, new in zip(gallery.samples, samples)])
    kept = np.ones(len(samples), bool)
    for _, places in copies:
        if not changed[places].all():
            kept[places] &= ~changed[places]
    kept[list(forgotten)] = False
    result = gallery.relabel(samples).select(kept)

    pairs = list(zip(gallery.samples, samples))
    notes = [f"forgot pictures: {len(forgotten)}"] if forgotten else []
    if tuned := gallery.tuned[list(forgotten)].sum():
        notes.append(f"the fine-tuned backbone trained on {tuned} of them, and stays as it is")
    if copies:
        moves = [f"{old.label} to {new.label}" for old, new in pairs if old.label != new.label]
        notes.append(f"relabelled pictures ({len(moves)}): {listing(moves) or 'none differed'}")
    if regrouped := sum(old.group != new.group for old, new in pairs):
        notes.append(f"pictures that got another group: {regrouped}")
    for name in sorted(set(result.classes) - set(gallery.classes))[:20]:
        notes.append(
            f"{name!r} is a new class; the nearest names are {_nearest(name, gallery.classes)}"
        )
    if emptied := set(gallery.classes) - set(result.classes):
        notes.append(f"classes that have no picture left: {listing(sorted(emptied), 20)}")
    return result, notes


def without_classes(gallery: Gallery, names: Iterable[str]) -> Corrected:
    """Take classes out of a gallery, with all their pictures."""
    removed = set(names)
    kept = gallery.select([sample.label not in removed for sample in gallery.samples])
    count = len(gallery.samples) - len(kept.samples)
    return kept, [
        f"removed {listing(sorted(removed), 20)}, with {count} pictures"
    ] if removed else []


def renamed(gallery: Gallery, pairs: Sequence[tuple[str, str]]) -> Corrected:
    """Give classes new names, all at once. Those that end with one name are merged."""
    names: dict[str, str] = {}
    for old, new in pairs:
        if not clean_name(new):
            raise InputError(f"the new name of {old!r} is empty")
        if names.setdefault(old, clean_name(new)) != clean_name(new):
            raise InputError(f"{old!r} is renamed twice: to {names[old]!r} and to {new!r}")
    ends = [names.get(name, name) for name in gallery.classes]
    notes = [
        f"merged {old} into {new}" if ends.count(new) > 1 else f"renamed {old} to {new}"
        for old, new in names.items()
    ]
    return gallery.rename(names), notes


def fit_to_learn(gallery: Gallery, before: Sequence[str]) -> Corrected:
    """Drop the classes that have no leaf left, and refuse what ``fit`` would refuse.

    Args:
        gallery: The pictures after all corrections.
        before: The classes that there were, whose spellings have been accepted already.
    """
    learned = {gallery.samples[image].label for image in gallery.images.tolist()}
    if len(learned) < 2:
        raise InputError("the edit would leave fewer than two classes")
    spellings = defaultdict(list)
    for name in sorted(learned):
        spellings[bare_name(name)].append(name)
    for names in spellings.values():
        if len(names) > 1 and set(names) - set(before):
            raise InputError(
                f"class names would differ only in letter case, accents or hyphens: "
                f"{listing(map(repr, names))}; to merge them, give the very same name"
            )
    return without_classes(gallery, set(gallery.classes) - learned)
