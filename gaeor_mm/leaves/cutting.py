"""A leaf cut from its sheet, and laid on white in its own proportions."""

import math

import cv2
import numpy as np
from PIL import Image

from gaeor_mm.leaves.finding import Findings, Picture, find_leaves
from gaeor_mm.leaves.leaf import GROUND_LEVEL, Box, Leaf, LeftOut, Sheet, Specimen, mask_of
from gaeor_mm.leaves.shapes import Patch, depth, disc, without_stalks
from gaeor_mm.leaves.traits import traits_of

_FILL = 0.94  # of the square's side that the blade takes
_ZOOM = 6  # times the finder's copy, at most, unless the picture itself is finer
_MEASURED = (256, 1600)  # the least and most pixels along a specimen that is measured


def _refine(pixels: np.ndarray, rough: np.ndarray, slack: int, half: float = 0.575) -> np.ndarray:
    """Each pixel's share of leaf, by the colour axis that best parts it from the ground nearby.

    Args:
        slack: How many pixels the ``rough`` outline may be off.
        half: How far from the ground's colour to the leaf's the outline is drawn.
    """
    if not rough.any():
        return rough.astype(np.float32)
    reach = cv2.dilate(rough, disc(slack))
    inner, outer = cv2.erode(rough, disc(slack)), cv2.dilate(reach, disc(slack)) - reach
    solid = inner
    if cv2.countNonZero(inner) < max(20, cv2.countNonZero(rough) / 20):  # as in a needle
        depths = depth(rough)
        inner = (depths >= 0.6 * depths.max()).view(np.uint8)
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
    solid = solid & ~cv2.dilate(like_ground, disc(2))
    return np.maximum(((share - half) / 0.35 + 0.5).clip(0, 1) * reach, solid)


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
    points = cv2.findNonZero(blade).reshape(-1, 2).astype(np.float32)
    along = _midrib(blade, points)
    turn = np.array([[along[1], -along[0]], along])
    turned = np.asfortranarray(points @ turn.T)  # whose columns NumPy reduces far faster
    low, high = turned.min(axis=0), turned.max(axis=0)
    scale = _FILL * size / float((high - low).max() + 1)
    return np.hstack([scale * turn, ((size - 1) / 2 - scale * (low + high) / 2)[:, None]])


def _box(picture: Picture, patch: Patch, factor: int) -> Box:
    rows, columns = patch.window
    right = min(factor * columns.stop, picture.full_size[0])
    bottom = min(factor * rows.stop, picture.full_size[1])
    return factor * columns.start, factor * rows.start, right, bottom


def _close_up(
    picture: Picture, leaf: Patch, factor: int, length: int, half: float = 0.575
) -> tuple[Specimen, np.ndarray]:
    """Return a leaf at ``length`` pixels along its box, and each pixel's share of it.

    A small seed comes at fewer, since blowing it up further would show nothing more.
    """
    image, own = picture.image, factor // picture.shrinkage
    shape = (math.ceil(image.height / own), math.ceil(image.width / own))
    most = max(_ZOOM, own) * max(leaf.mask.shape)
    (rows, columns), whole = leaf.padded(8 if length <= most else 4, shape)
    right = min(own * columns.stop, image.width)
    bottom = min(own * rows.stop, image.height)
    crop = (own * columns.start, own * rows.start, right, bottom)
    zoom = min(length, most) / (own * max(leaf.mask.shape))
    new_size = [max(2, round(zoom * (crop[n + 2] - crop[n]))) for n in (0, 1)]
    pixels = np.asarray(image.resize(new_size, Image.Resampling.BICUBIC, crop, reducing_gap=2.0))
    rough = (cv2.resize(whole * np.uint8(255), new_size) > 127).view(np.uint8)
    share = _refine(pixels, rough, min(12, math.ceil(2 * zoom * own)), half)
    if share.max() <= 0.5:  # as for a needle that is thinner than a pixel here
        share = cv2.resize(whole.astype(np.float32), new_size, interpolation=cv2.INTER_AREA)
        share /= share.max()
    origin = (factor * columns.start, factor * rows.start)
    return Specimen(pixels, share > 0.5, origin, picture.shrinkage / zoom), share


