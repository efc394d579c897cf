"""Setting a collection's criteria, by putting to it the claims that its user will make.

A stranger is a leaf of a class that a fit lacked altogether, claimed under the name that it most
resembles. A true claim is a held-out leaf under its own name.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection import criteria as rules
from gaeor_mm.collection.calibration import as_if_complete, unfamiliar_cosine
from gaeor_mm.collection.criteria import NEVER, Criteria, fits, gaps
from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.validation import HeldOut, Validation
from gaeor_mm.leaves.quality import least_quality

VERSION = 1  # Count up whenever the same gallery would give other criteria.
MOST_TOGETHER = 5  # leaves; more are held to what these need
_PARTS = 8  # of the classes, each left out in turn
_ENOUGH_STRANGERS = 200  # classes
_MOST_OF_A_CLASS = 100  # leaves that are claimed as strangers
# The whole collection has more names for a stranger to resemble than a fit without a part of it.
_STRANGERS_PASSED = 0.8 * rules.STRANGERS_PASSED
# A look-alike's leaves pass or fail together, so few classes can't show one stranger in twenty.
_FEW_CLASSES = 25
_LEAST_CONFIRMED = 0.2  # of true names; under four times the strangers' share, a match says little


class _Stranger(NamedTuple):
    cosines: np.ndarray  # (leaves, other classes)
    plants: np.ndarray  # a number for each leaf, which those of one group or picture share


def _by_class(gallery: Gallery, rows: np.ndarray) -> list[np.ndarray]:
    """Return the places among these rows of each class's leaves."""
    labels = gallery.labels[gallery.images].numpy()[rows]
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _together(values: np.ndarray, leaves: int) -> np.ndarray:
    """Return the mean of each run of so many leaves, or of all if there are fewer."""
    size = min(leaves, len(values))
    runs = len(values) - size + 1
    return np.add.reduce([values[start : start + runs] for start in range(size)]) / size


def _strangers(gallery: Gallery, shares: Tensor) -> Iterator[_Stranger]:
    """Yield some classes as a fit without them sees them. A backbone that had one knows it."""
    labels = gallery.labels[gallery.images]
    unknown = ~torch.isin(labels, gallery.labels[torch.from_numpy(gallery.tuned)])
    plants = np.array([s.group or f"image {n}" for n, s in enumerate(gallery.samples)])
    given = 0
    for part in range(_PARTS):
        kept = gallery.draws[gallery.images] % _PARTS != part
        known = labels[kept].unique()
        rows = np.flatnonzero((unknown & ~kept).numpy())
        if given >= _ENOUGH_STRANGERS or not len(rows) or len(known) < 2:
            continue
        fit = Discriminant.solve(gallery, shares, kept)
        classes = _by_class(gallery, rows)[: 2 * _ENOUGH_STRANGERS]
        claimed = [rows[places[:_MOST_OF_A_CLASS]] for places in classes]
        units = fit.whitening.units(gallery.vectors[torch.from_numpy(np.concatenate(claimed))])
        cosines = fit.compare(units)[0][:, known].numpy()
        ends = np.cumsum([len(own) for own in claimed])
        for own, found in zip(claimed, np.split(cosines, ends[:-1])):
            yield _Stranger(found, plants[gallery.images.numpy()[own]])
        given += len(claimed)


def _tops(stranger: _Stranger, leaves: int) -> np.ndarray:
    """Return the top cosine of each run of one plant's leaves.

    Leaves of several plants would agree less than those of the one plant that a user brings.
    """
    plants = (stranger.cosines[stranger.plants == own] for own in np.unique(stranger.plants))
    return np.concatenate([_together(cosines, leaves).max(axis=1) for cosines in plants])


def _seldom_passed(tops: Sequence[np.ndarray], familiar_above: float) -> float:
    """Return the similarity that a further stranger seldom passes. Each class counts the same."""
    from scipy.special import stdtrit

    values = np.concatenate(tops)
    weights = np.concatenate([np.full(len(own), 1 / len(own) / len(tops)) for own in tops])
    order = np.argsort(values)
    seen = values[order][np.searchsorted(np.cumsum(weights[order]), 1 - _STRANGERS_PASSED)]
    count = len(tops)
    mean = weights @ values
    deviation = np.sqrt(weights @ (values - mean) ** 2 * (count + 1) / (count - 1))
    if count >= _FEW_CLASSES:
        # What was seen hangs on one or two pairs of classes, so Student's bound steadies it.
        return float(seen + mean + stdtrit(count - 1, 1 - rules.STRANGERS_PASSED) * deviation) / 2
    bound = mean + stdtrit(count - 1, 1 - _STRANGERS_PASSED / 2) * deviation
    # Where the known leaves stand clear of every stranger, being as close as they are will do.
    return float(max(seen, min(bound, familiar_above) if familiar_above > values.max() else bound))


