"""Each image scored by a fit without its group, in memory that doesn't grow with the classes."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.collection.discriminant import Discriminant
from gaeor_mm.collection.gallery import Gallery
from gaeor_mm.collection.weighing import best_shares
from gaeor_mm.evaluation.answers import agreement

_EXACT = 100  # The cosines of this many rivals are kept one by one, and the rest in bins.
_LARGE = 3000  # leaves
_FITS = 8  # that a set up to that size is cross-validated in
_CELLS = 2**23  # cosines at a time
_WEIGHED_ON = 1500  # images, or a batch more, decide the blocks' shares,
_RIVALS = 50  # each against this many other classes
_CLASS_PARTS = 5  # An image is scored with the shares that the other parts' classes give.


class HeldOut(NamedTuple):
    """What cross-validation found, with a row for each image. A cosine is its leaves' mean."""

    images: np.ndarray  # its place among the samples
    own: np.ndarray  # its cosine to its class
    rank: np.ndarray  # of its class, from 0
    rival: np.ndarray  # the nearest other class
    rivals: np.ndarray  # (N, bins): its cosines to the other classes, falling; see ``bin_sizes``
    gain: np.ndarray  # its leaves' ``agreement``
    learned: np.ndarray  # how many groups of its class that fit had,
    available: np.ndarray  # and how many there are

    def only(self, kept: np.ndarray) -> "HeldOut":
        """Return the rows that a mask or a list of places picks."""
        return HeldOut(*(column[kept] for column in self))

    @property
    def top(self) -> np.ndarray:
        """Each image's highest cosine."""
        return np.maximum(self.own, self.rivals[:, 0])


class HeldOutLeaves(NamedTuple):
    """What cross-validation found, with a row for each leaf."""

    rows: np.ndarray  # its place in the gallery
    own: np.ndarray  # its cosine to its class
    rival: np.ndarray  # and to the nearest other


class Validation(NamedTuple):
    """All that cross-validation found."""

    held: HeldOut
    leaves: HeldOutLeaves
    shares: Tensor  # of the blocks, for the fit to all the images


class Fold(NamedTuple):
    """Some leaves, and a fit to the others."""

    fit: Discriminant
    rows: Tensor  # of the leaves, in the gallery
    learned: Tensor  # how many groups of each class the fit had


class _Batch(NamedTuple):
    fold: Fold
    images: Tensor
    units: Tensor  # (N, D): the mean of each one's whitened leaves
    rows: Tensor  # of those leaves,
    each: Tensor  # and their own units


def bin_sizes(classes: int) -> np.ndarray:
    """Return how many of the other classes each column of ``HeldOut.rivals`` stands for."""
    far = np.geomspace(_EXACT, max(classes - 1, _EXACT), 60).round()
    return np.diff(np.unique(np.r_[: _EXACT + 1, far].clip(max=classes - 1))).astype(int)


def _in_parts(gallery: Gallery) -> np.ndarray:
    """Return each sample's fold, where a small set's folds take a part of the classes at a time.

    Whitening is learned from the differences within classes. Taking an image from every class at
    once would leave few or none, and the cosines would be nothing like those of the whole fit.
    """
    fold = gallery.folds.fold
    if len(gallery.vectors) > _LARGE or fold.max() < 0:
        return fold
    parts = math.ceil(_FITS / (fold.max() + 1))
    _, first, member = np.unique(gallery.folds.unit, return_index=True, return_inverse=True)
    part = gallery.draws.numpy()[first][member] % parts
    return np.where(fold < 0, fold, fold * parts + part)


def _groups_by_class(gallery: Gallery, images: Tensor) -> Tensor:
    classes = len(gallery.classes)
    pairs = torch.from_numpy(gallery.folds.unit).long() * classes + gallery.labels
    return torch.bincount(pairs[images].unique() % classes, minlength=classes)


def folds_of(gallery: Gallery, asked: Tensor, shares: Tensor | None = None) -> Iterator[Fold]:
    """Fit a gallery without each fold in turn.

    Args:
        gallery: The vectors and their labels.
        asked: Which leaves to give. One whose class has no leaf in another fold is passed over.
        shares: How much each block counts in the fits.
    """
    labels = gallery.labels[gallery.images]
    fold = torch.from_numpy(_in_parts(gallery))[gallery.images]
    for number in range(int(fold.max()) + 1):
        learned = _groups_by_class(gallery, gallery.images[fold != number])
        rows = ((fold == number) & (learned[labels] > 0) & asked).nonzero()[:, 0]
        if len(rows) and learned.count_nonzero() >= 2:
            yield Fold(Discriminant.solve(gallery, shares, fold != number), rows, learned)


