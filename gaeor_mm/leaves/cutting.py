"""A leaf cut from its sheet, and laid on white in its own proportions."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image

from gaeor_mm.leaves.finding import Findings, Picture, find_leaves
from gaeor_mm.leaves.judging import CLUMP, DISC, MADE
from gaeor_mm.leaves.leaf import GROUND_LEVEL, Box, Leaf, LeftOut, Sheet, Specimen, mask_of
from gaeor_mm.leaves.shapes import Patch, depth, disc, without_stalks
from gaeor_mm.leaves.traits import traits_of

_FILL = 0.94  # of the square's side that the blade takes
_WHITE = 235  # A leaf that is lighter would be lost on white, unless its mask is carried.
_ZOOM = 6  # times the finder's copy, at most, unless the picture itself is finer
_CRUMB = 0.002  # of its area, at most, a leaf may take from a neighbour
_NEAR = 3  # pixels of the finder's copy, within which a neighbour could get into an outline
MEASURED = (256, 1600)  # the least and most pixels along a specimen that is measured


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


def _bodies(picture: Picture, found: Findings) -> np.ndarray:
    """Return a mask of the finder's copy, with each specimen and solid object in it."""
    own = found.factor // picture.shrinkage
    mask = np.zeros([math.ceil(side / own) + 1 for side in picture.image.size[::-1]], np.uint8)
    solid = [patch for patch, why in found.left_out if why in (CLUMP, DISC, MADE)]
    for patch in found.leaves + solid:
        mask[patch.window] |= patch.mask[: len(mask) - patch.top, : mask.shape[1] - patch.left]
    return mask


def _enlarged(mask: np.ndarray, size: list[int]) -> np.ndarray:
    return (cv2.resize(mask * np.uint8(255), size) > 127).view(np.uint8)


def _of_others(
    pixels: np.ndarray, own: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return where ``others`` are nearer than ``own``, and the ground's colour between them."""
    to_own = cv2.distanceTransform(1 - own, cv2.DIST_L2, 3)
    to_others = cv2.distanceTransform(1 - others, cv2.DIST_L2, 3)
    away = np.minimum(to_own, to_others)
    return to_others < to_own, np.median(pixels[away >= away.max() / 2], axis=0)


def _close_up(
    picture: Picture, leaf: Patch, factor: int, bodies: np.ndarray, length: int, half: float = 0.575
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
    rough = _enlarged(whole, new_size)
    slack = min(12, math.ceil(2 * zoom * own))
    share = _refine(pixels, rough, slack, half)
    others = bodies[rows, columns] & (1 - whole)
    if (others & cv2.dilate(whole, disc(_NEAR))).any() and rough.any():
        theirs, ground = _of_others(pixels, rough, _enlarged(others, new_size))
        if share[theirs].sum() > _CRUMB * share.sum():
            # A seam is only as fine as the finder's copy, and leaves horns of the neighbour.
            kept = (share > 0.25).view(np.uint8) & ~theirs
            body = cv2.morphologyEx(kept, cv2.MORPH_OPEN, disc(math.ceil(slack / 2)))
            by_the_seam = cv2.dilate(theirs.view(np.uint8), disc(slack))
            theirs |= by_the_seam > cv2.dilate(body, disc(1))
            pixels = pixels.copy()
            pixels[theirs] = ground
            share = _refine(pixels, rough, slack, half)
    if share.max() <= 0.5:  # as for a needle that is thinner than a pixel here
        share = cv2.resize(whole.astype(np.float32), new_size, interpolation=cv2.INTER_AREA)
        share /= share.max()
    origin = (factor * columns.start, factor * rows.start)
    return Specimen(pixels, share > 0.5, origin, picture.shrinkage / zoom), share


def _carrying(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the cut-out with no pixel of the leaf as light as its ground.

    Its soft rim stays, and counts as leaf: a hard one would add steps to the outline.
    """
    carrying = pixels.copy()
    carrying[mask & ~mask_of(carrying)] = GROUND_LEVEL - 1
    return carrying


def _is_a_white_silhouette(pixels: np.ndarray, mask: np.ndarray) -> bool:
    """Whether it is pure white all over, which even an over-exposed seed is not near its rim."""
    if min(cv2.mean(pixels, mask)[:3]) < 200:
        return False
    depths = depth(mask)
    inside = pixels[depths >= np.clip(3, 0.3 * depths.max(), 0.6 * depths.max())]
    return bool(np.mean(inside >= 250) > 0.8 and np.median(inside) >= 253)


def _cut_out(
    picture: Picture,
    leaf: Patch,
    factor: int,
    bodies: np.ndarray,
    size: int,
    masked: bool,
    true_colours: bool,
) -> Leaf:
    (pixels, found, _, step), share = _close_up(picture, leaf, factor, bodies, size)
    mask = found.view(np.uint8)
    colour = np.array(cv2.mean(pixels, mask)[:3])
    traits = traits_of(leaf, colour, max(picture.full_size) / factor)
    is_white = colour.min() > _WHITE
    masked = masked or (is_white and true_colours)
    if _is_a_white_silhouette(pixels, mask) if masked else is_white:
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


def _whole(picture: Picture, leaf: Patch, factor: int, bodies: np.ndarray) -> Specimen:
    length = int(np.clip(factor * max(leaf.mask.shape) // picture.shrinkage, *MEASURED))
    specimen, share = _close_up(picture, leaf, factor, bodies, length, half=0.5)
    zoom = math.ceil(MEASURED[0] / max(share.shape))
    if zoom == 1:
        return specimen
    pixels, share = (cv2.resize(own, None, fx=zoom, fy=zoom) for own in (specimen.pixels, share))
    return Specimen(pixels, share > 0.5, specimen.origin, specimen.step / zoom)


def specimens_of(picture: Picture, found: Findings) -> Iterator[Specimen]:
    """Yield each leaf whole and in its true colours, for measuring."""
    bodies = _bodies(picture, found)
    for leaf in found.leaves:
        yield _whole(picture, leaf, found.factor, bodies)


def cut_found(
    picture: Picture, found: Findings, size: int, masked: bool = False, true_colours: bool = False
) -> Sheet:
    """Cut out what was found in a picture. The other arguments are those of ``cut_sheet``.

    Args:
        true_colours: Keep a white seed white, as for a person to look at, even if not ``masked``.
    """
    factor = found.factor
    bodies = _bodies(picture, found)
    leaves = [
        _cut_out(picture, leaf, factor, bodies, size, masked, true_colours) for leaf in found.leaves
    ]
    left_out = []
    for patch, reason in found.left_out:
        outline = factor * (patch.outline[:, 0] + (patch.left + 0.5, patch.top + 0.5))
        left_out.append(LeftOut(_box(picture, patch, factor), outline, reason))
    return Sheet(leaves, left_out)


def cut_sheet(image: Image.Image, size: int, masked: bool = False) -> Sheet:
    """Find every object of a picture, and cut out its leaves.

    Args:
        image: An RGB picture.
        size: The side of each cut-out, in pixels.
        masked: Make each cut-out carry its mask, which ``mask_of`` reads back from its pixels.
    """
    picture = Picture(image, image.size)
    return cut_found(picture, find_leaves(picture), size, masked)
