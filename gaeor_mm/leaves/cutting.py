"""A leaf cut from its sheet, and laid on white in its own proportions."""

import math

import cv2
import numpy as np
from PIL import Image

from gaeor_mm.leaves.finding import WORKING_SIDE, find_leaves
from gaeor_mm.leaves.leaf import Box, Leaf
from gaeor_mm.leaves.shapes import Patch, disc, without_stalks
from gaeor_mm.scans.fingerprints import fingerprint
from gaeor_mm.scans.images import DRAFT_SIDE, full_size, opened, shrinkage

_FILL = 0.94  # of the square's side that the blade takes
_OVERSAMPLED = 1.5  # decoded pixels along a leaf, at least, for each one of its cut-out


def _working_factor(image: Image.Image) -> int:
    return math.ceil(max(image.size) / WORKING_SIDE)


def working_copy(image: Image.Image) -> np.ndarray:
    factor = _working_factor(image)
    return np.asarray(image.reduce(factor) if factor > 1 else image)


def _refine(pixels: np.ndarray, rough: np.ndarray, slack: int) -> np.ndarray:
    """Each pixel's share of leaf, by the colour axis that best parts it from the ground nearby.

    Args:
        slack: How many pixels the ``rough`` outline may be off.
    """
    reach = cv2.dilate(rough, disc(slack))
    inner, outer = cv2.erode(rough, disc(slack)), cv2.dilate(reach, disc(slack)) - reach
    inner = inner if cv2.countNonZero(inner) > 20 else rough
    if not outer.any():
        return rough.astype(np.float32)
    leaf, ground = (pixels[::2, ::2][m[::2, ::2] > 0].astype(np.float32) for m in (inner, outer))
    if min(len(leaf), len(ground)) < 4:
        return rough.astype(np.float32)
    middle, base = np.median(leaf, axis=0), np.median(ground, axis=0)
    spread = np.cov(leaf.T) + np.cov(ground.T)
    axis = np.linalg.solve(spread + (np.trace(spread) / 10 + 20) * np.eye(3), middle - base)
    axis /= axis @ (middle - base) + 1e-9
    share = cv2.transform(pixels.astype(np.float32), np.append(axis, -axis @ base)[None])
    # Within the leaf, only what has the ground's very colour is a hole.
    like_ground = cv2.inRange(pixels, base - 30.0, base + 30.0) & (share < 0.3)
    solid = inner & ~cv2.dilate(like_ground, disc(2))
    return np.maximum(((share - 0.4) / 0.35).clip(0, 1) * reach, solid)


def _midrib(blade: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The direction from tip to base: the long axis, or a round leaf's axis of symmetry."""
    centre = points.mean(axis=0)
    spreads, axes = np.linalg.eigh(np.cov(points.T) if len(points) > 1 else np.eye(2))
    if spreads[1] > 1.7 * spreads[0]:
        along = axes[:, 1]
        return -along if (((points - centre) @ along) ** 3).mean() > 0 else along  # the broader end
    reach = float(np.linalg.norm(points - centre, axis=1).max()) + 1
    rays = cv2.warpPolar(blade, (48, 360), centre.tolist(), reach, cv2.WARP_FILL_OUTLIERS)
    # A mirror at the angle a takes the ray at t to 2a - t, so its score is a convolution.
    matches = np.fft.irfft(np.fft.rfft(rays, axis=0) ** 2, axis=0) @ np.arange(48)
    degrees = int(matches.argmax()) // 2
    lengths = [np.roll(rays.sum(axis=1), 10 - end)[:20].sum() for end in (degrees, degrees + 180)]
    angle = math.radians(degrees + 180 * int(np.argmin(lengths)))  # The stalk's end is notched.
    return np.array([math.cos(angle), math.sin(angle)])


def _upright(mask: np.ndarray, size: int) -> np.ndarray:
    """The affine map that stands the blade on its base, in the middle of a square."""
    blade = without_stalks(mask)
    points = np.argwhere(blade)[:, ::-1].astype(np.float32)
    along = _midrib(blade, points)
    turn = np.array([[along[1], -along[0]], along])
    turned = np.asfortranarray(points @ turn.T)  # whose columns NumPy reduces far faster
    low, high = turned.min(axis=0), turned.max(axis=0)
    scale = _FILL * size / float((high - low).max() + 1)
    return np.hstack([scale * turn, ((size - 1) / 2 - scale * (low + high) / 2)[:, None]])


def cut_out(
    image: Image.Image, leaf: Patch, shape: tuple[int, ...], factor: int, size: int
) -> Leaf:
    """``leaf`` was found in a copy of this ``shape``, which is ``factor`` times smaller."""
    (rows, columns), rough = leaf.padded(8, shape)

    def in_image(rows: slice, columns: slice) -> Box:
        right, bottom = (
            min(factor * columns.stop, image.width),
            min(factor * rows.stop, image.height),
        )
        return factor * columns.start, factor * rows.start, right, bottom

    crop = in_image(rows, columns)
    zoom = size / (factor * max(leaf.mask.shape))
    new_size = [max(2, round(zoom * (crop[n + 2] - crop[n]))) for n in (0, 1)]
    pixels = np.asarray(image.resize(new_size, Image.Resampling.BICUBIC, crop, reducing_gap=2.0))
    rough = (cv2.resize(rough * np.uint8(255), new_size) > 127).view(np.uint8)
    share = _refine(pixels, rough, slack=min(12, math.ceil(2 * zoom * factor)))
    mask = (share > 0.5).view(np.uint8)
    mask = mask if mask.any() else rough
    if min(cv2.mean(pixels, mask)[:3]) > 235:  # a white silhouette, which white would swallow
        pixels = 255 - pixels
    on_white = cv2.blendLinear(pixels, np.full_like(pixels, 255), share, 1 - share)
    options = {"flags": cv2.INTER_CUBIC, "borderValue": (255, 255, 255)}
    square = cv2.warpAffine(on_white, _upright(mask, size), (size, size), **options)
    box = np.minimum(np.multiply(in_image(*leaf.window), shrinkage(image)), full_size(image) * 2)
    return Leaf(square, tuple(box.tolist()))


def cut_leaves(image: Image.Image, size: int) -> list[Leaf]:
    """Each leaf of a picture, in reading order."""
    small, factor = working_copy(image), _working_factor(image)
    return [cut_out(image, leaf, small.shape, factor, size) for leaf in find_leaves(small).leaves]


def cut_from_draft(path: str, size: int) -> list[Leaf]:
    """``cut_leaves`` for a file. A JPEG is decoded no larger than its smallest leaf needs."""
    with opened(path, at_least=DRAFT_SIDE) as image:
        fingerprint(path, image)
        small, factor, shrunk = working_copy(image), _working_factor(image), shrinkage(image)
        leaves = find_leaves(small).leaves
        shortest = factor * min((max(leaf.mask.shape) for leaf in leaves), default=math.inf)
        if shrunk == 1 or shortest >= _OVERSAMPLED * size:
            return [cut_out(image, leaf, small.shape, factor, size) for leaf in leaves]
        needed = math.ceil(min(image.size) * _OVERSAMPLED * size / shortest)
    with opened(path, at_least=needed) as image:
        factor = factor * shrunk // shrinkage(image)
        return [cut_out(image, leaf, small.shape, factor, size) for leaf in leaves]