def _batches(gallery: Gallery, asked: Tensor) -> Iterator[_Batch]:
    for fold in folds_of(gallery, asked):
        owners = gallery.images[fold.rows]
        for images in owners.unique().split(min(1024, _CELLS // len(gallery.classes) + 1)):
            own = torch.isin(owners, images)
            _, member, leaves = owners[own].unique(return_inverse=True, return_counts=True)
            units = fold.fit.whitening.units(gallery.vectors[fold.rows[own]])
            sums = units.new_zeros(len(images), units.shape[1]).index_add_(0, member, units)
            yield _Batch(fold, images, sums / leaves[:, None], fold.rows[own], units)
        del fold  # before the next is made


def _by_block(gallery: Gallery, batch: _Batch) -> Tensor:
    """Return (N, 1 + rivals, blocks): each block's cosine to the own class and to its rivals."""
    labels = gallery.labels[batch.images, None]
    means = batch.fold.fit.means
    others = (batch.units @ means.T).scatter_(1, labels, -torch.inf)
    chosen = torch.cat([labels, others.topk(min(_RIVALS, len(means) - 1)).indices], dim=1)
    blocks = zip(batch.units.split(gallery.widths, 1), means.split(gallery.widths, 1))
    return torch.stack([(own @ theirs.T).gather(1, chosen) for own, theirs in blocks], dim=2)


def _weigh(gallery: Gallery, batches: Iterable[_Batch]) -> tuple[Tensor, Tensor]:
    """Return the blocks' shares by all classes, and (parts, blocks) by all but each part."""
    cosines = [torch.empty(0, min(_RIVALS + 1, len(gallery.classes)), len(gallery.widths))]
    parts = [gallery.labels[:0]]
    for batch in batches if len(gallery.widths) > 1 else ():
        cosines.append(_by_block(gallery, batch))
        parts.append(gallery.draws[batch.images] % _CLASS_PARTS)
    found = torch.cat(cosines)
    part = torch.cat(parts)
    by_part = [best_shares(found[part != number]) for number in range(_CLASS_PARTS)]
    return best_shares(found), torch.stack(by_part)


def _score(gallery: Gallery, batch: _Batch, by_part: Tensor, available: Tensor) -> HeldOut:
    labels = gallery.labels[batch.images]
    shares = by_part[gallery.draws[batch.images] % _CLASS_PARTS]
    cosines, embeddings = batch.fold.fit.compare(batch.units, shares)
    own = cosines.gather(1, labels[:, None])
    others = cosines.scatter_(1, labels[:, None], -2.0).numpy()
    sizes = bin_sizes(others.shape[1])
    falling = np.sort(others, axis=1)[:, :0:-1]
    return HeldOut(
        images=batch.images.numpy(),
        own=own[:, 0].numpy(),
        rank=(others >= own.numpy()).sum(axis=1),
        rival=others.argmax(axis=1),
        rivals=np.add.reduceat(falling, sizes.cumsum() - sizes, axis=1) / sizes,
        gain=agreement(embeddings.numpy(), gallery.leaf_counts[batch.images.numpy()]),
        learned=batch.fold.learned[labels].numpy(),
        available=available[labels].numpy(),
    )


def _score_leaves(gallery: Gallery, batch: _Batch, by_part: Tensor, held: HeldOut) -> HeldOutLeaves:
    if len(batch.rows) == len(batch.images):
        return HeldOutLeaves(batch.rows.numpy(), held.own, held.rivals[:, 0])
    images = gallery.images[batch.rows]
    labels = gallery.labels[images]
    cosines, _ = batch.fold.fit.compare(batch.each, by_part[gallery.draws[images] % _CLASS_PARTS])
    own = cosines.gather(1, labels[:, None])[:, 0]
    rival = cosines.scatter_(1, labels[:, None], -2.0).amax(dim=1)
    return HeldOutLeaves(batch.rows.numpy(), own.numpy(), rival.numpy())


def cross_validate(gallery: Gallery, asked: Tensor | None = None) -> Validation:
    """Score each image whose class has leaves in another fold.

    Args:
        gallery: The vectors and their labels.
        asked: Which leaves to score by. By default, those that the backbone never trained on.
    """
    if asked is None:
        asked = ~torch.from_numpy(gallery.tuned)[gallery.images]
    # The first batches are kept for both passes. All of a large set's would not fit in memory.
    batches = _batches(gallery, asked)
    first: deque[_Batch] = deque()
    for batch in batches:
        first.append(batch)
        if sum(len(own.images) for own in first) >= _WEIGHED_ON:
            break
    shares, by_part = _weigh(gallery, first)

    available = _groups_by_class(gallery, gallery.images)
    count = np.empty(0, int)
    value = np.empty(0)
    no_rivals = np.empty((0, len(bin_sizes(len(gallery.classes)))))
    parts = [HeldOut(count, value, count, count, no_rivals, value, count, count)]
    leaves = [HeldOutLeaves(count, value, value)]
    for batch in chain((first.popleft() for _ in range(len(first))), batches):
        parts.append(_score(gallery, batch, by_part, available))
        leaves.append(_score_leaves(gallery, batch, by_part, parts[-1]))
        del batch  # with its fit, before the next is made
    whole = HeldOut(*map(np.concatenate, zip(*parts)))
    each = HeldOutLeaves(*map(np.concatenate, zip(*leaves)))
    return Validation(whole.only(whole.images.argsort()), each, shares)
