"""The ground that leaves lie on: its colour at each place, however unevenly it is lit."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

_SAMPLE_SIDE = 64  # pixels of the copy that the ground is fitted to
_POWERS = [(x, y) for x in range(4) for y in range(4 - x)]  # a cubic surface, the flattest first
_WEIGHTS = np.array([0.5, 1, 1], np.float32)  # Shadows change lightness, and hardly colour.


class Ground(NamedTuple):
    """A smooth colour over a part of a picture, which serves for a copy of any size."""

    surface: np.ndarray  # (64, 64, 3): its L*a*b* over the whole picture
    region: np.ndarray  # (H, W): the part of the picture that has this ground
    grain: float  # how far the ground's own pixels stray
    share: float  # of the region that is ground

    def difference(self, lab: np.ndarray) -> np.ndarray:
        """Return each pixel's L*a*b* less the ground's there."""
        whole = cv2.resize(self.surface, lab.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        return np.subtract(lab, whole, out=whole)


def to_lab(pixels: np.ndarray) -> np.ndarray:
    """8-bit RGB as L* from 0 to 100, with a* and b* around 0."""
    lab = cv2.cvtColor(pixels, cv2.COLOR_RGB2LAB).astype(np.float32)
    return cv2.transform(lab, np.array([[100 / 255, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]]))


def _by_channel(colours: np.ndarray) -> np.ndarray:
    """The last axis first, in memory too. NumPy is slow to reduce over a short last axis."""
    return np.ascontiguousarray(np.moveaxis(colours, -1, 0))


def _lengths(differences: np.ndarray) -> np.ndarray:
    return np.linalg.norm(_by_channel(differences) * _WEIGHTS[:, None], axis=0)


def without_bands(lab: np.ndarray) -> np.ndarray:
    """The region inside any flat bands along the edges, such as a program's padding."""
    region = np.ones(lab.shape[:2], np.uint8)
    for turns in range(4):
        rows = np.rot90(lab, turns)[: lab.shape[turns % 2] * 2 // 5, ::4]
        strays = np.abs(_by_channel(rows) - rows[0].mean(axis=0)[:, None, None]).max(axis=0)
        depth = int(np.argmin((strays < 3).mean(axis=1) > 0.97))
        if depth and (strays[min(depth + 3, len(rows) - 1)] > 7).mean() > 0.6:
            np.rot90(region, turns)[: depth + 3] = 0
    return region


@cache
def _terms(height: int, width: int) -> np.ndarray:
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return np.stack([x**i * y**j for i, j in _POWERS], axis=-1).reshape(height * width, -1)


def _commonest(colours: np.ndarray) -> np.ndarray:
    some = colours[:: max(1, len(colours) // 200)] * _WEIGHTS
    channels = _by_channel(some)
    near = np.linalg.norm(channels[:, :, None] - channels[:, None], axis=0) < 8
    return np.median(some[near[near.sum(axis=1).argmax()]], axis=0) / _WEIGHTS


def fit_ground(lab: np.ndarray, region: np.ndarray, from_corners: bool = False) -> Ground:
    """Starts from the commonest colour on the rim or in the corners, and spreads while it fits."""
    size = (_SAMPLE_SIDE, _SAMPLE_SIDE)
    colours = cv2.resize(lab, size, interpolation=cv2.INTER_NEAREST_EXACT).reshape(-1, 3)
    inside = cv2.resize(region, size, interpolation=cv2.INTER_NEAREST_EXACT)
    core = cv2.erode(inside, np.ones((7, 7), np.uint8), borderValue=0)
    inside, rim = inside.ravel() > 0, (inside > core).ravel()
    terms = _terms(*size)
    if from_corners:
        rim &= np.abs(terms[:, _POWERS.index((1, 1))]) > 0.8
    if not rim.any():
        return Ground(colours.reshape(*size, 3), np.zeros_like(region), 0.0, 0.0)

    start = _commonest(colours[rim])
    surface, limit = np.broadcast_to(start, colours.shape), 8.0
    for stiffness in (30, 10, 3, 1, 0.3, 0.3):  # It may bend only once it holds enough ground.
        strays = _lengths(colours - surface)
        fits = inside & (strays <= max(limit, strays[inside].min()))
        ridge = stiffness * np.diag([0.0, *[1] * (len(_POWERS) - 1)])
        own = terms.compress(fits, axis=0)
        surface = terms @ np.linalg.solve(
            own.T @ own + ridge, own.T @ colours.compress(fits, axis=0)
        )
        grain = float(np.median(_lengths(colours - surface)[fits]))
        limit = min(8.0, 3 + 3 * grain)
    surface = surface.reshape(*size, 3).astype(np.float32)
    return Ground(surface, region, grain, fits.sum() / inside.sum())


def ground_within_bands(lab: np.ndarray, from_corners: bool = False) -> Ground:
    """Fit the ground inside any padding.

    A band of the ground's own colour is no padding: it is what lies beyond a long blade.
    """
    ground = fit_ground(lab, without_bands(lab), from_corners)
    if ground.region.all() or not ground.region.any():
        return ground
    strays = _lengths(ground.difference(lab)[::4, ::4][ground.region[::4, ::4] == 0])
    if len(strays) and np.median(strays) < 2:
        return ground._replace(region=np.ones_like(ground.region))
    return ground