def _carrying(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the cut-out with its ground all white, and no pixel of the leaf as light as that."""
    carrying = np.full_like(pixels, 255)
    cv2.copyTo(pixels, mask.view(np.uint8), carrying)
    carrying[mask & ~mask_of(carrying)] = GROUND_LEVEL - 1
    return carrying


def _is_a_white_silhouette(pixels: np.ndarray, mask: np.ndarray, masked: bool) -> bool:
    """Whether white would swallow the leaf. A masked cut-out keeps all but pure white."""
    lightness = min(cv2.mean(pixels, mask)[:3])
    if not masked or lightness < 200:
        return lightness > 235
    depths = depth(mask)
    return bool(np.mean(pixels[depths >= 0.6 * depths.max()] >= 250) > 0.8)


def _cut_out(picture: Picture, leaf: Patch, factor: int, size: int, masked: bool) -> Leaf:
    (pixels, found, _, step), share = _close_up(picture, leaf, factor, size)
    mask = found.view(np.uint8)
    colour = np.array(cv2.mean(pixels, mask)[:3])
    traits = traits_of(leaf, colour, max(picture.full_size) / factor)
    if _is_a_white_silhouette(pixels, mask, masked):
        pixels = 255 - pixels
    on_white = cv2.blendLinear(pixels, np.full_like(pixels, 255), share, 1 - share)
    upright = _upright(mask, size)
    options = {"flags": cv2.INTER_CUBIC, "borderValue": (255, 255, 255)}
    square = cv2.warpAffine(on_white, upright, (size, size), **options)
    share = cv2.warpAffine(share, upright, (size, size))
    own = share > share.max() / 2
    zoom = float(np.linalg.norm(upright[1, :2]))
    x, y = (-upright[1, :2] / zoom).tolist()
    square = _carrying(square, own) if masked else square
    return Leaf(square, _box(picture, leaf, factor), own, (x, y), step / zoom, traits=traits)


def _whole(picture: Picture, leaf: Patch, factor: int) -> Specimen:
    length = int(np.clip(factor * max(leaf.mask.shape) // picture.shrinkage, *_MEASURED))
    specimen, share = _close_up(picture, leaf, factor, length, half=0.5)
    zoom = math.ceil(_MEASURED[0] / max(share.shape))
    if zoom == 1:
        return specimen
    pixels, share = (cv2.resize(own, None, fx=zoom, fy=zoom) for own in (specimen.pixels, share))
    return Specimen(pixels, share > 0.5, specimen.origin, specimen.step / zoom)


def cut_found(picture: Picture, found: Findings, size: int, masked: bool, specimens: bool) -> Sheet:
    """Cut out what was found in a picture. The other arguments are those of ``cut_sheet``."""
    factor = found.factor
    leaves = [_cut_out(picture, leaf, factor, size, masked) for leaf in found.leaves]
    left_out = []
    for patch, reason in found.left_out:
        outline = factor * (patch.outline[:, 0] + (patch.left + 0.5, patch.top + 0.5))
        left_out.append(LeftOut(_box(picture, patch, factor), outline, reason))
    wholes = [_whole(picture, leaf, factor) for leaf in found.leaves] if specimens else []
    return Sheet(leaves, left_out, wholes)


def cut_sheet(
    image: Image.Image, size: int, masked: bool = False, specimens: bool = False
) -> Sheet:
    """Find every object of a picture, and cut out its leaves.

    Args:
        image: An RGB picture.
        size: The side of each cut-out, in pixels.
        masked: Make each cut-out carry its mask, which ``mask_of`` reads back from its pixels.
        specimens: Also give each leaf whole and in its true colours, for measuring.
    """
    picture = Picture(image, image.size)
    return cut_found(picture, find_leaves(picture), size, masked, specimens)
