"""Each image scored by a fit without its group, in memory that doesn't grow with the classes."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gaeor_mm.features.discriminant import Head, fit_head
from gaeor_mm.features.feature_set import FeatureSet

_EXACT = 100  # The cosines of this many rivals are kept one by one, and the rest in bins.
_FITS, _LARGE = 8, 3000  # A set of up to this many leaves is cross-validated in that many fits.
_CELLS = 2**23  # cosines at a time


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


def bin_sizes(classes: int) -> np.ndarray:
    """How many of the other classes each column of ``rivals`` stands for."""
    far = np.geomspace(_EXACT, max(classes - 1, _EXACT), 60).round()
    return np.diff(np.unique(np.r_[: _EXACT + 1, far].clip(max=classes - 1))).astype(int)


def _score(features: FeatureSet, head: Head, rows: Tensor) -> list[Tensor]:
    """The first six columns of ``HeldOut``, for the images of these vectors."""
    images, member, counts = features.images[rows].unique(return_inverse=True, return_counts=True)
    embedded = head.embed(features.vectors[rows])
    means = embedded.new_zeros(len(images), embedded.shape[1]).index_add_(0, member, embedded)
    means /= counts[:, None]
    cosines, labels = means @ head.prototypes.T, features.labels[images, None]
    own = cosines.gather(1, labels)
    rank = (cosines.scatter_(1, labels, -2.0) >= own).sum(dim=1)
    sizes, falling = bin_sizes(cosines.shape[1]), np.sort(cosines.numpy(), axis=1)[:, :0:-1]
    rivals = np.add.reduceat(falling, sizes.cumsum() - sizes, axis=1) / sizes.astype(np.float32)
    gain = 1 / means.norm(dim=1).maximum(counts**-0.5)
    return [images, own[:, 0], rank, cosines.argmax(dim=1), torch.from_numpy(rivals), gain]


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


def cross_validate(features: FeatureSet, asked: Tensor | None = None) -> HeldOut:
    """Score each image whose class has leaves in another fold, by all or the ``asked`` vectors."""
    classes, labels = len(features.classes), features.labels[features.images]
    columns = _in_parts(features), features.folds.unit
    fold, unit = (torch.from_numpy(column).long()[features.images] for column in columns)

    def groups_by_class(among: Tensor) -> Tensor:
        return torch.bincount(
            (unit * classes + labels)[among].unique() % classes, minlength=classes
        )

    available = groups_by_class(unit >= 0)
    count, value = labels[:0], torch.empty(0)
    no_rivals = torch.empty(0, len(bin_sizes(classes)))
    parts = [HeldOut(count, value, count, count, no_rivals, value, count, count)]
    for number in range(int(fold.max()) + 1):
        learned = groups_by_class(fold != number)
        held = (fold == number) & (learned[labels] > 0)
        rows = (held if asked is None else held & asked).nonzero()[:, 0]
        if not len(rows) or learned.count_nonzero() < 2:
            continue
        head, images = fit_head(features, fold != number), features.images[rows]
        for chunk in images.unique().split(min(1024, _CELLS // classes + 1)):
            columns = _score(features, head, rows[(images >= chunk[0]) & (images <= chunk[-1])])
            own = features.labels[chunk]
            parts.append(HeldOut(*columns, learned[own], available[own]))  # type: ignore[call-arg]
        del head  # before the next is made
    whole = HeldOut(*map(torch.cat, zip(*parts)))
    return whole.only(whole.images.argsort())
