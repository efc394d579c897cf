"""From cosines to probabilities, by what cross-validation found."""

import math

import numpy as np

from gaeor_mm.collection.validation import HeldOut, HeldOutLeaves, bin_sizes
from gaeor_mm.evaluation.answers import Calibration, probabilities

UNCALIBRATED_SCALE = 20.0
FALSE_ALARMS = 0.05  # the share of held-out images that count as unfamiliar, or as mismatches
COVERAGE = 0.9  # of the likely set
STRANGERS = 0.05  # the share of images that is expected to be of no known class
_LOG_LOSS = 0.1  # its weight beside the Brier score
_ENOUGH = 4000  # images to search on
_SCALES = (0.0, math.log(300))  # as logarithms


def as_if_complete(held: HeldOut) -> HeldOut:
    """Raise each image's cosine to its class by what the missing groups would add.

    A mean of two images is a worse prototype than one of three, so cross-validation understates a
    model. If two images of a class have cosine ρ, a further one has ρ·√(n / (1 + (n − 1)ρ)) with
    the mean of n. That gives ρ from the held-out images, and then the gain.
    """
    square = float(held.own.mean().clip(0, 1)) ** 2
    learned = float(held.learned.mean())
    half = square * (learned - 1) / (2 * learned)
    rho = half + math.sqrt(half**2 + square / learned)
    whole, part = (rho * np.sqrt(n / (1 + (n - 1) * rho)) for n in (held.available, held.learned))
    return held._replace(own=held.own + whole - part)


def stated(
    held: HeldOut,
    classes: int,
    scale: float,
    stranger: float = -np.inf,
    unfamiliar_below: float | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``probabilities`` of held-out images: the own class first, then a rival a bin."""
    logits = scale * np.column_stack([held.own, held.rivals])
    return probabilities(
        logits, held.gain, stranger, unfamiliar_below, np.r_[1, bin_sizes(classes)]
    )


def _cost(held: HeldOut, classes: int, scale: float, stranger: float, known: bool) -> float:
    """Return the Brier score, with a little of the log loss, of ``known`` images or strangers.

    Under the log loss alone, a few hopeless images would make all the others too unsure. Without
    any, a small set could be fitted by stating nothing but 0 and 1.
    """
    found = np.column_stack(stated(held, classes, scale, stranger))
    # Platt's smoothing: without it, a handful of images, all right, would imply certainty.
    doubt = 1 / (len(found) + 2)
    wanted = np.full(found.shape[1], doubt / classes)
    wanted[0 if known else -1] += 1 - doubt
    costs = (found - wanted) ** 2 - _LOG_LOSS * wanted * np.log(found.clip(1e-30))
    return float((costs @ np.r_[1, bin_sizes(classes), 1]).mean())


def _some(held: HeldOut) -> HeldOut:
    return held.only(np.arange(0, len(held.own), math.ceil(len(held.own) / _ENOUGH)))


def best_scale(held: HeldOut, classes: int) -> float:
    """Return the factor that makes cosines the logits with the least cost, among known classes."""
    from scipy.optimize import minimize_scalar  # which prediction must not wait for

    if not len(held.own):
        return UNCALIBRATED_SCALE
    some = _some(held)
    found = minimize_scalar(
        lambda x: _cost(some, classes, math.exp(x), -np.inf, known=True), bounds=_SCALES
    )
    return math.exp(found.x)


def unfamiliar_cosine(leaves: HeldOutLeaves) -> float:
    """Return the top cosine that all but ``FALSE_ALARMS`` of the held-out leaves reach."""
    return float(np.quantile(np.maximum(leaves.own, leaves.rival), FALSE_ALARMS))


def calibrate(held: HeldOut, classes: int, floor: float) -> Calibration:
    """Calibrate the fit to all the images. Without its own class, each stands for a stranger.

    Args:
        held: What cross-validation found.
        classes: How many there are.
        floor: The cosine above which "none of these" never comes first.
    """
    from scipy.optimize import minimize

    known = _some(as_if_complete(held))
    strangers = known._replace(own=np.full_like(known.own, -1e3))

    def settings(point: np.ndarray) -> tuple[float, float]:
        scale = math.exp(np.clip(point[0], *_SCALES))
        return scale, scale * min(float(point[1]), floor)

    def cost(point: np.ndarray) -> float:
        usual = _cost(known, classes, *settings(point), known=True)
        unusual = _cost(strangers, classes, *settings(point), known=False)
        return usual + STRANGERS * (unusual - usual)

    start = np.array([math.log(best_scale(known, classes)), floor])
    simplex = start + np.array([[0, 0], [0.2, 0], [0, -0.05]])
    options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-6, "maxfev": 150}
    scale, stranger = settings(minimize(cost, start, method="Nelder-Mead", options=options).x)
    # A promise of coverage rests on what was seen, not on the estimate for whole classes.
    own = stated(held, classes, scale, stranger)[0][:, 0]
    # Split conformal prediction's quantile, which allows for the number of images.
    place = math.floor((1 - COVERAGE) * (len(own) + 1))
    set_above = float(np.sort(own)[place - 1]) if place else 0.0
    return Calibration(scale, stranger, set_above, min(0.1, float(np.quantile(own, FALSE_ALARMS))))
