"""A blade's size, shape and colour."""

from typing import NamedTuple

import cv2
import numpy as np

from gaeor_mm.leaves.leaf import Specimen
from gaeor_mm.leaves.outlines import (
    area_of,
    as_pairs,
    count_lobes,
    hull_places,
    in_one_piece,
    outline_of,
    perimeter_of,
    resampled,
    sinuses,
    smoothed,
)
from gaeor_mm.leaves.stalks import without_stalk

POINTS = 200  # of an outline that is given out
_STATIONS = 100  # cross-sections along a blade
_SLENDER = 10  # its length over its mean width, from which a blade's bend is followed
_FAINT = 0.2  # of the blade's contrast shows a stalk or a point that is too thin for the mask
_SMOOTHING = 1.5  # the picture's pixels


class Measures(NamedTuple):
    """Those of a blade without its stalk. docs/leaves.md defines each."""

    length: float
    width: float
    area: float
    perimeter: float
    widest_at: float
    solidity: float
    circularity: float
    lobes: int
    lab_l: float
    lab_a: float
    lab_b: float


class Blade(NamedTuple):
    measures: Measures
    outline: np.ndarray  # (POINTS, 2) around the centroid, tip upwards, anticlockwise from the base
    in_picture: np.ndarray  # (POINTS, 2): the same points, in the picture's pixels


def _with_faint_parts(specimen: Specimen, mask: np.ndarray) -> np.ndarray:
    """Return the mask with all that hangs on it and stands out a little from the ground."""
    some = specimen.pixels[::4, ::4]
    inside = mask[::4, ::4] > 0
    if inside.all() or not inside.any():
        return mask
    ground = np.median(some[~inside], axis=0)
    towards = np.median(some[inside], axis=0) - ground
    towards /= towards @ towards + 1
    shares = cv2.transform(
        specimen.pixels.astype(np.float32), np.append(towards, -towards @ ground)[None]
    )
    _, pieces = cv2.connectedComponents(mask | (shares > _FAINT), connectivity=4)
    return (pieces == pieces.flat[mask.argmax()]).view(np.uint8)


def _centroid_and_spread(outline: np.ndarray) -> tuple[complex, complex]:
    """Return a shape's centroid, and its long axis with its elongation as the modulus."""
    moments = cv2.moments(as_pairs(outline / np.abs(outline).max() * 1000))
    centre = complex(moments["m10"], moments["m01"]) / moments["m00"]
    total = moments["mu20"] + moments["mu02"]
    lean = complex(moments["mu20"] - moments["mu02"], 2 * moments["mu11"])
    elongation = ((total + abs(lean)) / max(total - abs(lean), 1e-9)) ** 0.5
    return centre * np.abs(outline).max() / 1000, elongation * np.exp(0.5j * np.angle(lean))


def _lopsidedness(points: np.ndarray, axis: complex) -> float:
    """Return how far an outline around 0 lies from its mirror image in this axis, on average."""
    mirrored = points.conj() * (axis / abs(axis)) ** 2
    return float(np.abs(points[:, None] - mirrored).min(axis=1).mean())


def _from_notch(blade: np.ndarray, guess: complex) -> complex:
    """Return the way to 0 from the bay that a broad blade around 0 had its stalk in, if any."""
    bottoms = blade[sinuses(blade)]
    if not len(bottoms):
        return guess
    points = resampled(blade, 160)
    lopsided = np.array([_lopsidedness(points, bottom) for bottom in bottoms])
    # The stalk's bay is deep, and on the midrib.
    reaches = np.abs(bottoms)
    best = (lopsided * reaches**2).argmin()
    is_deepest = (reaches[best] < 0.8 * np.delete(reaches, best)).all()
    if is_deepest or lopsided[best] < 2 * _lopsidedness(points, guess):
        return -bottoms[best]
    return guess


def _axis(blade: np.ndarray, spread: complex, base: complex | None, guess: complex) -> complex:
    """Return the way from base to tip of a blade around 0: its long axis, unless it is broad."""
    towards = -base if base else guess
    along = spread if (spread * towards.conjugate()).real >= 0 else -spread
    if base:
        is_long = abs(spread) > 1.15 and abs(np.angle(along / towards)) < np.pi / 5
        return along if is_long else towards
    is_entire = area_of(blade) > 0.95 * area_of(blade[hull_places(blade)])
    return along if abs(spread) > (1.03 if is_entire else 1.3) else _from_notch(blade, guess)


