"""From cosines to probabilities, by what cross-validation found."""

import math

import numpy as np
import torch
from scipy.optimize import minimize, minimize_scalar
from torch import Tensor

from gaeor_mm.collection.validation import HeldOut, bin_sizes
from gaeor_mm.evaluation.answers import MOST_IF_UNFAMILIAR, Calibration

UNCALIBRATED_SCALE = 20.0
FALSE_ALARMS = 0.05  # the share of held-out images that count as unfamiliar, or as mismatches
COVERAGE = 0.9  # of the likely set
STRANGERS = 0.05  # the share of images that is expected to be of no known class
_LOG_LOSS = 0.1  # its weight beside the Brier score
_ENOUGH = 4000  # images to search on
_SCALES = (0.0, math.log(300))  # as logarithms


def as_if_complete(held: HeldOut) -> HeldOut:
    """With each image's cosine to its class raised by what the missing groups would add.

    A mean of two images is a worse prototype than one of three, so cross-validation understates a
    model. If two images of a class have cosine ρ, a further one has ρ·√(n / (1 + (n − 1)ρ)) with
    the mean of n. That gives ρ from the held-out images, and then the gain.
    """
    square, learned = float(held.own.mean().clamp(0, 1)) ** 2, float(held.learned.float().mean())
    half = square * (learned - 1) / (2 * learned)
    rho = half + math.sqrt(half**2 + square / learned)
    whole, part = (rho * (n / (1 + (n - 1) * rho)).sqrt() for n in (held.available, held.learned))
    return held._replace(own=held.own + whole - part)


def probabilities(held: HeldOut, classes: int, scale: float, stranger: float) -> Tensor:
    """(N, 2 + bins): of no known class, of the image's own, and of one rival in each bin."""
    cosines = torch.cat([held.own[:, None], held.rivals], dim=1)
    logits = torch.cat([torch.full_like(cosines[:, :1], stranger), scale * cosines], dim=1)
    weights = (held.gain[:, None] * logits).softmax(dim=1)
    return weights / (weights @ _sizes(classes))[:, None]


def _sizes(classes: int) -> Tensor:
    return torch.tensor([1, 1, *bin_sizes(classes)], dtype=torch.float32)


def _cost(held: HeldOut, classes: int, scale: float, stranger: float, truth: int) -> float:
    """The Brier score, with a little of the log loss.

    Under the log loss alone, a few hopeless images would make all the others too unsure. Without
    any, a small set could be fitted by stating nothing but 0 and 1.
    """
    stated, sizes = probabilities(held, classes, scale, stranger), _sizes(classes)
    # Platt's smoothing: without it, a handful of images, all right, would imply certainty.
    doubt = 1 / (len(stated) + 2)
    wanted = torch.full_like(stated[0], doubt / classes)
    wanted[truth] += 1 - doubt
    costs = (stated - wanted).square() - _LOG_LOSS * wanted * stated.clamp_min(1e-30).log()
    return float((costs @ sizes).mean())


def _some(held: HeldOut) -> HeldOut:
    return held.only(torch.arange(0, len(held.own), math.ceil(len(held.own) / _ENOUGH)))


def best_scale(held: HeldOut, classes: int) -> float:
    """The factor that makes cosines the logits with the least cost, among known classes."""
    if not len(held.own):
        return UNCALIBRATED_SCALE
    some = _some(held)
    found = minimize_scalar(lambda x: _cost(some, classes, math.exp(x), -1e4, 1), bounds=_SCALES)
    return math.exp(found.x)


def unfamiliar_cosine(held: HeldOut) -> float:
    return float(np.quantile(held.own.maximum(held.rivals[:, 0]).numpy(), FALSE_ALARMS))


def calibrate(held: HeldOut, classes: int) -> Calibration:
    """For the fit to all the images. Without its own class, each also stands for a stranger."""
    known = _some(as_if_complete(held))
    floor = unfamiliar_cosine(held)  # Above it, "none of these" never comes first.
    strangers = known._replace(own=torch.full_like(known.own, -1e3))

    def settings(point: np.ndarray) -> tuple[float, float]:
        scale = math.exp(np.clip(point[0], *_SCALES))
        return scale, scale * min(float(point[1]), floor)

    def cost(point: np.ndarray) -> float:
        usual = _cost(known, classes, *settings(point), truth=1)
        return usual + STRANGERS * (_cost(strangers, classes, *settings(point), truth=0) - usual)

    start = np.array([math.log(best_scale(known, classes)), floor])
    simplex = start + np.array([[0, 0], [0.2, 0], [0, -0.05]])
    options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-6, "maxfev": 150}
    scale, stranger = settings(minimize(cost, start, method="Nelder-Mead", options=options).x)
    # A promise of coverage rests on what was seen, not on the estimate for whole classes.
    own = probabilities(held, classes, scale, stranger)[:, 1].numpy()
    # Split conformal prediction's quantile, which allows for the number of images.
    place = math.floor((1 - COVERAGE) * (len(own) + 1))
    set_above = float(np.sort(own)[place - 1]) if place else 0.0
    return Calibration(scale, stranger, set_above, min(0.1, float(np.quantile(own, FALSE_ALARMS))))


def stated(held: HeldOut, classes: int, calibration: Calibration) -> tuple[Tensor, Tensor, Tensor]:
    """The top probability, the own class's and the unfamiliar flag, as ``answer`` gives them."""
    found = probabilities(held, classes, calibration.scale, calibration.stranger)
    top, own = found[:, 1:3].amax(dim=1), found[:, 1]
    flagged = held.own.maximum(held.rivals[:, 0]) < unfamiliar_cosine(held)
    lowered = torch.where(flagged, (MOST_IF_UNFAMILIAR / top).clamp_max(1), 1)
    return top * lowered, own * lowered, flagged
