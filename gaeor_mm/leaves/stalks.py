"""Where a leaf's stalk meets its blade. Outlines are as in ``leaves.outlines``."""

from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks
from scipy.spatial import KDTree

from gaeor_mm.leaves.outlines import area_of, as_pairs, evened, hull_places, perimeter_of

_COARSE = 512  # points, at most, of an outline that is searched for a stalk's end
_THIN = 0.11  # of the root of the area is the widest that a stalk is
_SHORTEST = 0.01  # of the perimeter is the least that a stalk's side takes
_FLARE = 1.3  # times its own width is the most that a stalk swells


class Parted(NamedTuple):
    blade: np.ndarray  # its outline
    base: complex | None = None  # where the stalk was cut off
    stalk: int = 0  # its length, in pixels


def _thin_ends(outline: np.ndarray, thin: float) -> list[tuple[int, int]]:
    """Return the places from which the two sides run close together, each with how far they do."""
    stride = -(-len(outline) // _COARSE)
    points = outline[::stride]
    places = np.arange(len(points))[:, None]
    steps = np.arange(len(points) // 2)
    apart = np.abs(points[(places + steps) % len(points)] - points[places - steps]) > thin
    reach = apart.argmax(axis=1)
    start = int(reach.argmin())
    around = reach.take(np.arange(start, start + len(reach) + 1), mode="wrap")
    ends = (find_peaks(around, prominence=2)[0] + start) % len(points)
    longest = ends[np.argsort(-reach[ends], kind="stable")[:8]]
    return [(int(end) * stride, int(reach[end] + 1) * stride) for end in longest]


def _stalk_side(widths: np.ndarray, thin: float) -> tuple[int, float]:
    """Return the length and width of a stalk, given one side's widths from the end inwards.

    A stalk keeps its width and then flares. A tip widens all the way, and has no length.
    """
    places = np.arange(len(widths))
    sums = np.append(0, widths.cumsum())
    usual = (sums[places + 1] - sums[places // 3]) / (places + 1 - places // 3)
    even = (widths <= _FLARE * usual) & (np.maximum.accumulate(widths) <= thin)
    last = int(np.flatnonzero(even)[-1])
    further = widths[min(len(widths) - 1, last + min(last, round(5 * usual[last])))]
    width = float(usual[last])
    if further < 2 * width + 2:
        return 0, width
    return int(np.flatnonzero(widths[: last + 1] <= 1.05 * width + 0.7)[-1]), width


def _parted(outline: np.ndarray) -> Parted:
    """Cut the longest stalk off an outline."""
    area = area_of(outline)
    thin = _THIN * area**0.5
    # Where the margin has teeth or lobes, only what is clearly longer than those is a stalk.
    is_even = perimeter_of(outline) < 1.15 * perimeter_of(outline[hull_places(outline)])
    slenderness = 2 if is_even else 4
    best = Parted(outline)
    for end, reach in _thin_ends(outline, thin):
        ring = np.roll(outline, -end)
        count = min(len(ring) // 2, reach + round(2 * thin))
        gaps = np.abs(ring[:count, None] - np.roll(ring[::-1], 1)[:count])
        (ahead, one), (behind, other) = (_stalk_side(gaps.min(axis), thin) for axis in (1, 0))
        length = min(ahead, behind)
        if length <= max(best.stalk, _SHORTEST * len(ring), slenderness * (one + other) / 2):
            continue
        rest = ring[ahead : len(ring) - behind + 1]
        if area / 2 < area_of(rest) < area:
            best = Parted(evened(rest), complex(rest[0] + rest[-1]) / 2, length)
    return best


def without_stalk(outline: np.ndarray, with_faint: np.ndarray) -> Parted:
    """Return a leaf's blade, and its base if it has a stalk.

    Args:
        outline: That of the leaf's mask.
        with_faint: That of the leaf with its faint parts, as a thin or pale stalk is.
    """
    own = _parted(outline)
    faint = _parted(with_faint)
    if faint.base is None and own.stalk < 3 * _SHORTEST * len(outline):
        return Parted(outline)  # A fine point's last pixels may look like a short stalk.
    if faint.base is None or faint.stalk <= own.stalk:
        return own
    if own.base is not None and abs(own.base - faint.base) < 0.2 * area_of(outline) ** 0.5:
        return own
    # The faint stalk is the true one. Of the mask, whatever lies along it is cut off.
    to_blade, _ = KDTree(as_pairs(faint.blade)).query(as_pairs(outline))
    to_any, _ = KDTree(as_pairs(with_faint)).query(as_pairs(outline))
    return faint._replace(blade=evened(outline[to_blade <= to_any + 1]))
