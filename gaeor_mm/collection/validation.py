"""Each image scored by a fit without its group, in memory that doesn't grow with the classes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.discriminant import Head, fit_head
from gaeor_mm.collection.feature_set import FeatureSet
from gaeor_mm.collection.weighing import best_shares

_EXACT = 100  # The cosines of this many rivals are kept one by one, and the rest in bins.
_FITS, _LARGE = 8, 3000  # A set of up to this many leaves is cross-validated in that many fits.
_CELLS = 2**23  # cosines at a time
_WEIGHED_ON, _RIVALS = 2000, 50  # the images that the blocks are weighed on, and rivals of each
_CLASS_PARTS = 5  # An image is scored with the shares that the other parts' classes give.


class HeldOut(NamedTuple):
    """A row for each image. A cosine is the mean over its leaves."""

    images: Tensor  # its place among the samples
    own: Tensor  # its cosine to its class
    rank: Tensor  # of its class, from 0
    rival: Tensor  # the nearest other class
    rivals: Tensor  # (N, bins): its cosines to the other classes, falling; see ``bin_sizes``
    gain: Tensor  # its leaves' ``agreement``
    learned: Tensor  # how many groups of its class that fit had,
    available: Tensor  # and how many there are

    def only(self, kept: Tensor) -> "HeldOut":
        return HeldOut(*(column[kept] for column in self))


class _Batch(NamedTuple):
    """Some of a fold's images, with the fit that lacks them."""

    head: Head
    images: Tensor
    units: Tensor  # (N, D): the mean of each one's leaves' ``Head.units``
    leaves: Tensor
    learned: Tensor


def bin_sizes(classes: int) -> np.ndarray:
    """How many of the other classes each column of ``rivals`` stands for."""
    far = np.geomspace(_EXACT, max(classes - 1, _EXACT), 60).round()
    return np.diff(np.unique(np.r_[: _EXACT + 1, far].clip(max=classes - 1))).astype(int)


def _in_parts(features: FeatureSet) -> np.ndarray:
    """Each sample's fold, where a small set's folds take a part of the classes at a time.

    Whitening is learned from the differences within classes. Taking an image from every class at
    once would leave few or none, and the cosines would be nothing like those of the whole fit.
    """
    fold, unit = features.folds.fold, features.folds.unit
    if len(features.vectors) > _LARGE or fold.max() < 0:
        return fold
    parts = math.ceil(_FITS / (fold.max() + 1))
    _, first, member = np.unique(unit, return_index=True, return_inverse=True)
    part = features.labels.numpy()[first][member] % parts
    return np.where(fold < 0, fold, fold * parts + part)


def _groups_by_class(features: FeatureSet, among: Tensor) -> Tensor:
    """How many groups each class has among these vectors."""
    classes = len(features.classes)
    pairs = torch.from_numpy(features.folds.unit).long() * classes + features.labels
    return torch.bincount(pairs[features.images[among]].unique() % classes, minlength=classes)


def _batches(features: FeatureSet, asked: Tensor) -> Iterator[_Batch]:
    labels = features.labels[features.images]
    fold = torch.from_numpy(_in_parts(features))[features.images]
    for number in range(int(fold.max()) + 1):
        learned = _groups_by_class(features, fold != number)
        rows = ((fold == number) & (learned[labels] > 0) & asked).nonzero()[:, 0]
        if not len(rows) or learned.count_nonzero() < 2:
            continue
        head, owners = fit_head(features, fold != number), features.images[rows]
        for images in owners.unique().split(min(1024, _CELLS // len(features.classes) + 1)):
            own = torch.isin(owners, images)
            _, member, leaves = owners[own].unique(return_inverse=True, return_counts=True)
            units = head.units(features.vectors[rows[own]])
            sums = units.new_zeros(len(images), units.shape[1]).index_add_(0, member, units)
            yield _Batch(
                head, images, sums / leaves[:, None], leaves, learned[features.labels[images]]
            )
        del head  # before the next is made


def _by_block(features: FeatureSet, batch: _Batch) -> Tensor:
    """(N, 1 + rivals, blocks): each block's cosine to the own class and to the nearest others."""
    labels, means = features.labels[batch.images, None], batch.head.means
    others = (batch.units @ means.T).scatter_(1, labels, -torch.inf)
    chosen = torch.cat([labels, others.topk(min(_RIVALS, len(means) - 1)).indices], dim=1)
    blocks = zip(batch.units.split(features.widths, 1), means.split(features.widths, 1))
    return torch.stack([(own @ theirs.T).gather(1, chosen) for own, theirs in blocks], dim=2)


def _weigh(features: FeatureSet, batches: Iterator[_Batch]) -> tuple[Tensor, Tensor]:
    """The blocks' shares by all classes, and (parts, blocks) by all but each part of them."""
    cosines = [torch.empty(0, min(_RIVALS + 1, len(features.classes)), len(features.widths))]
    parts = [features.labels[:0]]
    for batch in batches if len(features.widths) > 1 else ():
        cosines.append(_by_block(features, batch))
        parts.append(features.labels[batch.images] % _CLASS_PARTS)
        if sum(map(len, parts)) >= _WEIGHED_ON:
            break
    found, part = torch.cat(cosines), torch.cat(parts)
    return best_shares(found), torch.stack(
        [best_shares(found[part != n]) for n in range(_CLASS_PARTS)]
    )


def _score(features: FeatureSet, batch: _Batch, shares: Tensor, available: Tensor) -> HeldOut:
    labels = features.labels[batch.images]
    weights = shares[labels % _CLASS_PARTS].repeat_interleave(torch.tensor(features.widths), dim=1)
    cosines = (batch.units * weights) @ batch.head.means.T
    own = cosines.gather(1, labels[:, None])
    rank = (cosines.scatter_(1, labels[:, None], -2.0) >= own).sum(dim=1)
    sizes, falling = bin_sizes(cosines.shape[1]), np.sort(cosines.numpy(), axis=1)[:, :0:-1]
    rivals = np.add.reduceat(falling, sizes.cumsum() - sizes, axis=1) / sizes.astype(np.float32)
    gain = 1 / (batch.units.square() * weights).sum(dim=1).maximum(1 / batch.leaves).sqrt()
    found = (own[:, 0], rank, cosines.argmax(dim=1), torch.from_numpy(rivals), gain)
    return HeldOut(batch.images, *found, batch.learned, available[labels])


def cross_validate(features: FeatureSet, asked: Tensor | None = None) -> tuple[HeldOut, Tensor]:
    """Score each image whose class has leaves in another fold, by all or the ``asked`` vectors.

    Returns:
        The scores, and the blocks' shares for the fit to all the images.
    """
    everything = torch.ones(len(features.vectors), dtype=torch.bool)
    asked = everything if asked is None else asked
    # A small set's fits are kept for both passes. A large one's would not fit in memory.
    kept = list(_batches(features, asked)) if len(features.vectors) <= _LARGE else None
    shares, by_part = _weigh(features, _batches(features, asked) if kept is None else iter(kept))

    count, value, available = (
        features.labels[:0],
        torch.empty(0),
        _groups_by_class(features, everything),
    )
    no_rivals = torch.empty(0, len(bin_sizes(len(features.classes))))
    parts = [HeldOut(count, value, count, count, no_rivals, value, count, count)]
    batches = _batches(features, asked) if kept is None else kept
    parts += map(lambda batch: _score(features, batch, by_part, available), batches)
    whole = HeldOut(*map(torch.cat, zip(*parts)))
    return whole.only(whole.images.argsort()), shares
