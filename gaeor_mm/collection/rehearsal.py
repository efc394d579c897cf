"""Setting a collection's criteria, by putting to it the claims that its user will make.

A stranger is a leaf of a class that a fit lacked altogether, claimed under the name that it most
resembles. A true claim is a held-out leaf under its own name.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from gaeor_mm.collection import criteria as rules
from gaeor_mm.collection.calibration import as_if_complete, unfamiliar_cosine
from gaeor_mm.collection.criteria import NEVER, Criteria, fits, gaps
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.validation import Validation
from gaeor_mm.leaves.quality import least_quality

VERSION = 1  # Count up whenever the same gallery would give other criteria.
MOST_TOGETHER = 5  # leaves; more are held to what these need
_PARTS = 8  # of the classes, each left out in turn
_ENOUGH_STRANGERS = 200  # classes
_MOST_OF_A_CLASS = 100  # leaves that are claimed as strangers
# The whole collection has more names for a stranger to resemble than a fit without a part of it.
_STRANGERS_PASSED = 0.8 * rules.STRANGERS_PASSED
_LEAST_CONFIRMED = 0.2  # of true names; under four times the strangers' share, a match says little


def _by_class(gallery: Gallery, rows: np.ndarray) -> list[np.ndarray]:
    """Return the places among these rows of each class's leaves, with each plant's side by side."""
    images = gallery.images.numpy()[rows]
    labels = gallery.labels.numpy()[images]
    order = np.lexsort((images, gallery.folds.unit[images], labels))
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _together(values: np.ndarray, leaves: int) -> np.ndarray:
    """Return the mean of each run of so many leaves, or of all if there are fewer."""
    return sliding_window_view(values, min(leaves, len(values)), axis=0).mean(axis=-1)


def _strangers(gallery: Gallery, shares: Tensor) -> Iterator[np.ndarray]:
    """Yield for some classes the (leaves, other classes) cosines of a fit without that class."""
    labels = gallery.labels[gallery.images]
    given = 0
    for part in range(_PARTS):
        kept = labels % _PARTS != part
        known = labels[kept].unique()
        if given >= _ENOUGH_STRANGERS or kept.all() or len(known) < 2:
            continue
        fit = Discriminant.solve(gallery, shares, kept)
        rows = np.flatnonzero(~kept.numpy())
        classes = _by_class(gallery, rows)[: 2 * _ENOUGH_STRANGERS]
        claimed = [rows[places[:_MOST_OF_A_CLASS]] for places in classes]
        units = fit.whitening.units(gallery.vectors[torch.from_numpy(np.concatenate(claimed))])
        cosines = fit.compare(units)[0][:, known].numpy()
        yield from np.split(cosines, np.cumsum([len(own) for own in claimed])[:-1])
        given += len(claimed)


def _reached_by_strangers(strangers: Sequence[np.ndarray]) -> list[float]:
    """Return the similarity that few strangers pass, for each number of leaves together."""
    if len(strangers) < 3:
        return [NEVER] * MOST_TOGETHER
    levels = []
    for leaves in range(1, MOST_TOGETHER + 1):
        tops = [_together(cosines, leaves).max(axis=1) for cosines in strangers]
        weights = np.concatenate([np.full(len(own), 1 / len(own)) for own in tops])
        order = np.argsort(values := np.concatenate(tops))
        under = np.cumsum(weights[order]) / weights.sum()  # Each class counts the same.
        levels.append(float(values[order][np.searchsorted(under, 1 - _STRANGERS_PASSED)]))
    return np.minimum.accumulate(levels).tolist()


def _ample(strangers: Sequence[np.ndarray]) -> float:
    """Return Student's bound on a further stranger's similarity, which allows for few classes."""
    from scipy.special import stdtrit

    if (count := len(strangers)) < 3:
        return NEVER
    tops = np.concatenate([cosines.max(axis=1) for cosines in strangers])
    reach = stdtrit(count - 1, 1 - _STRANGERS_PASSED) * (1 + 1 / count) ** 0.5
    return float(tops.mean() + reach * tops.std(ddof=1))


def _least_probability(stated: np.ndarray, right: np.ndarray, wanted: float) -> float:
    """Return the lowest probability, from a half up, above which so many answers were right."""
    order = np.argsort(-stated)
    # Half an answer is counted as wrong, or a handful of right ones would do.
    shares = (np.cumsum(right[order]) + 0.5) / (np.arange(len(order)) + 2)
    enough = stated[order][shares >= wanted]
    return max(0.5, float(enough.min())) if len(enough) else NEVER


def _with_trust(
    criteria: Criteria, gallery: Gallery, found: Validation, stated: np.ndarray
) -> Criteria:
    held = found.held
    right = held.rank == 0
    first = np.where(right, gallery.labels.numpy()[held.images], held.rival)
    needed = [criteria.needed(*each) for each in zip(first, gallery.leaf_counts[held.images])]
    matches = held.top >= needed
    high_above = _least_probability(stated[matches], right[matches], rules.HIGH)
    high = matches & (stated >= high_above)
    rest = ~high & (held.top >= criteria.familiar_above)
    medium_above = _least_probability(stated[rest], right[rest], rules.MEDIUM)
    if right.mean() >= rules.MEDIUM:  # In an easy collection, few answers are left to go by.
        medium_above = min(medium_above, rules.MEDIUM)
    medium = rest & (stated >= medium_above)
    shares = [
        float(right[own].mean()) if own.any() else None for own in (high, medium, ~high & ~medium)
    ]
    return criteria._replace(high_above=high_above, medium_above=medium_above, right=shares)


def spread(classes: Sequence[np.ndarray]) -> float:
    """Return the standard deviation of values about the means of their classes."""
    squares = sum(float(np.square(values - values.mean()).sum()) for values in classes)
    within = (squares / max(1, sum(len(values) - 1 for values in classes))) ** 0.5
    if np.median([len(values) for values in classes]) > 2:
        return within
    # Two leaves that are held out against each other get much the same value, which hides it.
    return max(within, 0.6 * float(np.concatenate(classes).std()))


def rehearse(gallery: Gallery, found: Validation, stated: np.ndarray) -> Criteria:
    """Return the criteria of the fit to all of a gallery.

    Args:
        gallery: The learned leaves.
        found: Their cross-validation.
        stated: The top probability of each image that it held out.
    """
    held, leaves, shares = found
    familiar_above = unfamiliar_cosine(held)
    images = gallery.images.numpy()[leaves.rows]
    # The whole fit knows each class by one more plant than a fold did.
    lifts = (as_if_complete(held).own - held.own)[np.searchsorted(held.images, images)]
    own = leaves.own + lifts
    classes = _by_class(gallery, leaves.rows)
    labels = [int(gallery.labels[images[places[0]]]) for places in classes]

    usual = []
    if len(gallery.classes) < rules.FEW_CLASSES:
        usual = [float(leaves.own.mean())] * len(gallery.classes)
        for label, places in zip(labels, classes):
            usual[label] = float(leaves.own[places].mean())
    fit = fits(own, leaves.rival, familiar_above)
    lots = [fit[places] for places in classes]
    gap = np.quantile(np.concatenate([gaps(lot) for lot in lots]), 1 - rules.FALSE_OFF_TYPES)
    strangers = list(_strangers(gallery, shares))
    criteria = Criteria(
        match_above=_reached_by_strangers(strangers),
        confirmed=[],
        usual=usual,
        spread=spread([leaves.own[places] for places in classes]),
        ample=_ample(strangers),
        familiar_above=familiar_above,
        off_type_gap=max(float(gap), 3 * spread(lots)),
        high_above=NEVER,
        medium_above=NEVER,
        right=[],
        least_quality=list(least_quality(gallery.qualities)),
    )

    both = np.column_stack([own, leaves.rival])
    for count in range(1, MOST_TOGETHER + 1):
        passed = []
        for label, places in zip(labels, classes):
            similarity, rival = _together(both[places], count).T
            passed.append(np.mean(similarity >= np.maximum(rival, criteria.needed(label, count))))
        share = max([float(np.mean(passed)), *criteria.confirmed])
        criteria.confirmed.append(share if share >= _LEAST_CONFIRMED else 0.0)
    supported = [
        level if share else NEVER for level, share in zip(criteria.match_above, criteria.confirmed)
    ]
    return _with_trust(criteria._replace(match_above=supported), gallery, found, stated)