def spread(classes: Sequence[np.ndarray]) -> float:
    """Return the standard deviation of values about the means of their classes."""
    squares = sum(float(np.square(values - values.mean()).sum()) for values in classes)
    within = (squares / max(1, sum(len(values) - 1 for values in classes))) ** 0.5
    if np.median([len(values) for values in classes]) > 2:
        return within
    # Two leaves that are held out against each other get much the same value, which hides it.
    return max(within, float(np.concatenate(classes).std()))


def _thresholds(
    gallery: Gallery, shares: Tensor, true_claims: Sequence[np.ndarray], familiar_above: float
) -> tuple[list[float], list[float], str]:
    """Return a ``Criteria``'s ``match_above``, ``confirmed`` and ``lack``.

    Args:
        gallery: The learned leaves.
        shares: How much each block counts.
        true_claims: For each class, its held-out leaves' cosines to it and to the nearest other.
        familiar_above: The least that any match needs.
    """
    strangers = list(_strangers(gallery, shares))
    if len(strangers) < 3:
        beyond = " that its fine-tuned base never saw" if gallery.tuned.any() else ""
        return [NEVER], [0.0], f"it takes three classes{beyond} to try it on strangers"
    levels = []
    confirmed: list[float] = []
    level = NEVER
    for leaves in range(1, MOST_TOGETHER + 1):
        tops = [_tops(stranger, leaves) for stranger in strangers]
        level = min(level, _seldom_passed(tops, familiar_above))
        runs = (_together(claims, leaves).T for claims in true_claims)
        passed = sum(
            (fits(own, rival, max(level, familiar_above)) >= 0).mean() for own, rival in runs
        )
        # A class that could not be held out has shown nothing.
        share = float(passed) / len(gallery.classes)
        supported = share >= _LEAST_CONFIRMED or any(confirmed)
        levels.append(level if supported else NEVER)
        confirmed.append(share if supported else 0.0)
    if any(confirmed):
        return levels, confirmed, ""
    more = "more leaves of each class" + (", or more classes" if len(strangers) < 10 else "")
    return levels, confirmed, f"too few of its own leaves stand out from look-alikes; learn {more}"


def _least_probability(stated: np.ndarray, right: np.ndarray, wanted: float) -> float:
    """Return the lowest probability, from a half up, above which so many answers were right."""
    order = np.argsort(-stated)
    # One and a half wrong answers are added, or a handful of right ones would do.
    shares = (np.cumsum(right[order]) + 0.5) / (np.arange(len(order)) + 2)
    enough = stated[order][shares >= wanted]
    return max(0.5, float(enough.min())) if len(enough) else NEVER


def _with_trust(
    criteria: Criteria, held: HeldOut, leaves: np.ndarray, stated: np.ndarray
) -> Criteria:
    """Set the levels of trust by held-out images, with their leaf counts and probabilities."""
    right = held.rank == 0
    familiar = held.top >= criteria.familiar_above
    matches = familiar & (held.top >= [criteria.needed(count) for count in leaves])
    high_above = _least_probability(stated[matches], right[matches], rules.HIGH)
    high = matches & (stated >= high_above)
    rest = familiar & ~high
    medium_above = _least_probability(stated[rest], right[rest], rules.MEDIUM)
    if right.mean() >= rules.MEDIUM:  # In an easy collection, few answers are left to go by.
        medium_above = min(medium_above, rules.MEDIUM)
    medium = rest & (stated >= medium_above)
    trusted = [[int(right[own].sum()), int(own.sum())] for own in (high, medium, ~high & ~medium)]
    return criteria._replace(high_above=high_above, medium_above=medium_above, trusted=trusted)


def rehearse(gallery: Gallery, found: Validation, stated: np.ndarray) -> Criteria:
    """Return the criteria of the fit to all of a gallery.

    Args:
        gallery: The learned leaves.
        found: The cross-validation of that gallery ``for_scoring``.
        stated: The top probability of each image that it held out.
    """
    held, leaves, shares = found
    scored, _ = gallery.for_scoring
    familiar_above = unfamiliar_cosine(leaves)
    # The whole fit knows each class by one more plant than a fold did.
    lifts = as_if_complete(held).own - held.own
    own = leaves.own + lifts[np.searchsorted(held.images, scored.images.numpy()[leaves.rows])]
    classes = _by_class(gallery, leaves.rows)
    true_claims = [np.column_stack([own[places], leaves.rival[places]]) for places in classes]

    lots = [fits(claims[:, 0], claims[:, 1], familiar_above) for claims in true_claims]
    gap = np.quantile(np.concatenate([gaps(lot) for lot in lots]), 1 - rules.FALSE_OFF_TYPES)
    criteria = Criteria(
        *_thresholds(gallery, shares, true_claims, familiar_above),
        familiar_above=familiar_above,
        off_type_gap=max(float(gap), 3 * spread(lots)),
        high_above=NEVER,
        medium_above=NEVER,
        trusted=[],
        least_quality=least_quality(gallery.qualities, gallery.labels[gallery.images].numpy()),
    )
    return _with_trust(criteria, held, scored.leaf_counts[held.images], stated)
