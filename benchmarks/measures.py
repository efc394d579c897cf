"""How `gaeor leaves` measures drawn shapes, and real ones beside scikit-image."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from benchmarks.tables import print_table
from gaeor_mm import apis
from gaeor_mm.scans.paths import images_under

GREEN = (60, 110, 45)
_FINE = 8  # points a side that a pixel's coverage is counted at
_TURN = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
_ALONG = (1 - np.cos(_TURN)) / 2  # from the base to the tip and back


def _blade(half_width: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return _ALONG + 1j * half_width(_ALONG) * -np.sign(np.sin(_TURN))


def lobed(lobes: int) -> np.ndarray:
    outline = (1 + 0.3 * np.cos(lobes * _TURN)) * np.exp(1j * _TURN)
    return (outline - outline.real.min()) / np.ptp(outline.real)


class Shape(NamedTuple):
    """An outline of complex points that lies from its base at 0 to its tip at 1."""

    outline: np.ndarray
    stalk: float = 0.0  # its width


SHAPES = {
    "ellipse": Shape(_blade(lambda x: 0.5 * np.sqrt(x * (1 - x)))),
    "nearly round": Shape(_blade(lambda x: 0.85 * np.sqrt(x * (1 - x)))),
    "pointed at both ends": Shape(_blade(lambda x: 0.8 * x * (1 - x))),
    "narrow": Shape(_blade(lambda x: 0.08 * np.sqrt(x * (1 - x)))),
    "ovate, with a stalk": Shape(_blade(lambda x: 0.7 * np.sqrt(x) * (1 - x)), stalk=0.025),
    "five lobes": Shape(lobed(5)),
}


def true_measures(outline: np.ndarray) -> np.ndarray:
    """Return the length, width, area and perimeter of an outline that lies along x."""
    area = abs((outline.conj() * np.roll(outline, 1)).imag.sum()) / 2
    perimeter = np.abs(outline - np.roll(outline, 1)).sum()
    return np.array([np.ptp(outline.real), np.ptp(outline.imag), area, perimeter])


def drawn(shape: Shape, length: float, degrees: float, shift: complex = 0j) -> Image.Image:
    """Return a green shape on white, with each pixel as green as the shape covers it."""
    side = round(1.9 * length) + 40
    parts = [shape.outline]
    if shape.stalk:
        parts.append(
            np.array([-0.3, 0.1, 0.1, -0.3]) + 0.5j * shape.stalk * np.array([1, 1, -1, -1])
        )
    fine = min(_FINE, 6000 // side)
    cover = np.zeros((fine * side, fine * side), np.uint8)
    for part in parts:
        points = (part - 0.4) * length * np.exp(1j * np.radians(degrees)) + side * (0.5 + 0.5j)
        corners = (points + shift).view(float).reshape(-1, 2) * fine * 16
        cv2.fillPoly(cover, [corners.round().astype(np.int32)], 255, shift=4)
    mask = Image.fromarray(cv2.resize(cover, (side, side), interpolation=cv2.INTER_AREA))
    white = Image.new("RGB", mask.size, "white")
    return Image.composite(Image.new("RGB", mask.size, GREEN), white, mask)


def drawn_errors(shape: Shape, length: float, count: int, folder: Path, seed: int) -> np.ndarray:
    """Return the errors in percent of ``true_measures``, at each of ``count`` random angles."""
    rng = np.random.default_rng(seed)
    paths = [folder / f"{number}.{'jpg' if number % 2 else 'png'}" for number in range(count)]
    for path in paths:
        image = drawn(shape, length, rng.uniform(0, 360), complex(*rng.uniform(size=2)))
        image.save(path, dpi=(254, 254), quality=90, compress_level=1)
    found = apis.leaves(paths, folder / "out").leaves
    if len(found) != count:
        raise ValueError(f"found {len(found)} of {count} shapes")
    measured = np.array([leaf.measures[:4] for leaf in found])
    return 100 * (measured / true_measures(shape.outline * length / 10) - 1)


def by_scikit_image(path: Path) -> list[float]:
    """Return the length, area, perimeter, solidity and colour of a file's largest object."""
    from skimage import color, filters, measure, morphology

    pixels = np.asarray(Image.open(path).convert("RGB"))
    away = np.linalg.norm(pixels - np.median(pixels[[0, -1]], axis=(0, 1)), axis=2)
    pieces = measure.regionprops(measure.label(away > filters.threshold_otsu(away)))
    piece = max(pieces, key=lambda own: own.area)
    inner = morphology.erosion(np.pad(piece.image, 1), morphology.disk(2))[1:-1, 1:-1]
    lab = color.rgb2lab(pixels[piece.slice][inner]).mean(axis=0)
    return [piece.feret_diameter_max, piece.area, piece.perimeter_crofton, piece.solidity, *lab]


def _row(name: str, differences: np.ndarray) -> list[str]:
    middles = np.median(differences, axis=0)
    worst = np.quantile(np.abs(differences), 0.9, axis=0)
    return [name, *(f"{middle:+.1f} ({far:.1f})" for middle, far in zip(middles, worst))]


def real_differences(paths: Sequence[Path], out: Path) -> np.ndarray:
    """Return how each picture's one leaf differs from ``by_scikit_image``: in percent, and ΔE."""
    differences = []
    for leaf in apis.leaves(paths, out).leaves:
        if leaf.leaf == 1:
            own, theirs = leaf.measures, by_scikit_image(Path(leaf.path))
            sizes = np.divide([own.length, own.area, own.perimeter, own.solidity], theirs[:4])
            differences.append(
                [*100 * (sizes - 1), np.linalg.norm(np.subtract(own[-3:], theirs[4:]))]
            )
    return np.array(differences)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, nargs="*", default=[], help="folders of single leaves")
    parser.add_argument("--lengths", type=int, nargs="*", default=[100, 300, 900], help="in pixels")
    parser.add_argument("--angles", type=int, default=8, help="for each shape and length")
    parser.add_argument("--most", type=int, default=60, help="pictures of each folder")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [["Worst error, %", "Pixels long", "Length", "Width", "Area", "Perimeter"]]
        for number, (name, shape) in enumerate(SHAPES.items()):
            for length in args.lengths:
                seed = args.seed + 1000 * length + number
                errors = drawn_errors(shape, length, args.angles, Path(scratch), seed)
                worst = errors[np.abs(errors).argmax(axis=0), range(4)]
                rows.append([name, str(length), *(f"{error:+.2f}" for error in worst)])
        print_table(rows)
        rows = [
            ["Median (90% within)", "Length, %", "Area, %", "Perimeter, %", "Solidity, %", "ΔE"]
        ]
        for folder in args.data:
            paths = images_under(folder)[0]
            some = paths[:: -(-len(paths) // args.most)]
            rows.append(_row(folder.name, real_differences(some, Path(scratch, "out"))))
        print_table(rows)


if __name__ == "__main__":
    main()