def _extent(blade: np.ndarray) -> tuple[float, float, float]:
    """Return the length, width and widest place of a blade whose axis points along x."""
    length = float(np.ptp(blade.real))
    dense = resampled(blade, max(len(blade), 8 * _STATIONS))
    stations = ((dense.real - dense.real.min()) / length * _STATIONS).astype(int)
    stations = stations.clip(max=_STATIONS - 1)
    low = np.full(_STATIONS, np.inf)
    high = np.full(_STATIONS, -np.inf)
    np.minimum.at(low, stations, dense.imag)
    np.maximum.at(high, stations, dense.imag)
    met = low <= high
    places = ((np.arange(_STATIONS) + 0.5) / _STATIONS)[met]
    spans = (high - low)[met]
    width = float(np.ptp(blade.imag))
    if _is_slender(blade):
        midline = np.polynomial.Polynomial.fit(places, (high + low)[met] / 2, 4)
        stretch = np.hypot(1, midline.deriv()(places) / length)
        # The mean offset of each side from the midline evens out the pixel grid.
        offsets = dense.imag - midline((dense.real - dense.real.min()) / length)
        means = np.bincount(stations, np.abs(offsets))[met] / np.bincount(stations)[met]
        spans = np.convolve(2 * means / stretch, np.ones(5) / 5, "same")
        places = (stretch.cumsum() - stretch / 2) / stretch.sum()
        length *= float(stretch.mean())
        width = float(spans.max())
    # Near its widest a blade hardly narrows, so the very widest station would be chance.
    widest = np.average(places, weights=(spans - 0.98 * spans.max()).clip(0))
    return length, width, float(widest)


def _is_slender(blade: np.ndarray) -> bool:
    return bool(np.ptp(blade.real) ** 2 > _SLENDER * area_of(blade))


def _lost_point(blade: np.ndarray, faint: np.ndarray, pixel: float) -> float:
    """Return how far a sharp tip at the greatest x runs on, thinner than a ``pixel``.

    The mask ends where the tip covers half a pixel, and the ``faint`` outline where it covers less.
    """
    tip = blade[blade.real.argmax()]
    if np.ptp(blade.imag[blade.real > tip.real - 3 * pixel]) > 3 * pixel:
        return 0.0
    blur = (area_of(faint) - area_of(blade)) / perimeter_of(blade)
    beyond = faint.real.max() - tip.real - blur
    if not 0 < beyond < 0.04 * np.ptp(blade.real):
        return 0.0
    return float(beyond * 0.5 / (0.5 - _FAINT))


def _base_place(blade: np.ndarray) -> int:
    """Return the place of the base on the outline of a blade whose axis is the x axis."""
    if _is_slender(blade):  # If it bends, its ends lie beside its axis.
        return int(blade.real.argmin())
    crossings = np.flatnonzero((blade.imag >= 0) != (np.roll(blade.imag, -1) >= 0))
    return int(crossings[blade.real[crossings].argmin()])


def _colour(specimen: Specimen, blade: np.ndarray) -> list[float]:
    """Return the mean L*a*b* within a blade's outline, less the rim that the ground tints."""
    inside = np.zeros(specimen.mask.shape, np.uint8)
    cv2.fillPoly(inside, [as_pairs(blade.conj()).round().astype(np.int32)], 1)
    inside &= specimen.mask
    depths = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    rim = min(2.5 * max(1, 1 / specimen.step), depths.max() / 2)
    colours = specimen.pixels[depths >= rim]
    colours = colours[:: 1 + len(colours) // 100_000]
    lab = cv2.cvtColor(colours[None] / np.float32(255), cv2.COLOR_RGB2LAB)
    return list(cv2.mean(lab)[:3])


def measure(
    specimen: Specimen, axis: tuple[float, float], pixel: tuple[float, float] = (1.0, 1.0)
) -> Blade:
    """Measure a leaf's blade.

    Args:
        specimen: The leaf with its stalk.
        axis: The way from its base to its tip in the picture, for when neither a stalk nor its
            long axis tells.
        pixel: The width and height of the picture's pixels, in the unit that is wanted.
    """
    mask = in_one_piece(specimen.mask)
    whole = outline_of(mask)
    holes = area_of(whole) - cv2.countNonZero(mask)
    faint = outline_of(_with_faint_parts(specimen, mask))
    traced, stalk, _ = without_stalk(whole, faint)
    across, down = np.multiply(pixel, specimen.step)

    def in_units(points: np.ndarray) -> np.ndarray:
        return points.real * across + 1j * points.imag * down

    blade = in_units(smoothed(traced, 1))
    edge = in_units(smoothed(traced, _SMOOTHING * max(1, 1 / specimen.step)))
    area = (area_of(traced) - holes) * across * down
    perimeter = perimeter_of(edge)
    solidity = min(1.0, area_of(edge) / area_of(edge[hull_places(edge)]))

    centre, spread = _centroid_and_spread(blade)
    blade -= centre
    base = None if stalk is None else complex(in_units(np.array(stalk))) - centre
    along = _axis(blade, spread, base, complex(axis[0] * across, -axis[1] * down))
    along /= abs(along)
    lying = blade / along
    start = _base_place(lying) if base is None else int(np.abs(blade - base).argmin())
    lying = np.roll(lying, -start)
    length, width, widest_at = _extent(lying)
    around = (in_units(faint) - centre) / along
    grain = max(across, down, *pixel)
    length += _lost_point(lying, around, grain)
    if base is None:
        length += _lost_point(-lying, -around, grain)
    circularity = min(1.0, 4 * np.pi * area_of(edge) / perimeter**2)
    shape = (widest_at, solidity, circularity, count_lobes(lying))
    measures = Measures(length, width, float(area), perimeter, *shape, *_colour(specimen, traced))

    points = resampled(lying, POINTS)
    back = as_pairs((points * along + centre).conj()) / pixel
    return Blade(measures, as_pairs(1j * points), back + specimen.step / 2 + specimen.origin)
