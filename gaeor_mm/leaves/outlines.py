"""A mask's outline, found between its pixels, and its lobes.

An outline is a closed line of complex points x + iy, with y upwards. It runs anticlockwise.
"""

import contourpy
import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

_SINUS_DEPTH = 0.07  # of the root of the area
_BESIDE_DEEPEST = 0.3  # of the deepest bay; a shallower one lies between teeth
_SINUS_STEEPNESS = 0.13  # its depth over its mouth; a drawn-out tip has shallower hollows


def area_of(outline: np.ndarray) -> float:
    """Return the area within an outline, which is negative if it runs clockwise."""
    return float((outline.conj() * np.roll(outline, -1)).imag.sum() / 2)


def perimeter_of(outline: np.ndarray) -> float:
    """Return the length of a closed line."""
    return float(np.abs(outline - np.roll(outline, 1)).sum())


def as_pairs(outline: np.ndarray) -> np.ndarray:
    """Return (N, 2) x and y, as OpenCV takes them."""
    return np.column_stack([outline.real, outline.imag]).astype(np.float32)


def hull_places(outline: np.ndarray) -> np.ndarray:
    """Return the places of the points on the convex hull, in order."""
    return np.sort(cv2.convexHull(as_pairs(outline), returnPoints=False).ravel())


def resampled(outline: np.ndarray, count: int) -> np.ndarray:
    """Return ``count`` points at equal steps along an outline, from its first."""
    closed = np.append(outline, outline[0])
    along = np.append(0, np.abs(np.diff(closed)).cumsum())
    return np.interp(np.linspace(0, along[-1], count, endpoint=False), along, closed)


def evened(outline: np.ndarray) -> np.ndarray:
    """Return an outline with its points about one pixel apart."""
    return resampled(outline, max(32, round(perimeter_of(outline))))


def smoothed(outline: np.ndarray, sigma: float) -> np.ndarray:
    """Return an even outline without the pixel grid's steps, which add 5% to a perimeter.

    What one blurring takes from the curves is put back by a second.
    """
    once = gaussian_filter1d(outline, sigma, mode="wrap")
    return once + gaussian_filter1d(outline - once, sigma, mode="wrap")


def in_one_piece(mask: np.ndarray) -> np.ndarray:
    """Return a mask without its crumbs, and with a thread to each leaflet that lies apart."""
    _, pieces, facts, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    areas = facts[1:, cv2.CC_STAT_AREA]
    largest, *others = 1 + np.argsort(-areas)[: np.sum(areas >= 0.03 * areas.max())]
    whole = (pieces == largest).astype(np.uint8)
    for number in others:
        away = cv2.distanceTransform(1 - whole, cv2.DIST_L2, 3)
        own = np.argwhere(pieces == number)
        start = own[away[pieces == number].argmin()]
        joined = np.argwhere(whole)
        end = joined[np.square(joined - start).sum(axis=1).argmin()]
        cv2.line(whole, start[::-1].tolist(), end[::-1].tolist(), 1, lineType=4)
        whole[pieces == number] = 1
    return whole


def outline_of(mask: np.ndarray) -> np.ndarray:
    """Return the outer edge of a mask in one piece. The pixel at row r, column c lies at c - ir."""
    lines = contourpy.contour_generator(z=np.pad(mask, 1).astype(float)).lines(0.5)
    rings = [np.asarray(line)[:-1] @ np.array([1, -1j]) - (1 - 1j) for line in lines]
    outer = max(rings, key=lambda ring: abs(area_of(ring)))
    return evened(outer if area_of(outer) > 0 else outer[::-1])


def sinuses(outline: np.ndarray) -> np.ndarray:
    """Return the place of the bottom of each deep bay, in order."""
    least = _SINUS_DEPTH * area_of(outline) ** 0.5
    hull = hull_places(outline)
    found: dict[int, float] = {}
    for start, stop in zip(hull, np.append(hull[1:], hull[0] + len(outline))):
        if stop - start < 4:
            continue
        bay = outline.take(np.arange(start, stop + 1), mode="wrap")
        mouth = bay[-1] - bay[0]
        depths = ((bay - bay[0]) * mouth.conjugate()).imag / max(abs(mouth), 1e-9)
        if depths.max() >= _SINUS_STEEPNESS * abs(mouth):
            peaks, facts = find_peaks(depths, prominence=least)
            found.update(zip((start + peaks) % len(outline), facts["prominences"]))
    deep = _BESIDE_DEEPEST * max(found.values(), default=0)
    return np.array(sorted(place for place, depth in found.items() if depth >= deep), int)


def count_lobes(outline: np.ndarray) -> int:
    """Return how many lobes the deep bays part in an outline that starts at its base, or 0."""
    bottoms = sinuses(outline)
    if len(bottoms) < 2 or area_of(outline[bottoms[0] : bottoms[-1] + 1]) < 0.04 * area_of(outline):
        return 0  # A drawn-out tip is no lobe.
    places = bottoms / len(outline)
    # With no bay at the base, the stretch around it holds a lobe of each side, if it is long.
    at_base = min(places[0], 1 - places[-1]) < 0.04
    around = places[0] + 1 - places[-1]
    return len(places) + int(not at_base and around > 1.4 * np.median(np.diff(places)))
