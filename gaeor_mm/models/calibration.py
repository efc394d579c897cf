"""From the closed form's cosines to probabilities, by cross-validation on its training images."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from gaeor_mm.models.closed_form import SHRINKAGE, fit_discriminant

FOLDS = 6
FALSE_ALARMS = 0.05  # the share of held-out training images that would count as unfamiliar
UNCALIBRATED_SCALE = 20.0


class HeldOut(NamedTuple):
    """Images, each scored by a fit without its group."""

    cosines: Tensor  # (N, K)
    labels: Tensor  # (N,), as are the rest
    images: Tensor  # its index among the features
    learned: Tensor  # how many groups of its class that fit had,
    available: Tensor  # and how many there are

    def only(self, kept: Tensor) -> "HeldOut":
        return HeldOut(*(column[kept] for column in self))


class Calibration(NamedTuple):
    scale: float = UNCALIBRATED_SCALE  # from cosines to logits
    floor: float | None = None  # the top logit below which an image is unfamiliar


def cross_validate(
    features: Tensor, labels: Tensor, groups: Tensor, classes: int, shrinkage: float = SHRINKAGE
) -> HeldOut:
    """Score the first view of each image whose class has a group in another fold.

    Groups should be numbered class by class, so that a fold takes few of any one.
    """

    def groups_by_class(among: Tensor) -> Tensor:
        pairs = (groups * classes + labels)[among].unique()
        return torch.bincount(pairs % classes, minlength=classes)

    available = groups_by_class(groups >= 0)
    parts = [HeldOut(features.new_zeros(0, classes), *[labels[:0]] * 4)]
    for fold in range(FOLDS):
        held = groups % FOLDS == fold
        learned = groups_by_class(~held)
        images = (held & (learned[labels] > 0)).nonzero()[:, 0]
        if len(images) and learned.count_nonzero() > 1:
            fitted = fit_discriminant(features[~held], labels[~held], classes, shrinkage)
            cosines, own = fitted.cosines(features[images, 0]), labels[images]
            parts.append(HeldOut(cosines, own, images, learned[own], available[own]))
    return HeldOut(*map(torch.cat, zip(*parts)))


def as_if_complete(held: HeldOut) -> Tensor:
    """The cosines, with each image's own class raised by what its missing groups would add.

    A mean of two images is a worse prototype than one of three, so cross-validation understates a
    model. If two images of a class have cosine ρ, a further one has ρ·√(n / (1 + (n − 1)ρ)) with
    the mean of n. That gives ρ from the held-out images, and then the gain.
    """
    own = F.one_hot(held.labels, held.cosines.shape[1])
    square = float((held.cosines * own).sum(dim=1).mean().clamp(0, 1)) ** 2
    learned = float(held.learned.float().mean())
    half = square * (learned - 1) / (2 * learned)
    rho = half + math.sqrt(half**2 + square / learned)
    whole, part = (rho * (n / (1 + (n - 1) * rho)).sqrt() for n in (held.available, held.learned))
    return held.cosines + own * (whole - part)[:, None]


def best_scale(cosines: Tensor, labels: Tensor) -> float:
    """The factor that makes cosines the logits with the best Brier score."""
    if not len(labels):
        return UNCALIBRATED_SCALE
    # Platt's smoothing: without it, a handful of images, all right, would imply certainty.
    smoothing = 1 / (len(labels) + 2)
    wanted = (1 - smoothing) * F.one_hot(labels, cosines.shape[1]) + smoothing / cosines.shape[1]

    def brier(scale: float) -> float:
        """Under the log loss, a few hopeless images would make all the others too unsure."""
        return float(F.mse_loss((scale * cosines).softmax(dim=1), wanted))

    return min(torch.logspace(0, 2.5, 60).tolist(), key=brier)


def calibrate(held: HeldOut) -> Calibration:
    """For the fit to all the images."""
    if not len(held.labels):
        return Calibration()
    scale = best_scale(as_if_complete(held), held.labels)
    return Calibration(scale, scale * float(held.cosines.amax(dim=1).quantile(FALSE_ALARMS)))
